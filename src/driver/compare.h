// Compares a result with the expected one.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/tensor.h"
#include "support/error.h"

namespace vyre {

// With nothing set, values match only if their bits do. Otherwise two floats also match if both
// are NaN, if they are at most `ulp` apart, or if |actual - expected| <= atol + rtol * |expected|.
// Integers and bools are always compared exactly.
struct Tolerance {
  std::optional<std::uint64_t> ulp;
  std::optional<double> rtol;
  std::optional<double> atol;
};

struct Difference {
  std::vector<std::uint64_t> index;
  Literal actual;
  Literal expected;
  std::optional<std::uint64_t> ulp;  // For two floats, of which neither is NaN.
};

struct Comparison {
  std::string mismatch;  // Says how the types or shapes differ; no value is compared then.
  std::uint64_t count = 0;
  std::uint64_t differing = 0;
  std::vector<Difference> first;    // The first few that differ.
  std::optional<Difference> worst;  // The greatest ulp distance above 0, tolerated or not.

  bool matches() const { return mismatch.empty() && differing == 0; }
};

Comparison compare(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance = {});

// The failed check for a comparison of the output `name` that does not match.
Error comparison_error(std::string_view name, const Comparison& comparison);

// How many steps from one float of a type to another. -0 and +0 are 0 apart.
std::optional<std::uint64_t> ulp_distance(Literal a, Literal b);

}  // namespace vyre
