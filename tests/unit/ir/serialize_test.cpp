#include "ir/serialize.h"

#include <doctest/doctest.h>

#include <cmath>
#include <cstring>
#include <random>

#include "ir/launch_plan.h"
#include "ir/sample_program.h"

namespace vyre {
namespace {

using testing::Sample;

Program load(const Bytes& file) { return deserialize(file, testing::sample_ops()); }

std::string load_error(const Bytes& file) {
  return testing::error_of([&] { load(file); });
}

bool contains(const std::string& text, const char* part) { return text.find(part) != text.npos; }

// Just enough of the FlatBuffers encoding to edit a file in place.
struct Editor {
  Bytes file;

  template <typename T>
  T get(std::size_t at) const {
    T value;
    std::memcpy(&value, file.data() + at, sizeof value);
    return value;
  }
  void put(std::size_t at, std::size_t value) const {
    const auto word = static_cast<std::uint32_t>(value);
    std::memcpy(file.data() + at, &word, sizeof word);
  }
  std::size_t follow(std::size_t at) const { return at + get<std::uint32_t>(at); }
  std::size_t field(std::size_t table, std::size_t number) const {
    return table + get<std::uint16_t>(table - get<std::int32_t>(table) + 4 + 2 * number);
  }
  // Makes every element of a vector of tables name the first one's table.
  void share_first(std::size_t vector) const {
    const std::size_t table = follow(vector + 4);
    for (std::size_t k = 1; k <= get<std::uint32_t>(vector); ++k) {
      put(vector + 4 * k, table - (vector + 4 * k));
    }
  }
};

constexpr std::size_t kKernelsField = 7;
constexpr std::size_t kStepsField = 8;

TEST_CASE("a Program comes back as it was") {
  Sample sample;
  const Bytes file = serialize(sample.program);
  Sample loaded;
  loaded.program = load(file);
  CHECK(serialize(loaded.program) == file);

  const Call& call = loaded.step<Call>(0);
  CHECK(call.operands == sample.step<Call>(0).operands);
  CHECK(std::get<std::int64_t>(call.attributes[1].value) == -1);
  CHECK(std::signbit(std::get<double>(call.attributes[2].value)));
  CHECK(std::get<Shape>(call.attributes[4].value) == Shape{sample.n / 2, 3});
  CHECK(loaded.step<Group>(2).reduced_axis == 0U);
  CHECK(loaded.step<Repeat>(3).until_unchanged == std::vector{Sample::kY});
  CHECK(loaded.program.buffers[Sample::kX].tensor_name == "h.x");
  CHECK(loaded.program.buffers[Sample::kY].range->end == min(sample.n, Dim(4)));
  CHECK(loaded.program.dimensions[1].length == Sample::kCount);
  CHECK(loaded.program.position_of(loaded.inst(Op::Barrier).origin).file == "lib.vyre");
  CHECK(loaded.kernel().operand_pool == sample.kernel().operand_pool);
  for (const ValueId id : sample.kernel().body.ids()) {
    CHECK(loaded.kernel()[id].immediate == sample.kernel()[id].immediate);
  }
}

TEST_CASE("the bytes do not depend on numbering, on unused parts or on proved facts") {
  Sample sample;
  sample.program.files.add("unused.vyre");
  sample.program.regions.add({"unused"});
  sample.program.steps[0].origin.region = sample.program.regions.add({"outer"});
  sample.program.steps[0].origin.file = sample.program.files.add("lib.vyre");
  sample.program.buffers[Sample::kY].needs_fill = false;
  sample.kernel().memories.back().needs_fill = false;
  sample.inst(Op::Load).immediate |= Access{.in_bounds = true, .aligned = true}.immediate();
  CHECK(serialize(sample.program) == serialize(Sample().program));
}

TEST_CASE("a file may lie at any address") {
  const Bytes file = serialize(Sample().program);
  const Bytes shifted = Bytes::zeros(file.size() + 1).slice(1, file.size());
  std::memcpy(shifted.data(), file.data(), file.size());
  CHECK(serialize(load(shifted)) == file);
}

TEST_CASE("foreign, newer and truncated files are told apart") {
  const std::string_view source = "dim VYRE\n";
  CHECK(load_error(Bytes::copy_of(std::as_bytes(std::span(source)))) ==
        "this is not a vyre Program");

  const Editor newer = {serialize(Sample().program)};
  newer.put(newer.field(newer.follow(0), 0), 2);
  newer.put(newer.field(newer.follow(0), kStepsField), ~0U);
  CHECK(contains(load_error(newer.file), "format version 2"));

  const Bytes renamed = serialize(Sample().program);
  renamed.data()[renamed.text().find("barrier")] = std::byte{'h'};
  CHECK(contains(load_error(renamed), "instruction 'harrier'"));

  // The last few bytes are only padding.
  const Bytes file = serialize(Sample().program);
  for (std::size_t size = 8; size + 4 < file.size(); ++size) {
    CHECK(contains(load_error(Bytes::copy_of(file.span().first(size))), "truncated"));
  }
}

TEST_CASE("a small file cannot stand for a large Program") {
  SUBCASE("one long kernel, many times") {
    Program program;
    program.kernels.resize(1000, {"k"});
    program.kernels[KernelId{0}].function.body.resize(10000, {.op = Op::Barrier});
    const Editor editor = {serialize(program)};
    editor.share_first(editor.follow(editor.field(editor.follow(0), kKernelsField)));
    CHECK(contains(load_error(editor.file), "parts overlap"));
  }
  SUBCASE("steps that double at each level") {
    Program program;
    for (int level = 0; level < 60; ++level) {
      program.steps = {{Repeat{1, {}, program.steps}}, {Swap{}}};
    }
    const Editor editor = {serialize(program)};
    std::size_t steps = editor.follow(editor.field(editor.follow(0), kStepsField));
    for (int level = 0; level < 60; ++level) {
      editor.share_first(steps);
      const std::size_t repeat = editor.follow(editor.field(editor.follow(steps + 4), 1));
      steps = editor.follow(editor.field(repeat, 2));
    }
    CHECK(contains(load_error(editor.file), "corrupt"));
  }
  SUBCASE("one large size, many times") {
    Dim large;
    for (int k = 0; k < 400; ++k) large = large + Dim::symbol(fmt::format("n{}", k));
    Program program;
    program.buffers.add({.name = "x", .type = {Scalar::U8, Shape(1000, large)}});
    program.buffers.resize(20, program.buffers.back());
    CHECK(contains(load_error(serialize(program)), "out of all proportion"));
  }
}

TEST_CASE("steps may nest as deeply in a file as the verifier allows, and no deeper") {
  Sample sample;
  sample.program.steps = {sample.program.steps[2]};
  const auto nest = [&](int levels) {
    for (int k = 0; k < levels; ++k) sample.program.steps = {{Repeat{1, {}, sample.program.steps}}};
    return load_error(serialize(sample.program));
  };
  CHECK(nest(64) == "");
  CHECK(contains(nest(1), "nest more than 64"));
  CHECK(contains(nest(100), "corrupt"));
}

TEST_CASE("a damaged file is bad input, or a Program that saves and plans like any other") {
  const Bytes original = serialize(Sample().program);
  const OpRegistry ops = testing::sample_ops();
  std::mt19937 random(1);
  int accepted = 0;
  for (int round = 0; round < 20000; ++round) {
    const Bytes file = Bytes::copy_of(original.span());
    for (std::size_t changes = 1 + random() % 3; changes > 0; --changes) {
      std::byte& byte = file.data()[random() % file.size()];
      const auto old = std::to_integer<std::size_t>(byte);
      const std::array<std::size_t, 5> choices = {random(), old + 1, old - 1, 0, old + 4};
      byte = static_cast<std::byte>(choices[random() % choices.size()]);
    }
    try {
      Program program = deserialize(file, ops);
      ++accepted;
      const Bytes saved = serialize(program);
      CHECK(testing::error_of([&] { CHECK(serialize(deserialize(saved, ops)) == saved); }) == "");
      resolve_launches(program);
    } catch (const Error& error) {
      CHECK(error.status == ExitStatus::BadInput);
    }
  }
  CHECK(accepted > 1000);
  CHECK(accepted < 10000);
}

}  // namespace
}  // namespace vyre
