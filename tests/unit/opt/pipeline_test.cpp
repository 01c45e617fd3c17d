#include "opt/pipeline.h"

#include <doctest/doctest.h>

#include <algorithm>

#include "frontend/frontend.h"
#include "lower/group_plan.h"
#include "ops/library.h"

namespace vyre {
namespace {

Program optimized(std::string_view text) {
  Program program = build_program({"test.vyre", text}, standard_ops()).program;
  optimize(program, standard_ops());
  return program;
}

Program compiled(std::string_view text) {
  Program program = build_program({"test.vyre", text}, standard_ops()).program;
  compile(program, standard_ops(), device_profile("h100"), {});
  return program;
}

std::ptrdiff_t count(const Function& function, Op op) {
  return std::count_if(function.body.begin(), function.body.end(),
                       [&](const Inst& inst) { return inst.op == op; });
}

const Function& only_group(const Program& program) {
  REQUIRE(program.steps.size() == 1);
  return std::get<Group>(program.steps[0].action).body;
}

bool needs_fill(const Program& program, std::string_view name) {
  return program.buffers[*program.find_buffer(name)].needs_fill;
}

TEST_CASE("a chain with reductions becomes one group that reads and writes each buffer once") {
  const Program program = optimized(R"(
    in x: f32[rows, cols]
    in w: f16[cols]
    out y: f32[rows, cols]
    let scaled = x * 2.0
    let weights = f32(w) + 1.0
    let p = softmax(scaled * weights)
    y = p - mean(p, keepdims=true))");
  const Function& body = only_group(program);
  CHECK(count(body, Op::Load) == 2);
  CHECK(count(body, Op::Store) == 1);
  CHECK(count(body, Op::Fma) == 0);
  CHECK(program.buffers.size() == 3);
}

TEST_CASE("reductions along different axes stay apart") {
  CHECK(optimized("in x: f32[n, n]\nout y: f32[n]\ny = sum(x) + sum(x, axis=0)").steps.size() == 2);
  CHECK(optimized("in x: f32[n, n]\nout y: f32[n, n]\ny = x - sum(x)").steps.size() == 2);
}

TEST_CASE("independent reductions share a stage") {
  const Program program = optimized(R"(
    in x: f32[rows, cols]
    out s: f32[rows]
    out y: f32[rows, cols]
    out m: f32[rows]
    s = mean(x)
    y = softmax(x)
    m = reduce_min(x * x))");
  REQUIRE(program.steps.size() == 1);
  const GroupPlan plan(std::get<Group>(program.steps[0].action));
  REQUIRE(plan.stages().size() == 2);
  CHECK(plan.stages()[0].size() == 3);
}

TEST_CASE("updates in place load and store each element once") {
  const Program program = optimized("inout u: f32[rows, cols]\nu = softmax(u)\nu = u + 1.0");
  CHECK(count(only_group(program), Op::Load) == 1);
  CHECK(count(only_group(program), Op::Store) == 1);
}

TEST_CASE("the stages of a long row do not ask about its length again") {
  const auto depth_for = [](int stages) {
    std::string text = "inout u: f32[rows, cols]\n";
    for (int k = 0; k < stages; ++k) text += "u = u - sum(u, keepdims=true)\n";
    Program program = compiled(text);
    const std::function<int(const Steps&)> depth = [&](const Steps& steps) {
      int deepest = 0;
      for (const Step& step : steps) {
        const auto* branch = std::get_if<Branch>(&step.action);
        if (branch == nullptr) continue;
        deepest = std::max({deepest, 1 + depth(branch->if_less), 1 + depth(branch->otherwise)});
      }
      return deepest;
    };
    return depth(program.steps);
  };
  CHECK(depth_for(6) == depth_for(1));
}

TEST_CASE("repeated and unused work is removed") {
  const Program program = optimized(R"(
    in x: f32[n]
    out y: f32[n]
    let unused = sum(log(x))
    y = exp(x) * exp(x) * 1.0 + 0.0)");
  const Function& body = only_group(program);
  CHECK(count(body, Op::Exp) == 1);
  CHECK(count(body, Op::Log) == 0);
  CHECK(count(body, Op::Mul) == 1);
  CHECK(count(body, Op::Add) == 1);  // -0 + 0 is +0.
}

TEST_CASE("only the accesses that may be out of bounds are checked") {
  const Program program = compiled(R"(
    in x: u32[n]
    in table: u32[m]
    out bins: u32[256]
    kernel k workgroup(256) {
      let v = x[global_id.x]
      atomic_add(bins[v >> 24], 1)
      for j in 0..m { atomic_add(bins[local_id.x], table[j]) }
      let unused = table[v]
    }
    launch k over n)");
  REQUIRE(program.faults.size() == 1);
  CHECK(program.faults[0].subject == "table");
  CHECK(program.faults[0].origin.line == 9);
}

TEST_CASE("a buffer is zeroed only if some of it may be seen unwritten") {
  const Program program = compiled(R"(
    in x: f32[n]
    out mapped: f32[n]
    out launched: f32[n]
    out partly: f32[n]
    out summed: f32[n]
    out looped: f32[n]
    kernel k {
      let i = global_id.x
      launched[i] = x[i]
      if x[i] > 0.0 { partly[i] = 1.0 }
    }
    mapped = x * 2.0
    launch k over n
    summed = summed + x
    repeat n / 2 { looped = x })");
  CHECK_FALSE(needs_fill(program, "mapped"));
  CHECK_FALSE(needs_fill(program, "launched"));
  CHECK(needs_fill(program, "partly"));
  CHECK(needs_fill(program, "summed"));
  CHECK(needs_fill(program, "looped"));
}

TEST_CASE("softmax of known rows is one launch with 16-byte accesses and no branch") {
  const Program program = compiled("in x: f32[4096, 1024]\nout y: f32[4096, 1024]\ny = softmax(x)");
  REQUIRE(program.steps.size() == 1);
  const Function& kernel = program.kernels[KernelId{}].function;
  CHECK(count(kernel, Op::If) == 0);
  for (const Inst& inst : kernel.body) {
    if (!accesses_memory(inst.op) || kernel.memory(inst).space != Space::Buffer) continue;
    CHECK(kernel.accessed_type(inst) == Type(Scalar::F32, 4));
  }
}

TEST_CASE("a grid barrier stays only where all workgroups are sure to run at once") {
  const auto launches_for = [](const std::string& grid) {
    const std::string text = R"(
      out y: u32[n]
      kernel k workgroup(32) {
        y[global_id.x] = 1
        grid_barrier()
        atomic_add(y[0], 1)
      }
      launch k grid)" + grid;
    Program program = build_program({"test.vyre", text}, standard_ops()).program;
    compile(program, standard_ops(), device_profile("h100"), {.resident_workgroups = 12});
    return program.steps.size();
  };
  CHECK(launches_for("(4, 3)") == 1);
  CHECK(launches_for("(13)") == 2);
  CHECK(launches_for("(n / 32)") == 2);
}

}  // namespace
}  // namespace vyre
