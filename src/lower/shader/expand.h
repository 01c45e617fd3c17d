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

// Mixes a zero that is known only at run time into floats, since a driver cannot simplify what it
// cannot see. A narrowed float always gets one, or f32(f16(x)) would become x. If the routes ask
// for it, so does every other conversion and every constant, or x + 0 would become x.
Function hide_values(const Function& function, const Routes& routes);

}  // namespace vyre::shader
