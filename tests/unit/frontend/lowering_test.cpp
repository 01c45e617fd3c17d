#include <algorithm>
#include <random>

#include "frontend/source_helpers.h"

namespace vyre {
namespace {

std::ptrdiff_t count(const Function& function, Op op) {
  return std::count_if(function.body.begin(), function.body.end(),
                       [&](const Inst& inst) { return inst.op == op; });
}

constexpr std::string_view kSample = R"(const SIZE = 4 * 8
const T: u8[2, 2] = [[1, 2], [3, 4]]
in x: f32x4[n] from "a.{}"
in pos: u32
out y: f32[n, 4] range(1..)
out hits: u32[_, 2]
fn f(v: f32, t: u8[a, b]) -> (f32, bool) {
  for i in 0..a { if v < f32(t[i, 0]) { return (v, true) } }
  return (-v, false)
}
op scale(v, by: f32) { return v * by }
kernel k(to: f32x4[m], s: f32) workgroup(SIZE) {
  shared seen: u32[SIZE]
  let i = global_id.x
  var (a, b) = f(x[i].y, T)
  while b && seen[i] < 2 { seen[i] += 1 << pos }
  to[i] = x[i] * (b ? a : x[0][3]) + subgroup_sum(s)
  hits[atomic_add(hits.length, 1, order=acquire), 0] = bitcast(u32, a)
  assert(i <
         n)
  region "r" { print("{}", a) }
}
launch k(y, 0.5) over n
repeat 3 { y[pos..pos + 1, :] = scale(sum(x, axis=0, keepdims=true), 2) } until unchanged
if n < 4 || n == 9 { group (i: n, reduce j: 4) { y[i, 0] = axis_max(x[i, j]) } }
)";

TEST_CASE("line endings and a byte order mark change nothing") {
  std::string windows = "\xef\xbb\xbf";
  for (const char c : kSample) windows += c == '\n' ? "\r\n" : std::string(1, c);
  CHECK(serialize(build(windows)) == serialize(build(kSample)));
  CHECK(diagnostic_of("\xef\xbb\xbfy = 1\r\n") == diagnostic_of("y = 1\n"));
}

TEST_CASE("a Program does not hold the folder of its source") {
  const Program moved = build_program({"/some/where/test.vyre", kSample}, standard_ops()).program;
  CHECK(serialize(moved) == serialize(build(kSample)));
}

TEST_CASE("launches share a kernel exactly when its code is the same") {
  const Program program = build(R"(
    in a: f32[n]; temp b: f32[n]; temp c: f32[n]; temp short: f32[2]
    kernel unused { b[0] = 1 }
    kernel k(to: f32[p], from: f32[q], s: f32) { to[0] = from[0] * s }
    launch k(b, a, 2) over 1
    launch k(c, b, 2.0) over 1
    launch k(b, b, 2) over 1
    launch k(b, short, 2) over 1
    launch k(b, a, 1.0 / 3.0) over 1
    launch k(c, a, 1.0 / 3.0) over 1)");
  std::vector<std::uint32_t> kernels;
  for (const Step& step : program.steps) {
    kernels.push_back(index_of(std::get<Launch>(step.action).kernel));
  }
  CHECK(kernels == std::vector<std::uint32_t>{0, 0, 1, 2, 3, 3});
  CHECK(program.kernels.size() == 4);
  CHECK(program.kernels[KernelId{1}].function.buffer_count() == 1);
}

TEST_CASE("a kernel sees the latest meaning of a name") {
  const Program program = build(R"(
    in x: f32[n]; out y: f32[n]
    kernel k { y[0] = h[0] }
    let h = x + 1
    launch k
    let h = h + 1
    launch k)");
  for (const std::size_t step : {1, 3}) {
    CHECK(std::get<Launch>(program.steps[step].action).buffers[0] ==
          std::get<Call>(program.steps[step - 1].action).result);
  }
}

TEST_CASE("the outermost call writes the assigned buffer, and a let names its temporary") {
  const Program program = build("in x: f32[n]; out y: f32[n]; let twice = x + x; y = exp(twice)");
  REQUIRE(program.steps.size() == 2);
  CHECK(program.buffers.size() == 3);
  CHECK(std::get<Call>(program.steps[0].action).result == program.find_buffer("twice"));
  CHECK(std::get<Call>(program.steps[1].action).result == program.find_buffer("y"));
}

TEST_CASE("a routine has no more control flow than its source needs") {
  const RoutineLibrary library({"library", R"(
    const ONE = 1.0
    fn parts(v: f32) -> (u32, f32) { return (raw_bitcast(u32, v), v > 0 && v < ONE ? v : ONE) }
    fn parts(v: f64) -> f64 {
      if v < 0 { return -v }
      if v > ONE { return ONE }
      return v
    })"});
  const Function straight = library.compile("parts", std::array{Scalar::F32});
  CHECK(!straight.contains(Effect::Variable));
  CHECK(count(straight, Op::If) == 0);
  CHECK(straight.body.back().op == Op::Yield);
  CHECK(straight.body.back().operand_count == 2);

  const Function guarded = library.compile("parts", std::array{Scalar::F64});
  CHECK(count(guarded, Op::Var) == 1);
  CHECK(count(guarded, Op::If) == 2);
  CHECK_THROWS_WITH_AS(library.compile("parts", std::array{Scalar::U8}),
                       "library has no fn parts(u8)", Error);
}

TEST_CASE("an expression becomes a Program with one output") {
  const Program program = build_expression("f64(1) / 3", standard_ops());
  REQUIRE(program.buffers.size() == 1);
  CHECK(program.buffers.back().role == Role::Out);
  CHECK(program.buffers.back().type == TensorType{Scalar::F64});
  CHECK_THROWS_AS(build_expression("1 2", standard_ops()), Error);
  CHECK_THROWS_AS(build_expression("", standard_ops()), Error);
}

TEST_CASE("damaged source is refused with a place, or builds and prints") {
  std::vector<std::string_view> pieces;
  for (std::size_t start = 0; start < kSample.size();) {
    const std::size_t end = std::max(kSample.find_first_of(" \n()[],.:", start), start + 1);
    pieces.push_back(kSample.substr(start, end - start));
    start = end;
  }
  std::mt19937 random(1);
  int built = 0;
  for (int round = 0; round < 4000; ++round) {
    std::vector<std::string_view> changed = pieces;
    for (int edit = 0; edit <= round % 2; ++edit) {
      const std::string_view other = random() % 4 == 0 ? "" : pieces[random() % pieces.size()];
      changed[random() % changed.size()] = other;
    }
    std::string text;
    for (const std::string_view piece : changed) text += piece;
    INFO(text);
    std::optional<Program> program;
    try {
      program = build(text);
    } catch (const Error& error) {
      INFO(error.message);
      CHECK(error.status == ExitStatus::BadInput);
      CHECK(!error.position.line_text.empty());
      continue;
    }
    check_round_trip(*program);
    ++built;
  }
  CHECK(built > 100);
}

}  // namespace
}  // namespace vyre
