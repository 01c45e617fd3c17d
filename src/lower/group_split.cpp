#include "lower/group_split.h"

#include <algorithm>

#include "ir/reduction.h"
#include "ir/rewriter.h"
#include "lower/dead_code.h"

namespace vyre {
namespace {

// A new group, made from parts of a model group and from temporaries.
class Derived {
 public:
  Derived(const GroupPlan& plan, Shape domain)
      : plan_(plan),
        group_{std::move(domain), plan.group().reduced_axis, {}, plan.group().buffers},
        builder_(plan.body()),
        copy_(plan.body(), builder_) {}

  Builder& builder() { return builder_; }
  Rewriter& copy() { return copy_; }

  // Copies the instructions before `end`, other than those for which `handled` is true.
  void copy_until(std::size_t end, const std::function<bool(ValueId, const Inst&)>& handled) {
    for (const ValueId id : IdRange<ValueId>(end)) {
      builder_.origin = plan_.body()[id].origin;
      if (!handled(id, plan_.body()[id])) copy_.copy(id);
    }
  }

  bool is_buffer_store(const Inst& inst) const {
    return inst.op == Op::Store && plan_.body().memory(inst).space == Space::Buffer;
  }

  Array bind(BufferId buffer, const TensorType& type) {
    group_.buffers.push_back(buffer);
    return builder_.buffer(fmt::format("partial_{}", group_.buffers.size()), type).in_bounds();
  }

  // The current point in a temporary of this shape.
  std::vector<Val> point_in(const Shape& shape) {
    std::vector<Val> indices;
    indices.reserve(shape.size());
    for (std::uint32_t axis = 0; axis < shape.size(); ++axis) {
      indices.push_back(shape[axis] == 1 ? builder_.u32(0) : builder_.index(axis));
    }
    return indices;
  }

  Group finish(bool keep_reduced_axis = true) {
    if (!keep_reduced_axis) group_.reduced_axis.reset();
    group_.body = remove_dead_code(builder_.finish());
    return std::move(group_);
  }

 private:
  const GroupPlan& plan_;
  Group group_;
  Builder builder_;
  Rewriter copy_;
};

// One temporary for each reduction of the first stage, shaped like the domain but for the reduced
// axis.
class StageTemps {
 public:
  StageTemps(Scheduler& scheduler, const GroupPlan& plan, std::string_view hint, const Dim& extent)
      : plan_(plan), shape_(plan.group().domain) {
    shape_[*plan.group().reduced_axis] = extent;
    for (const ValueId reduction : stage()) {
      buffers_.push_back(scheduler.temp(hint, type_of(reduction)));
    }
  }

  const Shape& shape() const { return shape_; }
  const std::vector<ValueId>& stage() const { return plan_.stages().front(); }
  bool has(ValueId id) const { return std::count(stage().begin(), stage().end(), id) != 0; }

  Array bind(Derived& group, ValueId reduction) const {
    const auto position = std::find(stage().begin(), stage().end(), reduction) - stage().begin();
    return group.bind(buffers_[position], type_of(reduction));
  }
  Val load(Derived& group, ValueId reduction) const {
    return bind(group, reduction).load(group.point_in(shape_));
  }
  void store(Derived& group, ValueId reduction, Val value) const {
    bind(group, reduction).store(group.point_in(shape_), value);
  }

 private:
  TensorType type_of(ValueId reduction) const {
    return {plan_.body()[reduction].type.scalar, shape_};
  }

