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

// Mixes a zero that is known only at run time into the values that some driver gets wrong when it
// can see them:
//
// - float constants: x + 0 becomes x;
// - conversions to a float: f32(f16(x)) becomes x;
// - masks of the sign bit: they become a float negation or abs, which flushes subnormals;
// - widened 8-bit and 16-bit integers: their bits are counted with the sign extended;
// - the operands of an i64 comparison with a constant: a shifted one is taken not to overflow;
// - the negative first value of a counter: its loop loses a round.
Function hide_values(const Function& function);

// Makes the index of every load seem to differ between lanes. Lavapipe 26 runs a load that does not
// even in a branch that no lane takes, where its index may be far out of bounds.
Function separate_loads(const Function& function);

}  // namespace vyre::shader
