#include "opt/range.h"

#include <algorithm>
#include <bit>

namespace vyre {
namespace {

// Every bit up to the highest one that is set.
std::uint64_t fill_below(std::uint64_t bits) {
  return bits == 0 ? 0 : ~std::uint64_t{0} >> std::countl_zero(bits);
}

Range truth(bool always, bool never) { return {always ? 1U : 0U, never ? 0U : 1U}; }

Range unbounded(Scalar type, std::uint32_t zero_bits) {
  return {0, mask_of(type), std::min(zero_bits, bits_of(type))};
}

Range sum(Scalar type, const Range& a, const Range& b) {
  const std::uint32_t zero_bits = std::min(a.zero_bits, b.zero_bits);
  if (a.high > mask_of(type) - b.high) return unbounded(type, zero_bits);
  return {a.low + b.low, a.high + b.high, zero_bits};
}

Range product(Scalar type, const Range& a, const Range& b) {
  const std::uint32_t zero_bits = std::min(a.zero_bits + b.zero_bits, bits_of(type));
  if (b.high != 0 && a.high > mask_of(type) / b.high) return unbounded(type, zero_bits);
  return {a.low * b.low, a.high * b.high, zero_bits};
}

// The instructions that treat the bits alike whether they are signed or not.
std::optional<Range> bitwise_range(Op op, Scalar type, const Range& a, const Range& b) {
  const std::uint32_t common_zeros = std::min(a.zero_bits, b.zero_bits);
  switch (op) {
    case Op::Add: return sum(type, a, b);
    case Op::Sub:
      if (a.low < b.high) return unbounded(type, common_zeros);
      return Range{a.low - b.high, a.high - b.low, common_zeros};
    case Op::Mul: return product(type, a, b);
    case Op::Shl:
      if (!b.is_single()) return unbounded(type, a.zero_bits);
      return product(type, a, Range::of({type, std::uint64_t{1} << (b.low % bits_of(type))}));
    case Op::And: return Range{0, std::min(a.high, b.high), std::max(a.zero_bits, b.zero_bits)};
    case Op::Or: return Range{std::max(a.low, b.low), fill_below(a.high | b.high), common_zeros};
    case Op::Xor: return Range{0, fill_below(a.high | b.high), common_zeros};
    case Op::Not: return Range{mask_of(type) - a.high, mask_of(type) - a.low};
    case Op::Popcount:
    case Op::Clz:
    case Op::Ctz: return Range{0, bits_of(type)};
    case Op::Eq: return truth(false, a.high < b.low || b.high < a.low);
    case Op::Ne: return truth(a.high < b.low || b.high < a.low, false);
    default: return std::nullopt;
  }
}

// The instructions that read their operands as numbers, none of which is negative.
std::optional<Range> numeric_range(Op op, Scalar result, const Range& a, const Range& b) {
  const std::uint32_t common_zeros = std::min(a.zero_bits, b.zero_bits);
  switch (op) {
    case Op::Div:
      if (b.low == 0) return std::nullopt;
      return Range{a.low / b.high, a.high / b.low};
    case Op::Rem: return Range{0, b.low == 0 ? a.high : std::min(a.high, b.high - 1), common_zeros};
    case Op::Shr: {
      if (!b.is_single()) return Range{0, a.high};
      const auto count = static_cast<std::uint32_t>(b.low % bits_of(result));
      return Range{a.low >> count, a.high >> count, a.zero_bits - std::min(a.zero_bits, count)};
    }
    case Op::Min: return Range{std::min(a.low, b.low), std::min(a.high, b.high), common_zeros};
    case Op::Max: return Range{std::max(a.low, b.low), std::max(a.high, b.high), common_zeros};
    case Op::Lt: return truth(a.high < b.low, a.low >= b.high);
    case Op::Le: return truth(a.high <= b.low, a.low > b.high);
    case Op::Cast:
      if (result == Scalar::Bool || a.high > mask_of(result)) return std::nullopt;
      return Range{a.low, a.high, std::min(a.zero_bits, bits_of(result))};
    default: return std::nullopt;
  }
}

}  // namespace

Range Range::of(Literal value) {
  const auto zero_bits = static_cast<std::uint32_t>(std::countr_zero(value.bits));
  return {value.bits, value.bits, std::min(zero_bits, bits_of(value.type))};
}

Range range_of(Op op, Scalar result, Scalar operand, std::span<const Range> operands) {
  if (is_float(result) || is_float(operand)) return Range::any(result);
  const Range& b = operands.back();
  if (op == Op::Select) {
    const Range& a = operands[1];
    return {std::min(a.low, b.low), std::max(a.high, b.high), std::min(a.zero_bits, b.zero_bits)};
  }
  const Range& a = operands.front();
  std::optional<Range> range = bitwise_range(op, operand, a, b);
  if (!range && a.is_nonnegative(operand) && b.is_nonnegative(operand)) {
    range = numeric_range(op, result, a, b);
  }
  return range.value_or(Range::any(result));
}

}  // namespace vyre
