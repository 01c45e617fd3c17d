#include "emit/llvm/gang_plan.h"

#include <algorithm>
#include <bit>

#include "ir/evaluate.h"
#include "ir/uniformity.h"

namespace vyre::llvm {
namespace {

constexpr bool is_word(Type type) { return type == Scalar::U32 || type == Scalar::I32; }

template <typename Function>
PerLane per_lane(const Function& of_lane) {
  PerLane values;
  for (std::uint32_t lane = 0; lane < kGangLanes; ++lane) values[lane] = of_lane(lane);
  return values;
}

// Finds the layout of each value, in one pass.
class LayoutFinder {
 public:
  LayoutFinder(const Kernel& kernel, const UniformityFacts& facts, GangPlan& plan)
      : kernel_(kernel), function_(kernel.function), facts_(facts), plan_(plan) {}

  void run() {
    for (const ValueId id : function_.body.ids()) {
      const Inst& inst = function_[id];
      ValuePlan value = kernel_.lanes() == 1 && inst.op != Op::Const ? uniform() : find(id);
      if (value.layout != Layout::Uniform && is_pure(inst.op) && !is_leaf(inst.op) &&
          inst.type.is_scalar() && facts_.value[id] <= Uniformity::Subgroup) {
        value = {.layout = Layout::Uniform, .is_narrowed = true};
      }
      if (value.layout == Layout::Varying) {
        value.from_memory = accesses_memory(inst.op) ||
                            any_operand(inst, [](const ValuePlan& v) { return v.from_memory; });
      }
      if (inst.op == Op::Set && plan_[operand(inst, 1)].from_memory) {
        plan_.values[operand(inst, 0)].from_memory = true;
      }
      plan_.values[id] = value;
    }
  }

 private:
  ValueId operand(const Inst& inst, std::size_t position) const {
    return function_.operands(inst)[position];
  }

  template <typename Predicate>
  bool any_operand(const Inst& inst, const Predicate& holds) const {
    const auto operands = function_.operands(inst);
    return std::any_of(operands.begin(), operands.end(),
                       [&](ValueId id) { return holds(plan_[id]); });
  }

  bool is_uniform(ValueId id) const { return plan_[id].layout == Layout::Uniform; }
  static ValuePlan uniform() { return {.layout = Layout::Uniform}; }
  static ValuePlan uniform_if(bool holds) { return holds ? uniform() : ValuePlan{}; }

  std::uint32_t keep(const PerLane& offsets) {
    if (offsets == PerLane{}) return 0;
    plan_.offset_pool.push_back(offsets);
    return static_cast<std::uint32_t>(plan_.offset_pool.size() - 1);
  }

  ValuePlan pattern(const PerLane& offsets, int zero_bits) {
    const std::uint32_t kept = keep(offsets);
    return {.layout = kept == 0 ? Layout::Uniform : Layout::Pattern,
            .zero_bits = static_cast<std::uint8_t>(std::clamp(zero_bits, 0, 32)),
            .offsets = kept};
  }

  ValuePlan constants(const PerLane& lanes, Type type) {
    const bool same = std::count(lanes.begin(), lanes.end(), lanes[0]) == kGangLanes;
    return {.layout = same            ? Layout::Uniform
                      : is_word(type) ? Layout::Pattern
                                      : Layout::Varying,
            .is_constant = true,
            .zero_bits = static_cast<std::uint8_t>(same ? std::countr_zero(lanes[0]) : 32),
            .offsets = keep(lanes)};
  }

  // What each lane adds to the base. A uniform constant is all base.
  PerLane offsets_from_base(ValueId id) const {
    return is_uniform(id) ? PerLane{} : plan_.offsets(id);
  }

  ValuePlan find(ValueId id) {
    const Inst& inst = function_[id];
    switch (inst.op) {
      case Op::Const: {
        if (!is_word(inst.type) && inst.type != Scalar::Bool) return uniform();
        const auto bits = static_cast<std::uint32_t>(inst.immediate);
        return constants(per_lane([&](std::uint32_t) { return bits; }), inst.type);
      }
      case Op::Dim:
      case Op::Ballot: return uniform();
      case Op::Builtin: return builtin(inst.builtin());
      case Op::Var: return uniform_if(facts_.value[id] <= Uniformity::Subgroup);
      case Op::Get:
      case Op::ShuffleXor: return uniform_if(is_uniform(operand(inst, 0)));
      case Op::Shuffle:
        return uniform_if(is_uniform(operand(inst, 0)) || is_uniform(operand(inst, 1)));
      case Op::For: {
        // Lanes count in step, so the counter keeps the offsets of its first value.
        const ValueId begin = operand(inst, 0);
        return plan_[begin].layout == Layout::Varying ? ValuePlan{}
                                                      : pattern(offsets_from_base(begin), 0);
      }
      case Op::Load:
      case Op::AtomicLoad:
        return uniform_if(is_uniform(operand(inst, 0)) &&
                          function_.memory(inst).space != Space::Local);
      default: return is_pure(inst.op) ? pure(inst) : ValuePlan{};
    }
  }

