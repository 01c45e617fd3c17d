#include "driver/compare.h"

#include <cmath>

#include "driver/data/shape.h"

namespace vyre {
namespace {

constexpr std::size_t kShownDifferences = 5;

bool tolerated(Literal actual, Literal expected, const Tolerance& tolerance) {
  if (!is_float(actual.type) || !(tolerance.ulp || tolerance.rtol || tolerance.atol)) return false;
  if (actual.is_nan() || expected.is_nan()) return actual.is_nan() && expected.is_nan();
  const double a = actual.as_double();
  const double b = expected.as_double();
  if (std::isinf(a) || std::isinf(b)) return false;
  if (tolerance.ulp && ulp_distance(actual, expected) <= tolerance.ulp) return true;
  return std::abs(a - b) <= tolerance.atol.value_or(0) + tolerance.rtol.value_or(0) * std::abs(b);
}

std::string with_bits(Literal value) {
  return fmt::format("{} (0x{:0{}x})", to_string(value), value.bits, 2 * size_of(value.type));
}

std::string describe(std::string_view name, const Difference& difference) {
  return fmt::format("{}{} is {}, expected {}", name,
                     difference.index.empty() ? "" : list_text(difference.index),
                     with_bits(difference.actual), with_bits(difference.expected));
}

}  // namespace

std::optional<std::uint64_t> ulp_distance(Literal a, Literal b) {
  if (!is_float(a.type) || a.is_nan() || b.is_nan()) return std::nullopt;
  const std::uint64_t sign = sign_bit_of(a.type);
  const std::uint64_t x = a.bits & ~sign;
  const std::uint64_t y = b.bits & ~sign;
  if (((a.bits ^ b.bits) & sign) != 0) return x + y;
  return x > y ? x - y : y - x;
}

Comparison compare(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance) {
  Comparison result{.count = actual.count()};
  if (actual.element != expected.element || actual.shape != expected.shape) {
    result.mismatch = fmt::format("{}, expected {}", type_text(actual), type_text(expected));
    return result;
  }
  if (actual.data == expected.data) return result;

  for (std::uint64_t position = 0; position < result.count; ++position) {
    const Literal got = actual.at(position);
    const Literal wanted = expected.at(position);
    if (got == wanted) continue;
    const std::optional<std::uint64_t> ulp = ulp_distance(got, wanted);
    const auto difference = [&] {
      return Difference{unflatten(position, actual.shape), got, wanted, ulp};
    };
    if (ulp.value_or(0) > (result.worst ? *result.worst->ulp : 0)) result.worst = difference();
    if (tolerated(got, wanted, tolerance)) continue;
    if (++result.differing <= kShownDifferences) result.first.push_back(difference());
  }
  return result;
}

Error comparison_error(std::string_view name, const Comparison& comparison) {
  if (!comparison.mismatch.empty()) return check_failed("'{}' is {}", name, comparison.mismatch);
  Error error = check_failed("{} of {} values of '{}' {}", comparison.differing, comparison.count,
                             name, comparison.differing == 1 ? "differs" : "differ");
  for (const Difference& difference : comparison.first) {
    const std::string distance = difference.ulp ? fmt::format(": {} ulp", *difference.ulp) : "";
    error.notes.push_back({describe(name, difference) + distance});
  }
  if (comparison.worst) {
    error.notes.push_back({fmt::format("the worst distance is {} ulp, where {}",
                                       *comparison.worst->ulp, describe(name, *comparison.worst))});
  }
  return error;
}

}  // namespace vyre
