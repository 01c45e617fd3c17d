#include "ir/uniformity.h"

#include <doctest/doctest.h>

#include "ir/builder.h"
#include "ir/program.h"

namespace vyre {
namespace {

using enum Uniformity;

struct Body : Builder {
  Array x = buffer("x", {Scalar::U32, {64}});
  Val lane = builtin(Builtin::GlobalIdX);
  Val group = builtin(Builtin::GroupIdX);
  Val n = dim(Dim::symbol("n"));

  void use(Val value) { emit(Op::Print, {value}, {}, text("{}")); }
};

// The control of the kernel's one Barrier, or the value of its one Print's operand.
Uniformity analyse(const std::function<void(Body&)>& write, Extent3 workgroup = {64, 1, 1}) {
  Body b;
  write(b);
  const Kernel kernel = {"k", workgroup, b.finish()};
  const UniformityFacts facts = analyse_uniformity(kernel);
  for (const ValueId id : kernel.function.body.ids()) {
    const Inst& inst = kernel.function[id];
    if (inst.op == Op::Barrier) return facts.control[id];
    if (inst.op == Op::Print) return facts.value[kernel.function.operands(inst)[0]];
  }
  internal_error("nothing to analyse");
}

// Runs `jump` for some lanes, in an inner loop, with a barrier at one of four places around it.
Uniformity around_jump(Op jump, int place) {
  return analyse([&](Body& b) {
    b.for_range(0, b.n, [&](Val) {
      if (place == 0) b.barrier();
      b.for_range(0, b.n, [&](Val) {
        if (place == 1) b.barrier();
        b.when(b.n > 1, [&] { b.leave_if(b.lane > 3, jump); });
        if (place == 2) b.barrier();
      });
      if (place == 3) b.barrier();
    });
  });
}

TEST_CASE("each jump makes control vary for as far as it reaches") {
  for (int place = 0; place < 4; ++place) {
    CAPTURE(place);
    CHECK(around_jump(Op::Continue, place) == (place == 2 ? Lane : Grid));
    CHECK(around_jump(Op::Break, place) == (place == 1 || place == 2 ? Lane : Grid));
    CHECK(around_jump(Op::Return, place) == Lane);
  }
}

TEST_CASE("a jump in one arm does not reach the other") {
  CHECK(analyse([](Body& b) {
          b.when(b.group > 1, [&] { b.leave_if(b.lane > 3, Op::Return); }, [&] { b.barrier(); });
        }) == Workgroup);
}

TEST_CASE("a variable varies with the choices made since its declaration") {
  CHECK(analyse([](Body& b) {
          const Variable v = b.variable(b.n);
          b.use(v.get());
          b.when(b.n > 0, [&] { v.set(1); });
          b.when(b.lane > 3, [&] { b.when(b.n > 0, [&] { v.set(1); }); });
        }) == Lane);
  CHECK(analyse([](Body& b) {
          b.when(b.lane > 3, [&] {
            const Variable v = b.variable(b.n);
            b.for_range(0, b.n, [&](Val k) { v.set(k); });
            b.use(v.get());
          });
        }) == Grid);
  for (const bool after_jump : {false, true}) {
    CHECK(analyse([&](Body& b) {
            const Variable v = b.variable(b.n);
            b.for_range(0, b.n, [&](Val k) {
              v.set(k);
              b.leave_if(b.lane > 3, Op::Continue);
              if (after_jump) v.set(0);
            });
            b.use(v.get());
          }) == (after_jump ? Lane : Grid));
  }
}

TEST_CASE("variation flows backwards through any number of rounds") {
  const auto write = [](Body& b) {
    std::vector<Variable> chain;
    chain.reserve(5000);
    for (int k = 0; k < 5000; ++k) chain.push_back(b.variable(b.n));
    b.loop([&] {
      for (std::size_t k = 1; k < chain.size(); ++k) chain[k - 1].set(chain[k].get());
      chain.back().set(b.group);
    });
    b.use(chain.front().get());
  };
  CHECK(analyse(write) == Workgroup);
}

TEST_CASE("a load is as uniform as its address and its memory") {
  const auto load = [](Space space) {
    return analyse([&](Body& b) { b.use(b.declare({"a", space, {Scalar::U32, {4}}})[b.n]); });
  };
  CHECK(load(Space::Buffer) == Grid);
  CHECK(load(Space::Shared) == Workgroup);
  CHECK(load(Space::Local) == Lane);
  CHECK(analyse([](Body& b) { b.use(b.x[b.group]); }) == Workgroup);
  CHECK(analyse([](Body& b) { b.use(b.x.atomic(Op::AtomicAdd, {0}, 1)); }) == Lane);
}

TEST_CASE("subgroup ops make lanes agree") {
  CHECK(analyse([](Body& b) { b.use(shuffle(b.lane, 0)); }) == Subgroup);
  CHECK(analyse([](Body& b) { b.use(shuffle_xor(b.lane, 1)); }) == Lane);
  CHECK(analyse([](Body& b) { b.use(apply(Op::Ballot, {b.lane > 3})); }) == Subgroup);
  CHECK(analyse([](Body& b) { b.use(subgroup_fold(Op::Add, b.lane)); }) == Subgroup);
  CHECK(analyse([](Body& b) { b.use(subgroup_fold(Op::Add, b.lane, 16)); }) == Lane);
  CHECK(analyse([](Body& b) { b.use(subgroup_fold(Op::Sub, b.lane)); }) == Lane);
}

// How far the quotients of a global id really agree, over the first few workgroups.
Uniformity measured(Extent3 workgroup, std::uint32_t axis, std::uint32_t divisor) {
  const std::uint32_t stride = axis == 0 ? 1 : workgroup[0];
  Uniformity worst = Workgroup;
  for (std::uint32_t group = 0; group < 8; ++group) {
    const auto quotient = [&](std::uint32_t lane) {
      return (group * workgroup[axis] + lane / stride % workgroup[axis]) / divisor;
    };
    for (std::uint32_t lane = 1; lane < workgroup[0] * workgroup[1]; ++lane) {
      if (quotient(lane) == quotient(lane - 1)) continue;
      worst = std::max(worst, lane % kSubgroupSize == 0 ? Subgroup : Lane);
    }
  }
  return worst;
}

TEST_CASE("what is claimed of an id's quotient is true") {
  for (const Extent3 workgroup :
       {Extent3{64, 1, 1}, {32, 4, 1}, {48, 2, 1}, {8, 12, 1}, {16, 3, 1}}) {
    for (const std::uint32_t axis : {0U, 1U}) {
      for (const std::uint32_t divisor : {1U, 2U, 4U, 16U, 32U, 48U, 64U, 96U}) {
        const auto write = [&](Body& b) {
          b.use(b.builtin(along(Builtin::GlobalIdX, axis)) / divisor);
        };
        CHECK(analyse(write, workgroup) >= measured(workgroup, axis, divisor));
      }
    }
  }
  CHECK(analyse([](Body& b) { b.use(b.lane >> 5); }) == Subgroup);
  CHECK(analyse([](Body& b) { b.use(b.builtin(Builtin::GlobalIdY)); }, {32, 4, 1}) == Subgroup);
}

TEST_CASE("variation along a row stops at a reduction and fills a scope") {
  Builder b;
  const Val along_row = b.index(1);
  const Val sum = apply(Op::AxisSum, {along_row});
  const Val per_row = sum + b.index(0);
  const Variable v = b.variable(per_row);
  Val inside;
  b.when(along_row > 2, [&] { v.set(inside = per_row * 2); });
  const Val after = v.get();
  const Table<ValueId, bool> varies = varies_along_row(b.function(), 1);
  CHECK_FALSE(varies[sum.id()]);
  CHECK_FALSE(varies[per_row.id()]);
  CHECK(varies[inside.id()]);
  CHECK(varies[after.id()]);
}

}  // namespace
}  // namespace vyre
