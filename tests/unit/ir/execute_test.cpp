// What the step walker asks of an executor. The corpus checks what Programs compute.
#include "ir/execute.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <cstring>

#include "ir/launch_plan.h"
#include "ir/sample_program.h"

namespace vyre {
namespace {

using testing::error_of;
using Words = std::vector<std::uint32_t>;
using View = std::span<std::uint32_t>;

View view(const Bytes& bytes) {
  return {reinterpret_cast<std::uint32_t*>(bytes.data()), bytes.size() / 4};
}

Words words(const Bytes& bytes) { return {view(bytes).begin(), view(bytes).end()}; }

NamedTensor input(std::string name, const Words& values, Scalar type = Scalar::U32) {
  const Bytes data = Bytes::copy_of(std::as_bytes(std::span(values)));
  return {std::move(name), {type, {data.size() / size_of(type)}, data}};
}

// Its kernels are C++ functions, and its fresh memory is rubbish. It logs a letter for each call.
struct Machine final : Executor {
  using Body = std::function<void(const std::vector<View>&)>;

  Program program;
  std::vector<Body> bodies;
  std::map<Slot, Bytes> memory;
  std::string log;
  std::vector<std::string> timed_logs;
  bool was_replayable = false;

  BufferId buffer(std::string name, Role role, Shape shape, Scalar type = Scalar::U32) {
    return program.buffers.add({std::move(name), role, {type, std::move(shape)}});
  }

  // The kernel claims to write each of its buffers.
  Step step(const std::vector<BufferId>& buffers, Body body) {
    Builder b;
    for (const BufferId id : buffers) b.buffer("b", program.buffers[id].type).flat().store({0}, 0);
    bodies.push_back(std::move(body));
    return {Launch{program.kernels.add({"k", {1, 1, 1}, b.finish()}), buffers}};
  }

  RunResult run(const Tensors& inputs = {}, const RunOptions& options = {}) {
    return execute(program, inputs, bind_dimensions(program, inputs, {}), *this, options);
  }

