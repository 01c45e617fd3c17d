// The meaning of every instruction whose Effect is None, apart from leaves, Pack and Extract. It is
// written once, for many lanes at a time; the constant folder runs it on one.
#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "ir/instruction.h"
#include "ir/literal.h"

namespace vyre {

// Computes `count` lanes. Each array holds elements as memory does, and bools as 0 or 1. The
// result may be the very array of an operand of its size, but may not overlap one otherwise.
using LaneFunction = void (*)(void* result, const void* const* operands, std::size_t count);

// `operand` is the type of the last operand.
LaneFunction lane_function(Op op, Scalar result, Scalar operand);

// A NaN result is the positive quiet NaN.
Literal evaluate(Op op, Scalar result, std::span<const Literal> operands);

// The instruction by which an atomic computes the new value from the old, if there is one.
constexpr std::optional<Op> combiner_of_atomic(Op op) {
  switch (op) {
    case Op::AtomicAdd: return Op::Add;
    case Op::AtomicMin: return Op::Min;
    case Op::AtomicMax: return Op::Max;
    case Op::AtomicAnd: return Op::And;
    case Op::AtomicOr: return Op::Or;
    case Op::AtomicXor: return Op::Xor;
    default: return std::nullopt;
  }
}

}  // namespace vyre