  ValuePlan builtin(Builtin id) {
    const std::uint32_t axis = axis_of(id);
    switch (family_of(id)) {
      case Builtin::GlobalIdX: {
        const ValuePlan local = local_id(local_id_rule(kernel_, axis), false);
        if (local.layout == Layout::Varying) return local;
        return pattern(plan_.offset_pool[local.offsets],
                       std::min<int>(local.zero_bits, std::countr_zero(kernel_.workgroup[axis])));
      }
      case Builtin::LocalIdX: return local_id(local_id_rule(kernel_, axis), true);
      case Builtin::LocalIndex: return local_id({}, true);
      case Builtin::LaneId: return local_id({.modulus = kGangLanes}, true);
      default: return uniform();
    }
  }

  // A pattern if every gang's ids are the first gang's, moved by the id of its first lane.
  ValuePlan local_id(const LocalIdRule& rule, bool may_be_constant) {
    const auto id_of = [&](std::uint32_t index) {
      return rule.modulus ? index / rule.divisor % *rule.modulus : index / rule.divisor;
    };
    const PerLane offsets = per_lane(id_of);
    std::uint32_t bases = 0;
    for (std::uint32_t index = 0; index < kernel_.lanes(); ++index) {
      const std::uint32_t base = id_of(index - index % kGangLanes);
      if (id_of(index) != base + offsets[index % kGangLanes]) return {};
      bases |= base;
    }
    return bases == 0 && may_be_constant ? constants(offsets, Scalar::U32)
                                         : pattern(offsets, std::countr_zero(bases));
  }

  ValuePlan pure(const Inst& inst) {
    const bool fits = is_word(inst.type) || inst.type == Scalar::Bool;
    if (fits && !any_operand(inst, [](const ValuePlan& v) { return !v.is_constant; })) {
      return constants(fold(inst), inst.type);
    }
    if (any_operand(inst, [](const ValuePlan& v) { return v.layout == Layout::Varying; }))
      return {};
    if (is_word(inst.type)) {
      if (const std::optional<ValuePlan> kept = keeps_pattern(inst)) return *kept;
    }
    return uniform_if(
        !any_operand(inst, [](const ValuePlan& v) { return v.layout != Layout::Uniform; }));
  }

  PerLane fold(const Inst& inst) const {
    std::vector<Literal> operands;
    return per_lane([&](std::uint32_t lane) {
      operands.clear();
      for (const ValueId id : function_.operands(inst)) {
        operands.push_back({function_[id].type.scalar, plan_.offsets(id)[lane]});
      }
      return static_cast<std::uint32_t>(evaluate(inst.op, inst.type.scalar, operands).bits);
    });
  }

  // The cases in which op(base + offset) is op(base) + op(offset).
  std::optional<ValuePlan> keeps_pattern(const Inst& inst) {
    ValueId a = operand(inst, 0);
    if (!is_word(function_[a].type)) return std::nullopt;
    if (inst.op == Op::Cast || inst.op == Op::RawBitcast) {
      return pattern(offsets_from_base(a), plan_[a].zero_bits);
    }
    if (info(inst.op).form != Form::Binary) return std::nullopt;
    ValueId b = operand(inst, 1);
    if (inst.op == Op::Add || inst.op == Op::Sub) {
      const PerLane x = offsets_from_base(a);
      const PerLane y = offsets_from_base(b);
      const bool adds = inst.op == Op::Add;
      return pattern(per_lane([&](std::uint32_t k) { return adds ? x[k] + y[k] : x[k] - y[k]; }),
                     std::min(plan_[a].zero_bits, plan_[b].zero_bits));
    }

    const auto is_number = [&](ValueId id) { return plan_[id].is_constant && is_uniform(id); };
    if ((inst.op == Op::Mul || inst.op == Op::And) && is_number(a)) std::swap(a, b);
    if (!is_number(b)) return std::nullopt;
    return with_number(inst, a, plan_.offsets(b)[0]);
  }

  std::optional<ValuePlan> with_number(const Inst& inst, ValueId a, std::uint32_t number) {
    const PerLane offsets = offsets_from_base(a);
    const int zeros = plan_[a].zero_bits;
    const auto scaled = [&](std::uint32_t factor) {
      return pattern(per_lane([&](std::uint32_t k) { return offsets[k] * factor; }),
                     zeros + std::countr_zero(factor));
    };
    if (inst.op == Op::Mul) return scaled(number);
    if (inst.op == Op::Shl) return scaled(1U << (number % 32));

    // The rest need the base and the offsets to have no bit in common.
    const std::uint64_t largest = *std::max_element(offsets.begin(), offsets.end());
    if (inst.type != Scalar::U32 || largest >> zeros != 0) return std::nullopt;
    const auto shifted = [&](int count) {
      return pattern(per_lane([&](std::uint32_t k) { return offsets[k] >> count; }), zeros - count);
    };
    const auto masked = [&](std::uint32_t bits) {
      return pattern(per_lane([&](std::uint32_t k) { return offsets[k] & bits; }),
                     std::uint64_t{bits} >> zeros == 0 ? 32 : zeros);
    };
    if (inst.op == Op::Shr) return shifted(static_cast<int>(number % 32));
    if (inst.op == Op::And) return masked(number);
    if (!std::has_single_bit(number)) return std::nullopt;
    if (inst.op == Op::Div) return shifted(std::countr_zero(number));
    if (inst.op == Op::Rem) return masked(number - 1);
    return std::nullopt;
  }

