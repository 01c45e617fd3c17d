// One value of a scalar type, held as its bits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "ir/type.h"

namespace vyre {

struct Literal {
  Scalar type = Scalar::U32;
  std::uint64_t bits = 0;  // Zero-extended.

  // Integers wrap to the type, and floats round to nearest-even, as a cast does.
  static Literal from_integer(Scalar type, std::int64_t value);
  static Literal from_double(Scalar type, double value);
  static Literal nan(Scalar type);      // The positive quiet NaN.
  static Literal lowest(Scalar type);   // -inf for floats.
  static Literal highest(Scalar type);  // +inf for floats.
  static Literal load(Scalar type, const std::byte* address);

  void store(std::byte* address) const;
  std::int64_t as_signed() const;  // Sign-extended if the type is signed.
  double as_double() const;
  bool is_nan() const;

  bool operator==(const Literal&) const = default;
};

// The shortest digits that read back to the same bits: "1", "0.1", "1e+30", "-0", "inf", "nan",
// "true".
std::string to_string(Literal value);

// Reads decimal or 0x digits, "inf", "nan", "true" or "false", with one rounding. Gives nothing if
// the text is not a value of the type, or is an integer out of its range.
std::optional<Literal> parse_literal(Scalar type, std::string_view text);

}  // namespace vyre
