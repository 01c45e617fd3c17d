#include "lower/share_reciprocals.h"

#include <doctest/doctest.h>

#include <bit>
#include <cmath>
#include <limits>
#include <random>

#include "frontend/frontend.h"
#include "interp/interpreter.h"
#include "ops/library.h"

namespace vyre {
namespace {

// Special values, small even numbers and subnormals, whose quotients tie, and arbitrary bits.
std::vector<float> awkward_floats(std::size_t count, std::uint32_t seed) {
  using Limits = std::numeric_limits<float>;
  std::vector<float> values = {0.0F,          Limits::infinity(), Limits::quiet_NaN(),
                               Limits::max(), Limits::min(),      std::nextafter(2.0F, 0.0F)};
  for (int k = 1; k < 100; ++k) {
    values.push_back(static_cast<float>(k));
    values.push_back(std::bit_cast<float>(k));
  }
  for (const float value : std::vector(values)) values.push_back(-value);
  std::mt19937 random(seed);
  while (values.size() < count) {
    values.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(random())));
  }
  return values;
}

TEST_CASE("dividing a row through a shared reciprocal gives the host's quotients") {
  Program program = build_program({"test.vyre", R"(
    in a: f32[cols]
    in b: f32[rows]
    out y: f32[rows, cols]
    group (i: rows, reduce j: cols) { y[i, j] = a[j] / b[i] })"},
                                  standard_ops())
                        .program;
  auto& group = std::get<Group>(program.steps[0].action);
  share_reciprocals(group);
  REQUIRE(group.body.contains(Op::Fma));

  const std::vector<float> a = awkward_floats(2000, 1);
  const std::vector<float> b = awkward_floats(1000, 2);
  const auto tensor = [](const std::vector<float>& values) {
    return Tensor{Scalar::F32, {values.size()}, Bytes::copy_of(std::as_bytes(std::span(values)))};
  };
  const Tensor y = interpret(program, standard_ops(), {{"a", tensor(a)}, {"b", tensor(b)}})
                       .run.outputs[0]
                       .tensor;
  std::size_t wrong = 0;
  for (std::size_t k = 0; k < y.count(); ++k) {
    const float quotient = a[k % a.size()] / b[k / a.size()];
    wrong += y.at(k).bits !=
             (std::isnan(quotient) ? 0x7fc00000 : std::bit_cast<std::uint32_t>(quotient));
  }
  CHECK(wrong == 0);
}

}  // namespace
}  // namespace vyre
