// The interpreter runs the SIMD schedules, with its race check, against the groups they came from.
#include <doctest/doctest.h>
#include <fmt/core.h>

#include <random>

#include "frontend/frontend.h"
#include "interp/interpreter.h"
#include "ir/specialize.h"
#include "ops/library.h"
#include "opt/pipeline.h"

namespace vyre {
namespace {

using Sizes = std::initializer_list<std::pair<std::uint32_t, std::uint32_t>>;

Tensors random_inputs(const Program& program, const DimValues& dims) {
  std::mt19937 random(1);
  Tensors inputs;
  for (const Buffer& buffer : program.buffers) {
    if (!is_input(buffer.role)) continue;
    const Scalar element = buffer.type.element;
    const std::size_t count = element_count(buffer.type.shape).evaluate(dims);
    Tensor tensor{element, {}, Bytes::zeros(count * size_of(element))};
    for (const Dim& extent : buffer.type.shape) tensor.shape.push_back(extent.evaluate(dims));
    for (std::size_t k = 0; k < count; ++k) {
      Literal::from_double(element, static_cast<double>(random()) / 1e8 - 21)
          .store(tensor.data.data() + k * size_of(element));
    }
    inputs.push_back({buffer.name, std::move(tensor)});
  }
  return inputs;
}

// With the dimensions r and c both fixed and free.
void check_schedule(std::string_view source, Sizes sizes) {
  const OpRegistry& ops = standard_ops();
  const Program program = build_program({"test.vyre", source}, ops).program;
  Program general = program;
  schedule(general, ops, device_profile("cpu"));
  for (const auto& [rows, columns] : sizes) {
    INFO(fmt::format("r = {}, c = {} in\n{}", rows, columns, source));
    const DimValues dims = {{"r", rows}, {"c", columns}};
    const Tensors inputs = random_inputs(program, dims);
    const Tensors expected = interpret(program, ops, inputs).run.outputs;
    Program special = program;
    specialize(special, dims);
    schedule(special, ops, device_profile("cpu"));
    for (const Program* scheduled : {&special, &general}) {
      const Tensors actual = interpret(*scheduled, ops, inputs, {}, {.check = true}).run.outputs;
      for (std::size_t k = 0; k < expected.size(); ++k) {
        CHECK(actual.at(k).tensor.data == expected[k].tensor.data);
      }
    }
  }
}

constexpr Sizes kRowSizes = {{3, 0},    {0, 5},    {5, 1},    {37, 3},  {9, 24},
                             {3, 33},   {5, 65},   {3, 129},  {3, 601}, {2, 1024},
                             {2, 1025}, {2, 5000}, {1, 66000}};

TEST_CASE("SIMD maps cover every point once") {
  check_schedule("in x: f32[r, c]\nin w: f32[c]\nin b: f32[r, 1]\nout y: f32[r, c]\ny = x * w + b",
                 {{0, 3}, {1, 1}, {1400, 3}, {70, 7}, {5, 16}, {3, 100}, {3, 4099}, {2, 8192}});
  check_schedule("inout x: u8[r, c]\nx = x + 1", {{1, 31}, {64, 64}, {3, 4099}});
}

TEST_CASE("SIMD rows keep the order of reductions") {
  check_schedule("in x: f32[r, c]\nout y: f32[r, c]\ny = softmax(x)", kRowSizes);
  check_schedule(R"(
    in x: f64[r, c]
    in k: i32[r, c]
    out s: f64[r]
    out low: f64[r]
    out total: i32[r]
    s = sum(x)
    low = reduce_min(x)
    total = sum(k) + reduce_max(k))",
                 kRowSizes);
}

TEST_CASE("SIMD rows may be updated in place") {
  check_schedule(R"(
    inout x: f32[r, c]
    inout m: f32[r, 1]
    m = m + sum(x, keepdims=true)
    x = x / m)",
                 {{5, 3}, {3, 700}, {2, 2049}});
}

TEST_CASE("SIMD columns keep the order of reductions") {
  const Sizes sizes = {{0, 9},   {1, 40},    {7, 33},    {9, 8},   {100, 130},
                       {500, 3}, {1024, 32}, {2050, 10}, {9000, 8}};
  check_schedule("in x: f32[r, c]\nout y: f32[c]\ny = sum(x, axis=0)", sizes);
  check_schedule("in x: f32[2, r, c]\nout y: f32[2, r, c]\ny = softmax(x, axis=1)",
                 {{2, 9}, {20, 200}, {70, 2}, {1030, 9}});
}

}  // namespace
}  // namespace vyre