  const GroupPlan& plan_;
  Shape shape_;
  std::vector<BufferId> buffers_;
};

// The group's own stores, once the first stage's `operands` have been stored, when no more is
// needed from the points of a row.
Group finish_rows(const GroupPlan& plan, const StageTemps& operands) {
  Derived rows(plan, operands.shape());
  rows.copy_until(plan.body().body.size(), [&](ValueId id, const Inst& inst) {
    if (!operands.has(id)) return plan.varies(id);
    rows.copy().replace(id, apply(inst.op, {operands.load(rows, id)}));
    return true;
  });
  return rows.finish();
}

// Reduces the first stage's stored `operands`, and schedules the rest of the group on the results.
Steps continue_after_stage(Scheduler& scheduler, const GroupPlan& plan, const StageTemps& operands,
                           std::uint64_t longest_operands, std::uint64_t longest_row) {
  if (plan.stages().size() == 1 && !plan.needs_last_pass() && !plan.updates_row_in_place() &&
      plan.is_unrollable()) {
    return scheduler.schedule(finish_rows(plan, operands), longest_operands);
  }
  const StageTemps results(scheduler, plan, "reduced", 1);
  Derived reduce(plan, operands.shape());
  for (const ValueId id : operands.stage()) {
    reduce.builder().origin = plan.body()[id].origin;
    results.store(reduce, id, apply(plan.body()[id].op, {operands.load(reduce, id)}));
  }
  Steps steps = scheduler.schedule(reduce.finish(), longest_operands);

  Derived rest(plan, plan.group().domain);
  rest.copy_until(plan.body().body.size(), [&](ValueId id, const Inst&) {
    if (results.has(id)) rest.copy().replace(id, results.load(rest, id));
    return results.has(id);
  });
  append(steps, scheduler.schedule(rest.finish(), longest_row));
  return steps;
}

}  // namespace

Steps split_into_maps(Scheduler& scheduler, const GroupPlan& plan) {
  // The points go first, as they may read what the rows overwrite.
  Steps steps;
  for (const bool points : {true, false}) {
    Shape domain = plan.group().domain;
    if (!points) domain[*plan.group().reduced_axis] = 1;
    Derived map(plan, std::move(domain));
    map.copy_until(plan.body().body.size(), [&](ValueId id, const Inst& inst) {
      return points ? map.is_buffer_store(inst) && !plan.varies(id) : plan.varies(id);
    });
    const Group group = map.finish(false);
    if (!group.body.body.empty()) append(steps, scheduler.schedule(group));
  }
  return steps;
}

Steps split_off_operands(Scheduler& scheduler, const GroupPlan& plan) {
  const Group& group = plan.group();
  const StageTemps operands(scheduler, plan, "operand", group.domain[*group.reduced_axis]);
  Derived map(plan, group.domain);
  map.copy_until(index_of(operands.stage().back()) + 1, [&](ValueId id, const Inst& inst) {
    if (operands.has(id)) operands.store(map, id, map.copy().operands(inst)[0]);
    return operands.has(id) || map.is_buffer_store(inst);
  });
  Steps steps = scheduler.schedule(map.finish(false));
  append(steps, continue_after_stage(scheduler, plan, operands, Scheduler::kAnyLength,
                                     Scheduler::kAnyLength));
  return steps;
}

Steps split_into_blocks(Scheduler& scheduler, const GroupPlan& plan, std::uint64_t longest_row,
                        const BlockSchedule& reduce_blocks) {
  const Group& group = plan.group();
  const StageTemps blocks(scheduler, plan, "blocks",
                          ceil_div(group.domain[*group.reduced_axis], kReductionBlock));
  Derived first(plan, group.domain);
  first.copy_until(index_of(blocks.stage().back()) + 1,
                   [&](ValueId, const Inst& inst) { return first.is_buffer_store(inst); });
  // These stores only keep the reductions alive; the schedule makes one for each block instead.
  std::vector<MemoryId> results;
  for (const ValueId id : blocks.stage()) {
    const Array result = blocks.bind(first, id);
    result.flat().store({0}, first.copy()[id]);
    results.push_back(result.id());
  }
  const Group first_stage = first.finish();
  Steps steps = reduce_blocks(GroupPlan(first_stage), results);
  append(steps,
         continue_after_stage(scheduler, plan, blocks,
                              (longest_row + kReductionBlock - 1) / kReductionBlock, longest_row));
  return steps;
}

}  // namespace vyre
