#include "lower/shader/emulate_subgroups.h"

#include <doctest/doctest.h>

#include <random>

#include "interp/interpreter.h"
#include "ir/builder.h"
#include "ir/uniformity.h"
#include "ops/library.h"

namespace vyre {
namespace {

constexpr std::uint32_t kLanes = 128;

// Nests branches, loops and jumps at random, with subgroup ops wherever they might be allowed.
class RandomKernel {
 public:
  explicit RandomKernel(std::uint32_t seed) : random_(seed) {}

  Kernel build() {
    block(0, false);
    record();
    return {"k", {kLanes, 1, 1}, b_.finish()};
  }

 private:
  void record() {
    const Val lane = b_.builtin(Builtin::LocalIndex);
    out_.store({lane}, out_[lane] * 5 + state_.get());
  }

  // A small number that mostly differs between subgroups, and sometimes between lanes or not at
  // all.
  Val small() {
    const std::array<Val, 4> sources = {b_.builtin(Builtin::SubgroupId),
                                        apply(Op::Ballot, {state_.get() < 1U << 31}),
                                        b_.builtin(Builtin::GroupIdX), state_.get()};
    const Val source = sources[random_() % 7 % sources.size()];
    return ((source + random_() % 16) * 0x9e3779b1U) >> 30;
  }

  void statement(int depth, bool in_loop) {
    const auto inner = [=, this] { block(depth + 1, in_loop); };
    switch (random_() % (depth < 3 ? 10 : 6)) {
      case 0: return state_.set(state_.get() * 3 + shuffle(state_.get(), state_.get() >> 27));
      case 1: return state_.set(state_.get() * 7 + shuffle_xor(state_.get(), random_() % 32));
      case 2: return record();
      case 3: return state_.set(state_.get() * 11 + 1);
      case 4: return b_.leave_if(small() == 0, in_loop ? Op::Continue : Op::Return);
      case 5:
        return b_.leave_if(small() == 0, in_loop && random_() % 4 > 0 ? Op::Break : Op::Return);
      case 6: return b_.when(small() < 2, inner);
      case 7: return b_.when(small() < 2, inner, inner);
      case 8:
        return b_.for_range(0, small(), [&](Val round) {
          state_.set(state_.get() + round);
          block(depth + 1, true);
        });
      default: {
        const Variable left = b_.variable(small());
        b_.loop([&] {
          b_.leave_if(left.get() == 0, Op::Break);
          left.set(left.get() - 1);
          block(depth + 1, true);
        });
      }
    }
  }

  void block(int depth, bool in_loop) {
    for (auto count = 1 + random_() % 3 + (depth == 0 ? 1 : 0); count > 0; --count) {
      statement(depth, in_loop);
    }
  }

  std::mt19937 random_;
  Builder b_;
  Array out_ = b_.buffer("out", {Scalar::U32, {kLanes}});
  Variable state_ = b_.variable(b_.builtin(Builtin::LocalIndex) * 0x85ebca6bU);
};

bool is_valid(const Kernel& kernel) {
  const UniformityFacts facts = analyse_uniformity(kernel);
  for (const ValueId id : kernel.function.body.ids()) {
    const bool is_subgroup_op = info(kernel.function[id].op).effect == Effect::Subgroup;
    if (is_subgroup_op && facts.control[id] == Uniformity::Lane) return false;
  }
  return true;
}

Bytes run(const Kernel& kernel) {
  Program program;
  const BufferId out = program.buffers.add({"result", Role::Out, {Scalar::U32, {kLanes}}});
  program.steps.push_back({Launch{program.kernels.add(kernel), {out}}});
  return interpret(program, standard_ops(), {}, {}, {.check = true}).run.outputs[0].tensor.data;
}

}  // namespace

TEST_CASE("emulated subgroups keep the result, and the whole workgroup reaches each barrier") {
  int tested = 0;
  for (std::uint32_t seed = 0; tested < 400; ++seed) {
    const Kernel kernel = RandomKernel(seed).build();
    if (!is_valid(kernel)) continue;
    CAPTURE(seed);
    const std::uint32_t native_lanes = tested++ % 2 == 0 ? 1 : 8;
    Kernel emulated = kernel;
    emulated.function = shader::emulate_subgroups(kernel, native_lanes);
    REQUIRE((run(emulated) == run(kernel)));

    const Function& function = emulated.function;
    const UniformityFacts facts = analyse_uniformity(emulated);
    for (const ValueId id : function.body.ids()) {
      const Inst& inst = function[id];
      if (inst.op == Op::Barrier) REQUIRE(facts.control[id] <= Uniformity::Workgroup);
      if (info(inst.op).effect != Effect::Subgroup) continue;
      REQUIRE(inst.op == Op::ShuffleXor);
      REQUIRE(function.literal(function.operands(inst)[1])->bits < native_lanes);
    }
  }
}

}  // namespace vyre
