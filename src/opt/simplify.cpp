#include "opt/simplify.h"

#include <algorithm>
#include <bit>
#include <unordered_map>

#include "ir/rewriter.h"
#include "lower/dead_code.h"
#include "opt/algebra.h"

namespace vyre {
namespace {

// What the ids and indices of a function can be.
struct Bounds {
  Extent3 workgroup = {1, 1, 1};
  std::optional<Extent3> max_grid;
  Shape domain;
  bool is_group = false;
};

Range builtin_range(Builtin id, const Bounds& bounds) {
  const Extent3& workgroup = bounds.workgroup;
  const std::uint32_t axis = axis_of(id);
  const std::uint32_t lanes = workgroup[0] * workgroup[1] * workgroup[2];
  const std::uint64_t all_ids = std::uint64_t{1} << 32;
  const std::uint64_t groups = std::min<std::uint64_t>(
      bounds.max_grid ? (*bounds.max_grid)[axis] : all_ids, all_ids / workgroup[axis]);
  switch (family_of(id)) {
    case Builtin::GlobalIdX: return Range::below(groups * workgroup[axis]);
    case Builtin::LocalIdX: return Range::below(workgroup[axis]);
    case Builtin::GroupIdX: return Range::below(groups);
    case Builtin::LocalIndex: return Range::below(lanes);
    case Builtin::LaneId: return Range::below(kSubgroupSize);
    case Builtin::SubgroupId: return Range::below((lanes + kSubgroupSize - 1) / kSubgroupSize);
    default: return Range::any(Scalar::U32);
  }
}

class Simplifier {
 public:
  Simplifier(const Function& source, Bounds bounds)
      : source_(source),
        bounds_(std::move(bounds)),
        partners_(source.scope_partners()),
        usage_(source.usage()),
        b_(source),
        rewriter_(source, b_),
        known_(b_),
        algebra_(b_, known_) {
    for (const ValueId id : source.body.ids()) {
      const Inst& inst = source[id];
      if (inst.op == Op::Set) variables_[source.operands(inst)[0]].sets.push_back(id);
    }
  }

  Function run() {
    walk(ValueId{}, static_cast<ValueId>(source_.body.size()));
    return remove_dead_code(b_.finish());
  }

 private:
  struct VariableState {
    std::vector<ValueId> sets;  // In the source, in order.
    Val value;                  // Known from `since` on, while `scope` is open.
    ValueId since{};
    KnownValues::ScopeId scope = 0;
  };

  static ValueId next(ValueId id) { return static_cast<ValueId>(index_of(id) + 1); }

  // Copies a stretch of one scope. False if it always jumps away, so that nothing may follow.
  bool walk(ValueId begin, ValueId end) {
    for (ValueId id = begin; id < end; id = next(id)) {
      const Inst& inst = source_[id];
      b_.origin = inst.origin;
      if (inst.op == Op::If) {
        if (!walk_if(id)) return false;
        while (source_[id].op != Op::End) id = partners_[id];
      } else if (is_loop(inst.op)) {
        walk_loop(id);
        id = partners_[id];
      } else {
        rewriter_.replace(id, copy(id));
        if (is_jump(inst.op)) return false;
      }
    }
    return true;
  }

  bool walk_if(ValueId id) {
    const Val condition = operands_of(source_[id])[0];
    const ValueId middle = partners_[id];
    const bool has_else = source_[middle].op == Op::Else;
    const auto walk_arm = [&](bool arm) {
      if (arm) return walk(next(id), middle);
      return !has_else || walk(next(middle), partners_[middle]);
    };
    if (const auto known = condition.literal()) return walk_arm(known->bits != 0);

    const auto walk_assuming = [&](bool arm) {
      known_.enter_scope();
      known_.assume(condition, arm);
      const bool continues = walk_arm(arm);
      known_.leave_scope();
      return continues;
    };
    b_.emit(Op::If, {condition});
    const bool then_continues = walk_assuming(true);
    if (has_else) b_.emit(Op::Else);
    const bool else_continues = !has_else || walk_assuming(false);
    b_.emit(Op::End);
    if (then_continues != else_continues) known_.assume(condition, then_continues);
    return true;
  }

  void walk_loop(ValueId id) {
    const Inst& inst = source_[id];
    const Vals limits = operands_of(inst);
    std::optional<Range> counter;
    if (inst.op == Op::For) {
      const Range begin = known_.range(limits[0]);
      const Range end = known_.range(limits[1]);
      if (begin.is_nonnegative(inst.type.scalar) && end.is_nonnegative(inst.type.scalar)) {
        if (begin.low >= end.high) return;
        counter = Range{begin.low, end.high - 1};
      }
    }
    const Val loop = rewriter_.emit_like(inst, limits);
    rewriter_.replace(id, loop);
    if (counter) known_.set_range(loop, *counter);
    loops_.push_back(id);
    known_.enter_scope();
    walk(next(id), partners_[id]);
    known_.leave_scope();
    loops_.pop_back();
    b_.emit(Op::End);
  }

  Vals operands_of(const Inst& inst) {
    operands_.clear();
    for (const Val& operand : rewriter_.operands(inst)) {
      operands_.push_back(algebra_.resolve(operand));
    }
    return operands_;
  }

