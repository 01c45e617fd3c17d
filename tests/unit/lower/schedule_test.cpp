// Scheduled sums against the documented order, written out in plain C++.
#include <doctest/doctest.h>

#include <bit>
#include <random>
#include <vector>

#include "frontend/frontend.h"
#include "interp/interpreter.h"
#include "ir/specialize.h"
#include "ops/library.h"
#include "opt/pipeline.h"

namespace vyre {
namespace {

float sum_in_order(std::vector<float> values) {
  if (values.empty()) return 0;
  do {
    std::vector<float> results;
    values.resize((values.size() + 1023) / 1024 * 1024, -0.0F);
    for (std::size_t first = 0; first < values.size(); first += 1024) {
      for (std::size_t half = 512; half > 0; half /= 2) {
        for (std::size_t i = first; i < first + half; ++i) values[i] += values[i + half];
      }
      results.push_back(values[first]);
    }
    values = results;
  } while (values.size() > 1);
  return values[0];
}

// x is [outer, length, inner]. Each y is its x less the sum along the middle axis.
constexpr std::string_view kSource = R"(
  in x: f32[outer, length, inner]
  out total: f32[outer, 1, inner]
  out y: f32[outer, length, inner]
  total = sum(x, axis=1, keepdims=true)
  y = x - total)";

void check_shape(const DeviceProfile& profile, std::uint32_t outer, std::uint32_t length,
                 std::uint32_t inner, bool fix_length, std::mt19937& random) {
  INFO(profile.name, " ", outer, "x", length, "x", inner, ", length fixed: ", fix_length);
  std::vector<float> x(std::size_t{outer} * length * inner);
  for (float& value : x) value = std::uniform_real_distribution<float>(-1, 1)(random);

  Program program = build_program({"test.vyre", kSource}, standard_ops()).program;
  specialize(program, {{"inner", inner}});
  if (fix_length) specialize(program, {{"length", length}});
  compile(program, standard_ops(), profile, {});
  const Tensor input = {
      Scalar::F32, {outer, length, inner}, Bytes::copy_of(std::as_bytes(std::span(x)))};
  const Tensors outputs = interpret(program, standard_ops(), {{"x", input}}).run.outputs;

  std::size_t wrong = 0;
  for (std::size_t row = 0; row < std::size_t{outer} * inner; ++row) {
    const auto position = [&](std::size_t k) {
      return (row / inner * length + k) * inner + row % inner;
    };
    std::vector<float> values(length);
    for (std::size_t k = 0; k < length; ++k) values[k] = x[position(k)];
    const float total = sum_in_order(values);
    wrong += outputs[0].tensor.at(row).bits != std::bit_cast<std::uint32_t>(total);
    for (std::size_t k = 0; k < length; ++k) {
      wrong +=
          outputs[1].tensor.at(position(k)).bits != std::bit_cast<std::uint32_t>(values[k] - total);
    }
  }
  CHECK(wrong == 0);
}

TEST_CASE("every schedule sums in the documented order") {
  std::mt19937 random(2);
  std::vector<std::uint32_t> lengths = {0,    1,    2,    4,    24,   128,   129,  1024,
                                        1025, 1536, 1540, 3072, 8193, 32768, 32772};
  for (int k = 0; k < 24; ++k) lengths.push_back(random() % (2U << (k % 12)) * (k % 2 ? 1 : 4));
  for (const DeviceProfile& profile : device_profiles()) {
    for (const std::uint32_t length : lengths) {
      for (const std::uint32_t inner : {1U, 3U}) {
        check_shape(profile, 1 + random() % 5, length, inner, true, random);
        if (random() % 3 == 0) check_shape(profile, 2, length, inner, false, random);
      }
    }
    check_shape(profile, 1, 1024 * 1024 + 1028, 1, true, random);
    check_shape(profile, 2, 65536, 1, true, random);
    check_shape(profile, 2, 70001, 1, true, random);
  }
}

}  // namespace
}  // namespace vyre
