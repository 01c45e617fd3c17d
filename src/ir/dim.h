// Symbolic sizes. A Dim is kept as a polynomial in canonical form, so `n * 2` equals `n + n`.
#pragma once

#include <compare>
#include <concepts>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ir/type.h"

namespace vyre {

using DimValues = std::map<std::string, std::uint32_t, std::less<>>;

// Arithmetic is on mathematical integers. Whatever overflows 64 bits, divides by zero or grows
// past a few hundred terms throws bad input.
class Dim {
 public:
  enum class Kind : std::uint8_t { Symbol, Quotient, Remainder, Min, Max };
  struct Factor;
  struct Term {
    std::int64_t coefficient = 1;
    std::vector<std::shared_ptr<const Factor>> factors;  // Sorted; never empty.
  };

  Dim() = default;
  template <std::integral Integer>
  Dim(Integer value) : offset_(static_cast<std::int64_t>(value)) {}
  static Dim symbol(std::string name);

  std::optional<std::int64_t> constant() const;
  const std::string* symbol_name() const;           // Null unless this is a bare symbol.
  bool is_multiple_of(std::int64_t divisor) const;  // Provably, for all values of the symbols.
  void collect_symbols(std::set<std::string>& names) const;

  Dim substitute(const DimValues& values) const;
  // Throws bad input if a symbol has no value, or if the result is outside 0 to 2^32 - 1.
  std::uint32_t evaluate(const DimValues& values) const;

  // The value is offset() plus the sum of terms().
  std::int64_t offset() const { return offset_; }
  const std::vector<Term>& terms() const { return terms_; }

  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  friend Dim operator/(const Dim& a, const Dim& b);  // Rounds down.
  friend Dim operator%(const Dim& a, const Dim& b);
  friend Dim min(const Dim& a, const Dim& b);
  friend Dim max(const Dim& a, const Dim& b);
  // Structural: equal Dims always have equal values, but not the reverse.
  friend std::strong_ordering operator<=>(const Dim& a, const Dim& b);
  friend bool operator==(const Dim& a, const Dim& b) { return (a <=> b) == 0; }

 private:
  static Dim of(Factor factor);
  static Dim of(std::int64_t offset, std::vector<Term> terms);

  std::int64_t offset_ = 0;
  std::vector<Term> terms_;
};

struct Dim::Factor {
  Kind kind = Kind::Symbol;
  std::string name;  // Of a symbol.
  Dim left;          // The operands of the other kinds.
  Dim right;
  std::uint32_t size = 1;  // Of the whole expression, to bound the work on it.
};

Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);
Dim apply(Dim::Kind kind, const Dim& left, const Dim& right);  // Any kind but Symbol.
Dim ceil_div(const Dim& a, const Dim& b);
std::string to_string(const Dim& dim);  // Source text that parses back to the same Dim.

using Shape = std::vector<Dim>;
inline constexpr std::size_t kMaxRank = 8;

Dim element_count(const Shape& shape);
std::string to_string(const Shape& shape);  // "[rows, cols]"

struct TensorType {
  Scalar element = Scalar::F32;
  Shape shape;  // Row-major; empty for a scalar.

  bool operator==(const TensorType&) const = default;
};

std::string to_string(const TensorType& type);  // "f32[rows, cols]" or "f32"

}  // namespace vyre
