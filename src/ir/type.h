// The types of values and of buffer elements.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace vyre {

// The numbers are part of the file format.
enum class Scalar : std::uint8_t {
  Bool,
  U8,
  U16,
  U32,
  U64,
  I8,
  I16,
  I32,
  I64,
  F16,
  BF16,
  F32,
  F64
};

inline constexpr std::array kScalars = {
    Scalar::Bool, Scalar::U8,  Scalar::U16, Scalar::U32,  Scalar::U64, Scalar::I8, Scalar::I16,
    Scalar::I32,  Scalar::I64, Scalar::F16, Scalar::BF16, Scalar::F32, Scalar::F64};

constexpr bool is_unsigned(Scalar s) { return s >= Scalar::U8 && s <= Scalar::U64; }
constexpr bool is_signed(Scalar s) { return s >= Scalar::I8 && s <= Scalar::I64; }
constexpr bool is_integer(Scalar s) { return is_unsigned(s) || is_signed(s); }
constexpr bool is_float(Scalar s) { return s >= Scalar::F16; }

// In memory. A bool is one byte: 0 or 1 when written, and true if not 0 when read.
constexpr std::uint32_t size_of(Scalar s) {
  constexpr std::array<std::uint8_t, kScalars.size()> kSizes = {1, 1, 2, 4, 8, 1, 2,
                                                                4, 8, 2, 2, 4, 8};
  return kSizes[static_cast<std::size_t>(s)];
}

constexpr std::uint32_t bits_of(Scalar s) { return s == Scalar::Bool ? 1 : 8 * size_of(s); }
constexpr std::uint64_t mask_of(Scalar s) { return ~std::uint64_t{0} >> (64 - bits_of(s)); }
constexpr std::uint64_t sign_bit_of(Scalar s) { return std::uint64_t{1} << (bits_of(s) - 1); }

// The 8-bit and 16-bit numbers, which devices compute in 32 bits.
constexpr bool is_narrow(Scalar s) { return s != Scalar::Bool && size_of(s) < 4; }
Scalar widened(Scalar s);      // The 32-bit type of a narrow one's kind; others unchanged.
Scalar unsigned_of(Scalar s);  // The unsigned integer of the same size.

std::string_view name_of(Scalar s);
std::optional<Scalar> scalar_named(std::string_view name);

// A scalar, a short vector or nothing. In the IR a vector only carries the elements of one wide
// load or store; the front end spells arithmetic on vectors element by element.
struct Type {
  static constexpr std::uint8_t kMaxWidth = 16;

  Scalar scalar = Scalar::Bool;
  std::uint8_t width = 0;  // 0 for an instruction without a result.

  constexpr Type() = default;
  constexpr Type(Scalar scalar, std::uint32_t width = 1)
      : scalar(scalar), width(static_cast<std::uint8_t>(width)) {}

  constexpr bool is_void() const { return width == 0; }
  constexpr bool is_scalar() const { return width == 1; }
  constexpr bool is_vector() const { return width > 1; }
  constexpr bool operator==(const Type&) const = default;
};

std::string to_string(Type type);  // "f32", "f32x4" or "void".

}  // namespace vyre
