#pragma once

#include <span>

#include "emit/llvm/writer.h"
#include "ir/instruction.h"

namespace vyre::llvm {

// A pure instruction of legal form, other than a leaf, Pack or Extract, on operands that are all
// scalars or all vectors. `operand` is the type of the last one. Lanes whose operands are not legal
// get an arbitrary value, never poison; only a divisor of 64 bits, or a scalar one, can trap.
Value compute(Writer& out, Op op, Scalar result, Scalar operand, std::span<const Value> operands);

}  // namespace vyre::llvm
