// IEEE 754 arithmetic spelled in operations that every device gets right.
#pragma once

#include "lower/shader/routes.h"

namespace vyre::shader {

// The encoding of a binary float.
struct FloatFormat {
  int fraction_bits;
  int bias;  // Also the greatest exponent.

  constexpr explicit FloatFormat(Scalar type)
      : fraction_bits(type == Scalar::F64   ? 52
                      : type == Scalar::F32 ? 23
                      : type == Scalar::F16 ? 10
                                            : 7),
        bias((1 << (static_cast<int>(bits_of(type)) - fraction_bits - 2)) - 1) {}

  constexpr int least_normal_exponent() const { return 1 - bias; }
  constexpr int least_exponent() const { return least_normal_exponent() - fraction_bits; }
  constexpr std::uint64_t fraction_mask() const { return (std::uint64_t{1} << fraction_bits) - 1; }
  // The bits of a normal power of two.
  constexpr std::uint64_t power(int exponent) const {
    return static_cast<std::uint64_t>(exponent + bias) << fraction_bits;
  }
  constexpr std::uint64_t infinity() const { return power(bias + 1); }
};

// A float's bits, as an unsigned integer of its size.
inline Val bits_in(Val number) { return raw_bitcast(unsigned_of(number.scalar()), number); }

// A routine with the exact meaning of an instruction that has a route. It computes in integers, or
// for f32 arithmetic in f64 if the routes allow it; then no f64 in it is ever subnormal.
Function exact_routine(const FloatCall& call, const Routes& routes);

}  // namespace vyre::shader
