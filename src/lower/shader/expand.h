// Spells out the instructions that shaders lack, or that drivers disagree about.
#pragma once

#include "ir/program.h"

namespace vyre::shader {

// Takes a kernel or routine in legal form. Afterwards:
//
// - The only ids are LocalIndex, GroupId and GroupCount.
// - There is no Rotl, MulHigh or signed Rem; bits are counted and reversed in 32-bit words.
// - There is no Neg, Abs, Min or Max of floats, and no Cast to or from bf16.
Function expand_instructions(const Function& function, const Extent3& workgroup);

// Mixes a zero that is known only at run time into values that drivers simplify wrongly when they
// can see them: float constants (x + 0 becomes x), conversions to a float (f32(f16(x)) becomes x),
// and widened 8-bit and 16-bit integers (their popcount is taken with the sign extended).
Function hide_values(const Function& function);

}  // namespace vyre::shader
