// What is known about an integer or bool, from what is known about its operands.
#pragma once

#include <cstdint>
#include <span>

#include "ir/instruction.h"
#include "ir/literal.h"

namespace vyre {

// Describes the bits as an unsigned number, whatever the type.
struct Range {
  std::uint64_t low = 0;
  std::uint64_t high = 0;       // Inclusive.
  std::uint32_t zero_bits = 0;  // How many of the lowest bits are 0.

  static Range any(Scalar type) { return {0, mask_of(type)}; }
  static Range below(std::uint64_t bound) { return {0, bound == 0 ? 0 : bound - 1}; }
  static Range of(Literal value);

  bool is_single() const { return low == high; }
  // Whether the bits are also the value, so that they can be compared and divided.
  bool is_nonnegative(Scalar type) const { return !is_signed(type) || high < sign_bit_of(type); }
};

// The range of a pure instruction's result. `operand` is the type of the last operand.
Range range_of(Op op, Scalar result, Scalar operand, std::span<const Range> operands);

}  // namespace vyre