  Val copy(ValueId id) {
    const Inst& inst = source_[id];
    if (is_leaf(inst.op)) return copy_leaf(inst);
    if (inst.op == Op::Get) return get(id);
    const Vals operands = operands_of(inst);
    if (is_pure(inst.op)) return algebra_.make(inst.op, inst.type, inst.immediate, operands);
    if (accesses_memory(inst.op)) return copy_access(inst, operands);
    if (inst.op == Op::Assert && operands[0].literal() == Literal{Scalar::Bool, 1}) return {};
    if (inst.op == Op::Var || inst.op == Op::Set) {
      record(inst.op == Op::Var ? id : source_.operands(inst)[0], operands.back(), id);
    }
    if (info(inst.op).effect == Effect::Reduction) return shared(inst, operands);
    return rewriter_.emit_like(inst, operands);
  }

  Val copy_leaf(const Inst& inst) {
    const Val leaf = rewriter_.emit_like(inst, {});
    if (inst.op == Op::Builtin) known_.set_range(leaf, builtin_range(inst.builtin(), bounds_));
    if (inst.op == Op::Index) {
      // On an empty axis nothing that depends on the index runs, but it must go on depending.
      const std::int64_t extent = bounds_.domain[inst.immediate].constant().value_or(0);
      if (extent > 0) known_.set_range(leaf, Range::below(static_cast<std::uint64_t>(extent)));
    }
    return leaf;
  }

  // Emits the instruction unless an equal one is visible.
  Val shared(const Inst& inst, Vals operands) {
    if (const auto earlier = known_.find(inst.op, inst.type, inst.immediate, operands)) {
      return {b_, *earlier};
    }
    const Val value = rewriter_.emit_like(inst, operands);
    known_.remember(value);
    return value;
  }

  void record(ValueId variable, Val value, ValueId at) {
    VariableState& state = variables_[variable];
    state.value = value;
    state.since = at;
    state.scope = known_.scope();
  }

  Val get(ValueId id) {
    const ValueId variable = source_.operands(source_[id])[0];
    const VariableState& state = variables_[variable];
    // A loop entered since then may have changed the variable on an earlier round.
    const auto loop = std::upper_bound(loops_.begin(), loops_.end(), state.since);
    const auto is_set_in = [&](ValueId start) {
      const auto set = std::upper_bound(state.sets.begin(), state.sets.end(), start);
      return set != state.sets.end() && *set < partners_[start];
    };
    if (known_.is_open(state.scope) && (loop == loops_.end() || !is_set_in(*loop))) {
      return state.value;
    }
    const Val value = rewriter_.copy(id);
    record(variable, value, id);
    return value;
  }

  Val copy_access(Inst inst, Vals operands) {
    Access access = inst.access();
    const Shape& shape = source_.memory(inst).type.shape;
    const Vals indices = operands.first(source_.indices(inst).size());
    const std::uint32_t width = source_.accessed_type(inst).width;
    if (!access.in_bounds || (width > 1 && !access.aligned)) {
      const Shape extents = access.flat ? Shape{element_count(shape)} : shape;
      access.in_bounds = access.in_bounds || is_in_bounds(indices, extents, width);
      access.aligned = access.aligned || (width > 1 && is_aligned(indices, extents, width));
      inst.immediate = access.immediate();
    }
    // Each access that can fail reports its own place.
    const bool is_repeatable = inst.op == Op::Load && access.in_bounds;
    // A group loads from a buffer only before it stores to it.
    const bool is_unchanged = !usage_[access.memory].written ||
                              (bounds_.is_group && source_.memory(inst).space == Space::Buffer);
    return is_repeatable && is_unchanged ? shared(inst, operands)
                                         : rewriter_.emit_like(inst, operands);
  }

  bool is_in_bounds(Vals indices, const Shape& extents, std::uint32_t width) {
    for (std::size_t axis = 0; axis < indices.size(); ++axis) {
      const Inst& index = indices[axis].inst();
      if (index.op == Op::Index && bounds_.domain[index.immediate] == extents[axis]) continue;
      if (!algebra_.is_less(indices[axis], b_.dim(extents[axis]))) return false;
    }
    if (width == 1) return true;
    return !indices.empty() &&
           (std::cmp_less_equal(known_.range(indices.back()).high + width,
                                extents.back().constant().value_or(0)) ||
            (extents.back().is_multiple_of(width) && is_multiple(indices.back(), width)));
  }

  bool is_aligned(Vals indices, const Shape& extents, std::uint32_t width) const {
    return !indices.empty() && is_multiple(indices.back(), width) &&
           (indices.size() == 1 || extents.back().is_multiple_of(width));
  }

  bool is_multiple(Val value, std::uint32_t width) const {
    return std::has_single_bit(width) &&
           std::cmp_greater_equal(known_.range(value).zero_bits, std::countr_zero(width));
  }

  const Function& source_;
  Bounds bounds_;
  Table<ValueId, ValueId> partners_;
  Table<MemoryId, Usage> usage_;
  Builder b_;
  Rewriter rewriter_;
  KnownValues known_;
  Algebra algebra_;
  std::unordered_map<ValueId, VariableState> variables_;
  std::vector<ValueId> loops_;  // The open ones, outermost first.
  std::vector<Val> operands_;
};

}  // namespace

void simplify(Kernel& kernel, const std::optional<Extent3>& max_grid) {
  kernel.function = Simplifier(kernel.function, {kernel.workgroup, max_grid}).run();
}

void simplify(Group& group) {
  group.body = Simplifier(group.body, {.domain = group.domain, .is_group = true}).run();
}

}  // namespace vyre