  void allocate(Slot slot, std::size_t size) override {
    log += 'a';
    std::memset((memory[slot] = Bytes::zeros(size)).data(), 0xab, size);
  }
  void upload(Slot slot, const Bytes& data, bool /*writable*/) override {
    log += 'u';
    memory[slot] = data;
  }
  void zero(Slot slot) override {
    log += 'z';
    std::memset(memory.at(slot).data(), 0, memory.at(slot).size());
  }
  void copy(Slot to, Slot from) override {
    log += 'c';
    REQUIRE(memory.at(to).size() == memory.at(from).size());
    std::memcpy(memory.at(to).data(), memory.at(from).data(), memory.at(to).size());
  }
  Bytes read(Slot slot, std::size_t offset, std::size_t size) override {
    log += 'r';
    REQUIRE(offset + size <= memory.at(slot).size());
    return memory.at(slot).slice(offset, size);
  }
  void launch(const Dispatch& dispatch) override {
    log += 'L';
    std::vector<View> views;
    for (const Slot slot : dispatch.buffers) views.push_back(view(memory.at(slot)));
    bodies[index_of(dispatch.kernel)](views);
  }
  std::vector<double> time(const std::function<void()>& run, bool replayable) override {
    was_replayable = replayable;
    for (int k = 0; k < 2; ++k) {
      log.clear();
      run();
      timed_logs.push_back(log);
    }
    return {1, 1};
  }
};

TEST_CASE("only buffers in use get memory, and only those that need it are zeroed") {
  Machine m;
  const BufferId y = m.buffer("y", Role::Out, {2});
  const BufferId huge = m.buffer("huge", Role::Temp, {0xffffffff});
  m.program.buffers[y].needs_fill = false;
  m.program.steps = {{Branch{1, 2, {m.step({y}, [](auto&) {})}, {m.step({huge}, {})}}}};
  m.run();
  CHECK(m.log == "aLr");
}

TEST_CASE("timed runs replay the first, whatever was swapped, and leave its results alone") {
  Machine m;
  const BufferId u = m.buffer("u", Role::Out, {1});
  const BufferId v = m.buffer("v", Role::Temp, {1});
  Words seen;
  const Step advance = m.step({u, v}, [&](auto& b) {
    seen.push_back(b[0][0]);
    b[1][0] = b[0][0] + static_cast<std::uint32_t>(seen.size());
  });
  m.program.steps = {{Repeat{3, {}, {advance, {Swap{u, v}}}}}};
  const RunResult result = m.run({}, {.bench = true});
  CHECK(words(result.outputs[0].tensor.data) == Words{6});
  CHECK(seen == Words{0, 1, 3, 0, 4, 9, 0, 7, 15});
  CHECK(m.was_replayable);
  CHECK(m.timed_logs == std::vector<std::string>{"zzLLL", "zzLLL"});
}

TEST_CASE("timed runs of a loop that converges start from the input again") {
  Machine m;
  const BufferId x = m.buffer("x", Role::InOut, {1});
  m.program.steps = {{Repeat{9, {x}, {m.step({x}, [](auto& b) { b[0][0] /= 2; })}}}};
  const Tensors inputs = {input("x", {4})};
  m.run(inputs, {.bench = true});
  CHECK_FALSE(m.was_replayable);
  for (const std::string& log : m.timed_logs) CHECK(std::count(log.begin(), log.end(), 'L') == 4);
  CHECK(words(inputs[0].tensor.data) == Words{4});
}

TEST_CASE("bools and the NaNs of an inout are made canonical") {
  Machine m;
  m.buffer("f", Role::InOut, {3}, Scalar::F32);
  m.buffer("h", Role::InOut, {2}, Scalar::F16);
  m.buffer("b", Role::InOut, {4}, Scalar::Bool);
  const RunResult result =
      m.run({input("f", {0xffc00001, 0xff800000, 0x7f800001}, Scalar::F32),
             input("h", {0xfc01fc00}, Scalar::F16), input("b", {0xff020100}, Scalar::Bool)});
  CHECK(words(result.outputs[0].tensor.data) == Words{0x7fc00000, 0xff800000, 0x7fc00000});
  CHECK(words(result.outputs[1].tensor.data) == Words{0x7e00fc00});
  CHECK(words(result.outputs[2].tensor.data) == Words{0x01010100});
}

TEST_CASE("a producer alone is rerun, from the same state, and its first faults are dropped") {
  constexpr std::uint32_t kRows = 100000;
  Machine m;
  const BufferId rows = m.buffer("rows", Role::Out, {Dim::symbol("k")});
  const BufferId seeded = m.buffer("seeded", Role::Out, {1});
  const BufferId fresh = m.buffer("fresh", Role::Out, {1});
  const BufferId count = m.buffer("count", Role::Temp, {});
  const BufferId status = m.buffer("status", Role::Temp, {2});
  m.program.dimensions = {{"k", count}};
  m.program.status = status;
  m.program.faults = {{Fault::Kind::Store, "rows"}, {Fault::Kind::Load, "earlier"}};
  m.program.steps = {m.step({seeded, status},
                            [](auto& b) {
                              b[0][0] += 10;
                              b[1][1] = 1;
                            }),
                     m.step({rows, seeded, fresh, count, status}, [](auto& b) {
                       ++b[1][0];
                       ++b[2][0];
                       b[3][0] += kRows;
                       (b[0].size() < kRows ? b[4][0] : b[0][kRows - 1]) = 1;
                     })};

  SUBCASE("with no limit") {
    const RunResult result = m.run({}, {.allow_out_of_bounds = true});
    CHECK(std::count(m.log.begin(), m.log.end(), 'L') == 3);
    CHECK(result.outputs[0].tensor.shape == std::vector<std::uint64_t>{kRows});
    CHECK(words(result.outputs[0].tensor.data).back() == 1);
    CHECK(words(result.outputs[1].tensor.data) == Words{11});
    CHECK(words(result.outputs[2].tensor.data) == Words{1});
    REQUIRE(result.faults.size() == 1);
    CHECK(result.faults[0].subject == "earlier");
  }
  SUBCASE("the limit on outputs applies before the room is allocated") {
    CHECK(error_of([&] { m.run({}, {.max_output_bytes = 400007}); }) ==
          "the outputs need 400008 bytes, and --max-output-bytes allows 400007");
    CHECK(m.memory.at(static_cast<Slot>(rows)).size() < 400000);
  }
}

TEST_CASE("the limit on outputs applies before anything is allocated") {
  Machine m;
  m.buffer("y", Role::Out, {1 << 30});
  CHECK_THROWS_AS(m.run({}, {.max_output_bytes = 100}), Error);
  CHECK(m.log == "");
}

TEST_CASE("the pieces of a grid cover it exactly") {
  const std::vector<GridPiece> pieces = split_grid({0xffffffff, 5, 1}, {0x7fffffff, 2, 9});
  REQUIRE(pieces.size() == 9);
  std::uint64_t covered = 0;
  for (const GridPiece& piece : pieces) covered += std::uint64_t{piece.count[0]} * piece.count[1];
  CHECK(covered == 0xffffffffULL * 5);
  CHECK(pieces.back().first == Extent3{0xfffffffe, 4, 0});
  CHECK(split_grid({4, 0, 1}, {2, 2, 2}).empty());
}

}  // namespace
}  // namespace vyre
