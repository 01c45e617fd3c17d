#include "opt/range.h"

#include <doctest/doctest.h>

#include <random>
#include <vector>

#include "ir/evaluate.h"

namespace vyre {
namespace {

Range random_range(std::mt19937& random) {
  const std::uint32_t zero_bits = random() % 3;
  const std::uint64_t low = random() % 4 == 0 ? random() % 256 : random() % 12;
  const std::uint64_t high = std::min<std::uint64_t>(255, low + random() % (random() % 2 ? 2 : 24));
  return {low, high, zero_bits};
}

bool contains(const Range& range, std::uint64_t bits) {
  return range.low <= bits && bits <= range.high && bits % (1ULL << range.zero_bits) == 0;
}

bool is_sound(Op op, Scalar result, Scalar type, std::span<const Range> ranges) {
  const Range claimed = range_of(op, result, type, ranges);
  for (std::uint64_t a = ranges.front().low; a <= ranges.front().high; ++a) {
    for (std::uint64_t b = ranges.back().low; b <= ranges.back().high; ++b) {
      if (!contains(ranges.front(), a) || !contains(ranges.back(), b)) continue;
      const std::array<Literal, 2> operands = {{{type, a}, {type, b}}};
      if (!contains(claimed, evaluate(op, result, std::span(operands).first(ranges.size())).bits)) {
        return false;
      }
    }
  }
  return true;
}

TEST_CASE("a range holds every value that the instruction can give") {
  std::mt19937 random(1);
  for (const OpInfo& row : kOps) {
    const bool is_unary = row.form == Form::Unary || row.form == Form::Cast;
    const bool is_binary = row.form == Form::Binary || row.form == Form::Compare;
    if (row.effect != Effect::None || !(is_unary || is_binary) || !admits(row.domain, Scalar::U8)) {
      continue;
    }
    for (int round = 0; round < 400; ++round) {
      const Scalar type = round % 2 == 0 ? Scalar::U8 : Scalar::I8;
      Scalar result = row.form == Form::Compare ? Scalar::Bool : type;
      if (row.form == Form::Cast) result = kScalars[random() % 9];
      const std::array ranges = {random_range(random), random_range(random)};
      INFO(std::string(row.spelling), " in round ", round);
      REQUIRE(is_sound(row.op, result, type, std::span(ranges).first(is_unary ? 1 : 2)));
    }
  }
}

TEST_CASE("ranges are tight enough to bound an index") {
  const std::array masked = {Range::any(Scalar::U32), Range::of({Scalar::U32, 24})};
  CHECK(range_of(Op::Shr, Scalar::U32, Scalar::U32, masked).high == 255);
  const std::array scaled = {Range::below(32), Range::of({Scalar::U32, 4})};
  const Range product = range_of(Op::Mul, Scalar::U32, Scalar::U32, scaled);
  CHECK(product.high == 124);
  CHECK(product.zero_bits == 2);
}

}  // namespace
}  // namespace vyre
