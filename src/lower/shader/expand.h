// Spells out the instructions that shaders lack, or that drivers disagree about.
#pragma once

#include "ir/program.h"
#include "lower/shader/routes.h"

namespace vyre::shader {

// Takes a kernel or routine in legal form. Afterwards:
//
// - The only ids are LocalIndex, GroupId and GroupCount.
// - There is no Rotl, MulHigh or signed Rem; bits are counted and reversed in 32-bit words.
// - There is no Neg, Abs, Min or Max of floats, and no Cast to or from bf16.
Function expand_instructions(const Function& function, const Extent3& workgroup);

// If the routes ask for it, mixes a zero that is known only at run time into every float that is a
// constant or a conversion. A driver that can see no float's value cannot simplify x + 0 to x.
Function hide_constants(const Function& function, const Routes& routes);

}  // namespace vyre::shader
