// The float formats as bits. Every conversion to f16 and bf16 rounds once, to nearest-even.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "ir/type.h"

namespace vyre {

constexpr std::uint32_t fraction_bits_of(Scalar s) {
  return s == Scalar::F16 ? 10 : s == Scalar::BF16 ? 7 : s == Scalar::F32 ? 23 : 52;
}
constexpr std::uint64_t infinity_bits(Scalar s) {
  return sign_bit_of(s) - (std::uint64_t{1} << fraction_bits_of(s));
}
constexpr std::uint64_t quiet_nan_bits(Scalar s) {
  return infinity_bits(s) | infinity_bits(s) >> 1;
}

template <Scalar Half>
float half_to_float(std::uint16_t half) {
  const std::uint32_t bits = half;
  if constexpr (Half == Scalar::BF16) {
    return std::bit_cast<float>(bits << 16);
  } else {
    const std::uint32_t shifted = (bits & 0x7fff) << 13;
    // Adding to the exponent, then taking away the implicit bit, also serves for subnormals.
    const float subnormal = std::bit_cast<float>(shifted + (113U << 23)) - 0x1p-14F;
    const std::uint32_t normal = shifted + ((shifted >= (31U << 23) ? 224U : 112U) << 23);
    const std::uint32_t magnitude =
        shifted < (1U << 23) ? std::bit_cast<std::uint32_t>(subnormal) : normal;
    return std::bit_cast<float>(magnitude | (bits & 0x8000) << 16);
  }
}

template <Scalar Half>
std::uint16_t half_from_float(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t magnitude = bits & 0x7fffffff;
  const bool is_nan = magnitude > 0x7f800000;
  if constexpr (Half == Scalar::BF16) {
    const std::uint32_t rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    return static_cast<std::uint16_t>(is_nan ? 0x7fc0 : rounded);
  } else {
    // The last place of 0.5 is that of a subnormal f16, so the addition does the rounding.
    const std::uint32_t subnormal =
        std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - (126U << 23);
    const std::uint32_t normal = (magnitude - (112U << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
    const std::uint32_t finite = magnitude < (113U << 23) ? subnormal : normal;
    const std::uint32_t rounded = magnitude >= (143U << 23) ? 0x7c00 : finite;
    return static_cast<std::uint16_t>(is_nan ? 0x7e00 : rounded | (bits >> 16 & 0x8000));
  }
}

// Of the two floats around `nearest + error`, the one whose last bit is set; `nearest` itself if
// that is exact. Rounding the result to a format at least two bits shorter is as good as rounding
// the exact value.
template <typename Float>
Float rounded_to_odd(Float nearest, double error) {
  using Bits = std::conditional_t<sizeof(Float) == 4, std::uint32_t, std::uint64_t>;
  if (error == 0 || std::isnan(error)) return nearest;
  const bool overshot = std::signbit(nearest) != std::signbit(error);
  return std::bit_cast<Float>((std::bit_cast<Bits>(nearest) - Bits{overshot}) | 1);
}

template <Scalar Half>
std::uint16_t half_from_double(double value) {
  const auto nearest = static_cast<float>(value);
  return half_from_float<Half>(rounded_to_odd(nearest, value - nearest));
}

}  // namespace vyre
