#include "ir/literal.h"

#include <fmt/core.h>

#include <bit>
#include <cfenv>
#include <charconv>
#include <cstdlib>
#include <cstring>

#include "ir/evaluate.h"
#include "ir/evaluate_floats.h"

namespace vyre {
namespace {

static_assert(std::endian::native == std::endian::little, "buffers and files are little-endian");

Literal cast(Scalar type, Literal value) { return evaluate(Op::Cast, type, {&value, 1}); }

// The text of a number, taken apart.
struct Numeral {
  bool negative = false;
  bool hexadecimal = false;
  std::string_view magnitude;  // With its 0x.
  std::string_view digits;

  explicit Numeral(std::string_view text) {
    negative = text.starts_with('-');
    magnitude = text.substr(negative || text.starts_with('+') ? 1 : 0);
    hexadecimal = magnitude.starts_with("0x") || magnitude.starts_with("0X");
    digits = magnitude.substr(hexadecimal ? 2 : 0);
  }

  const char* end() const { return digits.data() + digits.size(); }
};

std::optional<Literal> parse_integer(Scalar type, const Numeral& numeral) {
  std::uint64_t magnitude = 0;
  const auto [end, error] = std::from_chars(std::to_address(numeral.digits.begin()), numeral.end(),
                                            magnitude, numeral.hexadecimal ? 16 : 10);
  const std::uint64_t limit =
      (numeral.negative ? Literal::lowest(type) : Literal::highest(type)).bits;
  if (error != std::errc() || end != numeral.end() || magnitude > limit) return std::nullopt;
  return Literal{type, (numeral.negative ? -magnitude : magnitude) & mask_of(type)};
}

double read_with_rounding(const Numeral& numeral, int mode) {
  const std::string text(numeral.magnitude);
  const int saved = std::fegetround();
  std::fesetround(mode);
  const double value = std::strtod(text.c_str(), nullptr);
  std::fesetround(saved);
  return value;
}

std::optional<Literal> parse_float(Scalar type, const Numeral& numeral) {
  // from_chars would take a second sign, a NaN's payload, and "0xinf".
  if (numeral.digits.empty() || numeral.digits.find_first_of("-+") == 0 ||
      numeral.digits.find_first_of(numeral.hexadecimal ? "nN" : "(") != std::string_view::npos) {
    return std::nullopt;
  }
  double value = 0;
  const auto [end, error] =
      std::from_chars(std::to_address(numeral.digits.begin()), numeral.end(), value,
                      numeral.hexadecimal ? std::chars_format::hex : std::chars_format::general);
  if (error == std::errc::invalid_argument || end != numeral.end()) return std::nullopt;
  if (error == std::errc::result_out_of_range) value = read_with_rounding(numeral, FE_TONEAREST);

  // Rounding to f64 may have landed exactly between two values of a shorter type.
  const bool may_be_tie = std::countr_zero(std::bit_cast<std::uint64_t>(value)) >= 28;
  if (type != Scalar::F64 && may_be_tie && std::isfinite(value)) {
    const double below = read_with_rounding(numeral, FE_DOWNWARD);
    value = rounded_to_odd(below, read_with_rounding(numeral, FE_UPWARD) - below);
  }
  return Literal::from_double(type, numeral.negative ? -value : value);
}

// The f64 with the fewest digits that rounds to this 16-bit float.
double shortest_alias(Literal value) {
  const double exact = value.as_double();
  for (int decimals = 0;; ++decimals) {
    // At a power of two the values that round to it reach twice as far outwards as inwards, so the
    // nearest decimal may fail where the next one out succeeds.
    const double outwards =
        exact * (1 + std::ldexp(0.25, -static_cast<int>(fraction_bits_of(value.type))));
    for (const double centre : {exact, outwards}) {
      const std::string text = fmt::format("{:.{}e}", centre, decimals);
      if (parse_literal(value.type, text) == value)
        return parse_literal(Scalar::F64, text)->as_double();
    }
  }
}

}  // namespace

Literal Literal::from_integer(Scalar type, std::int64_t value) {
  return cast(type, {Scalar::I64, static_cast<std::uint64_t>(value)});
}

Literal Literal::from_double(Scalar type, double value) {
  return cast(type, {Scalar::F64, std::bit_cast<std::uint64_t>(value)});
}

Literal Literal::nan(Scalar type) { return {type, quiet_nan_bits(type)}; }

Literal Literal::lowest(Scalar type) {
  if (is_float(type)) return {type, sign_bit_of(type) | infinity_bits(type)};
  return {type, is_signed(type) ? sign_bit_of(type) : 0};
}

Literal Literal::highest(Scalar type) {
  if (is_float(type)) return {type, infinity_bits(type)};
  return {type, is_signed(type) ? sign_bit_of(type) - 1 : mask_of(type)};
}

Literal Literal::load(Scalar type, const std::byte* address) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, address, size_of(type));
  return {type, type == Scalar::Bool ? std::uint64_t{bits != 0} : bits};
}

void Literal::store(std::byte* address) const { std::memcpy(address, &bits, size_of(type)); }

std::int64_t Literal::as_signed() const {
  const std::uint64_t sign = is_signed(type) ? sign_bit_of(type) : 0;
  return static_cast<std::int64_t>((bits ^ sign) - sign);
}

double Literal::as_double() const {
  return std::bit_cast<double>(type == Scalar::F64 ? bits : cast(Scalar::F64, *this).bits);
}

bool Literal::is_nan() const {
  return is_float(type) && (bits & ~sign_bit_of(type)) > infinity_bits(type);
}

std::string to_string(Literal value) {
  if (value.type == Scalar::Bool) return value.bits != 0 ? "true" : "false";
  if (is_unsigned(value.type)) return std::to_string(value.bits);
  if (is_signed(value.type)) return std::to_string(value.as_signed());
  if (value.is_nan()) return "nan";
  if (value.type == Scalar::F32) {
    return fmt::format("{}", std::bit_cast<float>(static_cast<std::uint32_t>(value.bits)));
  }
  return fmt::format("{}", value.type == Scalar::F64 ? value.as_double() : shortest_alias(value));
}

std::optional<Literal> parse_literal(Scalar type, std::string_view text) {
  if (type == Scalar::Bool) {
    if (text == "true" || text == "1") return Literal{type, 1};
    if (text == "false" || text == "0") return Literal{type, 0};
    return std::nullopt;
  }
  const Numeral numeral(text);
  return is_float(type) ? parse_float(type, numeral) : parse_integer(type, numeral);
}

}  // namespace vyre