  const Kernel& kernel_;
  const Function& function_;
  const UniformityFacts& facts_;
  GangPlan& plan_;
};

// The ways out of a construct, other than through its end.
struct Exits {
  bool jumps = false;  // By Break or Continue.
  bool returns = false;

  void add(const Exits& more) {
    jumps = jumps || more.jumps;
    returns = returns || more.returns;
  }
  bool any() const { return jumps || returns; }
};

void find_masked_constructs(const Function& function, const UniformityFacts& facts,
                            GangPlan& plan) {
  struct Open {
    Exits taken;
    Exits taken_by_some;  // Of the lanes that entered.
  };
  std::vector<Open> open(1);
  const auto varies = [&](ValueId id) {
    return plan[id].layout != Layout::Uniform && facts.value[id] > Uniformity::Subgroup;
  };
  for (const ValueId id : function.body.ids()) {
    const Op op = function[id].op;
    if (opens_scope(op)) open.emplace_back();
    if (is_jump(op))
      open.back().taken.add({.jumps = op != Op::Return, .returns = op == Op::Return});
    if (op != Op::End) continue;

    Open inner = open.back();
    open.pop_back();
    const Inst& head = function[plan.partners[id]];
    const auto operands = function.operands(head);
    ValuePlan& construct = plan.values[plan.partners[id]];
    construct.is_masked = std::any_of(operands.begin(), operands.end(), varies) ||
                          (is_loop(head.op) && inner.taken_by_some.any());
    if (construct.is_masked) inner.taken_by_some = inner.taken;
    if (is_loop(head.op)) inner.taken.jumps = inner.taken_by_some.jumps = false;
    construct.leaks = inner.taken_by_some.any();
    open.back().taken.add(inner.taken);
    open.back().taken_by_some.add(inner.taken_by_some);
  }
}

void find_uses(const Kernel& kernel, GangPlan& plan) {
  const Function& function = kernel.function;
  Table<ValueId, std::uint32_t> barriers_before;
  std::uint32_t barriers = 0;
  for (const Inst& inst : function.body) {
    barriers_before.add(barriers);
    if (inst.op == Op::Barrier && gang_count(kernel) > 1) ++barriers;
  }

  std::vector<ValueId> loop_ends;
  Table<ValueId, std::size_t> loop_depth;
  for (const ValueId id : function.body.ids()) {
    const Inst& inst = function[id];
    if (is_loop(inst.op)) loop_ends.push_back(plan.partners[id]);
    loop_depth.add(loop_ends.size());
    for (const ValueId used : function.operands(inst)) {
      // A value from outside a loop is needed until the loop ends.
      const ValueId last = loop_depth[used] < loop_ends.size() ? loop_ends[loop_depth[used]] : id;
      ValuePlan& value = plan.values[used];
      value.is_used = true;
      if (barriers_before[last] > barriers_before[used] && !is_leaf(function[used].op)) {
        value.crosses_barrier = true;
      }
    }
    if (inst.op == Op::End) {
      const ValueId head = plan.partners[id];
      plan.values[head].has_barrier = barriers_before[id] > barriers_before[head];
    }
    if (!loop_ends.empty() && loop_ends.back() == id) loop_ends.pop_back();
  }
}

}  // namespace

LocalIdRule local_id_rule(const Kernel& kernel, std::uint32_t axis) {
  const std::uint32_t extent = kernel.workgroup[axis];
  if (extent == 1) return {.modulus = 1};
  LocalIdRule rule;
  for (std::uint32_t inner = 0; inner < axis; ++inner) rule.divisor *= kernel.workgroup[inner];
  if (rule.divisor * extent < kernel.lanes()) rule.modulus = extent;
  return rule;
}

GangPlan plan_gangs(const Kernel& kernel) {
  const UniformityFacts facts = analyse_uniformity(kernel);
  GangPlan plan;
  plan.values.resize(kernel.function.body.size());
  plan.partners = kernel.function.scope_partners();
  LayoutFinder(kernel, facts, plan).run();
  find_masked_constructs(kernel.function, facts, plan);
  find_uses(kernel, plan);
  return plan;
}

}  // namespace vyre::llvm
