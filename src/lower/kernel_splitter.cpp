// A boundary is a grid barrier, or a bracket of a construct that has one inside. A stretch is the
// code between two boundaries. A value that is used outside its stretch gets a variable at the top
// of the piece, and that is what is saved and restored.
#include "lower/kernel_splitter.h"

#include <algorithm>

#include "ir/rewriter.h"
#include "ir/uniformity.h"

namespace vyre {
namespace {

// An expression of ids and constants with up to so many instructions is computed again, which is
// cheaper than a load and keeps what is known about its range.
constexpr std::uint32_t kMaxRecomputed = 16;

// With more barriers than this, one resumable kernel is much quicker to compile than many pieces.
constexpr std::uint32_t kMaxCuts = 64;

// Something that outlives a stretch.
struct Carried {
  std::uint32_t first_write = ~0U;  // Stretches.
  std::uint32_t last_use = 0;
  BufferId buffer{};
  // Of a value: its first row in the buffer, and the lanes that share a column. Keeping one copy
  // of a uniform value is smaller, and keeps it provably uniform.
  std::uint32_t row = 0;
  Uniformity holder = Uniformity::Lane;
};

// What crosses boundaries, and the buffers that carry it.
class Plan {
 public:
  Plan(const Kernel& kernel, bool one_piece)
      : kernel(kernel),
        source(kernel.function),
        partners(source.scope_partners()),
        is_boundary(source.body.size()),
        resumable(one_piece),
        recompute_cost_(source.body.size()) {
    find_boundaries();
    find_crossings();
  }

  bool is_recomputed(ValueId id) const { return recompute_cost_[id] <= kMaxRecomputed; }
  std::uint32_t barrier_count() const { return barriers_up_to.back(); }

  void add_buffers(Program& program, FreshNames& names, const Dim& workgroups) {
    const auto add = [&](std::string_view what, TensorType type, bool needs_fill = false) {
      return program.buffers.add({.name = names.take(fmt::format("{}_{}", kernel.name, what)),
                                  .type = std::move(type),
                                  .origin = kernel.origin,
                                  .needs_fill = needs_fill});
    };
    const UniformityFacts facts = analyse_uniformity(kernel);
    std::map<std::pair<Scalar, Uniformity>, BufferId> tables;
    for (auto& [id, value] : values) {
      const Type type = source[id].type;
      value.holder = std::max(facts.value[id], Uniformity::Workgroup);
      const auto [table, is_new] = tables.try_emplace({type.scalar, value.holder});
      if (is_new)
        table->second = add("live", {type.scalar, {0, workgroups * holders(value.holder)}});
      value.buffer = table->second;
      Dim& rows = program.buffers[value.buffer].type.shape[0];
      value.row = rows.evaluate({});
      rows = rows + type.width;
    }
    for (auto& [id, array] : arrays) {
      const Memory& memory = source.memories[id];
      const Dim count = element_count(memory.type.shape);
      const Shape shape = memory.space == Space::Shared ? Shape{workgroups, count}
                                                        : Shape{count, workgroups * kernel.lanes()};
      array.buffer = add(memory.name, {memory.type.element, shape});
    }
    if (!resumable) return;
    resume_points = add("resume", {Scalar::U32, {workgroups}}, true);
    progress = add("progress", {Scalar::U32}, true);
  }

  // How many a workgroup has.
  std::uint32_t holders(Uniformity holder) const {
    if (holder == Uniformity::Lane) return kernel.lanes();
    return holder == Uniformity::Subgroup ? (kernel.lanes() - 1) / kSubgroupSize + 1 : 1;
  }

  const Kernel& kernel;
  const Function& source;
  const Table<ValueId, ValueId> partners;
  Table<ValueId, bool> is_boundary;
  Table<ValueId, std::uint32_t> stretch;         // A boundary is one of its own.
  Table<ValueId, std::uint32_t> barriers_up_to;  // Which also numbers the barriers, from 1.
  bool resumable;

  std::map<ValueId, Carried> values;
  std::map<MemoryId, Carried> arrays;
  BufferId resume_points{};  // For each workgroup: the barrier to go on from, or 0 for the start.
  BufferId progress{};

 private:
  void find_boundaries() {
    std::uint32_t barriers = 0;
    bool may_have_returned = false;
    for (const Inst& inst : source.body) {
      may_have_returned |= inst.op == Op::Return;
      if (inst.op == Op::GridBarrier) {
        ++barriers;
        resumable |= may_have_returned || barriers > kMaxCuts;
      }
      barriers_up_to.add(barriers);
    }
    for (const ValueId id : source.body.ids()) {
      if (source[id].op == Op::GridBarrier) is_boundary[id] = true;
      if (source[id].op != Op::End || barriers_up_to[partners[id]] == barriers_up_to[id]) continue;
      resumable = true;
      is_boundary[id] = is_boundary[partners[id]] = is_boundary[partners[partners[id]]] = true;
    }
    std::uint32_t number = 0;
    for (const ValueId id : source.body.ids()) {
      stretch.add(is_boundary[id] ? number + 1 : number);
      if (is_boundary[id]) number += 2;
    }
  }

  void find_crossings() {
    for (const ValueId id : source.body.ids()) {
      const Inst& inst = source[id];
      std::uint32_t cost = is_leaf(inst.op) ? 0 : 1;
      if (info(inst.op).effect != Effect::None) cost = kMaxRecomputed + 1;
      for (const ValueId operand : source.operands(inst)) {
        cost += recompute_cost_[operand];
        if (stretch[operand] != stretch[id] && !is_recomputed(operand)) carry(operand, id);
      }
      recompute_cost_[id] = std::min(cost, kMaxRecomputed + 1);
      if (inst.op == Op::For && is_boundary[id]) carry(id, id);
      if (!accesses_memory(inst.op) || source.memory(inst).space == Space::Buffer) continue;
      Carried& array = arrays[inst.access().memory];
      if (writes_memory(inst.op)) array.first_write = std::min(array.first_write, stretch[id]);
      array.last_use = stretch[id];
    }
    if (resumable) return;
    std::erase_if(arrays,
                  [](const auto& it) { return it.second.first_write >= it.second.last_use; });
  }

  void carry(ValueId value, ValueId use) {
    values[value].first_write = stretch[value];
    values[value].last_use = stretch[use];
  }

  Table<ValueId, std::uint32_t> recompute_cost_;
};

// Writes the piece for the instructions from `first` to below `end`.
class PieceWriter {
 public:
  PieceWriter(const Program& program, const Plan& plan, std::uint32_t first, std::uint32_t end)
      : program_(program), plan_(plan), source_(plan.source), rewriter_(source_, b_) {
    for (std::uint32_t k = first; k < end; ++k) code_.push_back(static_cast<ValueId>(k));
    b_.origin = plan.kernel.origin;
    find_uses();
  }

  KernelPiece write_stretch() {
    if (!code_.empty()) stretch_ = plan_.stretch[code_.front()];
    if (transfer_all(Direction::Restore)) b_.barrier();
    for (const ValueId id : code_) copy(id);
    b_.origin = plan_.kernel.origin;
    const bool saves_shared = std::any_of(arrays_.begin(), arrays_.end(), [&](const auto& it) {
      return is_shared(it.first) && must_move(Direction::Save, plan_.arrays, it);
    });
    if (saves_shared) b_.barrier();
    transfer_all(Direction::Save);
    return finish();
  }

  // `seek` is 0 while the kernel's own code runs. Otherwise all of that is skipped: up to barrier
  // number `seek`, or to the end once it is above every barrier's number.
  KernelPiece write_resumable() {
    const Array resume_points = carrier(plan_.resume_points);
    const Val workgroup = position(Uniformity::Workgroup);
    const Val is_first_lane = b_.builtin(Builtin::LocalIndex) == 0;
    seek_ = b_.variable(resume_points[workgroup]);
    b_.when(!running(), [&] { transfer_all(Direction::Restore); });
    b_.barrier();
    b_.when(is_first_lane, [&] { resume_points.store({workgroup}, 0); });

    bool guarded = false;
    for (const ValueId id : code_) {
      if (is_leaf(source_[id].op)) continue;
      const bool boundary = plan_.is_boundary[id];
      if (boundary && guarded) b_.emit(Op::End);
      if (!boundary && !guarded) b_.emit(Op::If, {running()});
      guarded = !boundary;
      stretch_ = plan_.stretch[id];
      boundary ? cross(id) : copy(id);
    }
    if (guarded) b_.emit(Op::End);

    b_.origin = plan_.kernel.origin;
    b_.when(seek_->get() > plan_.barrier_count(), [&] {
      transfer_all(Direction::Save);
      b_.when(is_first_lane, [&] {
        resume_points.store({workgroup}, seek_->get() - plan_.barrier_count());
        const Array progress = carrier(plan_.progress);
        b_.when(workgroup == 0, [&] { progress.store({}, progress.load({}) + 1); });
      });
    });
    return finish();
  }

 private:
  enum class Direction : std::uint8_t { Save, Restore };

  struct ValueUse {
    bool written = false;
    std::vector<Val> variables;  // One for each element.
  };
  struct ArrayUse {
    bool written = false;
    MemoryId own{};
  };

  void find_uses() {
    for (const ValueId id : code_) {
      const Inst& inst = source_[id];
      if (plan_.values.contains(id)) values_[id].written = true;
      for (const ValueId operand : source_.operands(inst)) {
        if (!plan_.values.contains(operand)) continue;
        values_[operand].written |= inst.op == Op::Set && source_[operand].op == Op::Var;
      }
      if (accesses_memory(inst.op)) arrays_[inst.access().memory].written |= writes_memory(inst.op);
    }
    for (auto& [id, use] : arrays_) {
      use.own = b_.declare(source_.memories[id]).id();
      rewriter_.rebind(id, use.own);
      if (source_.memories[id].space == Space::Buffer) piece_.inherited.push_back(id);
    }
    for (auto& [id, use] : values_) {
      const Type type = source_[id].type;
      for (std::uint32_t k = 0; k < type.width; ++k) {
        use.variables.push_back(b_.emit(Op::Var, {b_.constant({type.scalar, 0})}));
      }
    }
  }

  KernelPiece finish() {
    piece_.function = b_.finish();
    return std::move(piece_);
  }

  Val running() { return seek_->get() == 0; }

  Val value(ValueId old) {
    const Inst& inst = source_[old];
    const auto carried = values_.find(old);
    if (inst.op == Op::Var && carried != values_.end()) return carried->second.variables[0];
    if (!is_leaf(inst.op) && plan_.stretch[old] == stretch_) return rewriter_[old];
    if (plan_.is_recomputed(old)) return emit_like(inst);
    std::vector<Val> elements;
    for (const Val& variable : carried->second.variables) {
      elements.push_back(Variable(variable).get());
    }
    return pack(elements);
  }

  Val emit_like(const Inst& inst) {
    std::vector<Val> operands;
    for (const ValueId operand : source_.operands(inst)) operands.push_back(value(operand));
    return rewriter_.emit_like(inst, operands);
  }

  void copy(ValueId old) {
    const Inst& inst = source_[old];
    if (is_leaf(inst.op)) return;
    b_.origin = inst.origin;
    const auto carried = values_.find(old);
    const bool hoisted = inst.op == Op::Var && carried != values_.end();
    const Val result = hoisted ? value(source_.operands(inst)[0]) : emit_like(inst);
    rewriter_.replace(old, result);
    if (carried == values_.end()) return;
    const std::vector<Val> elements = unpack(result);
    for (std::size_t k = 0; k < elements.size(); ++k) {
      Variable(carried->second.variables[k]).set(elements[k]);
    }
  }

  void cross(ValueId boundary) {
    const Inst& inst = source_[boundary];
    b_.origin = inst.origin;
    if (inst.op == Op::GridBarrier) {
      stop_or_resume(plan_.barriers_up_to[boundary]);
    } else if (inst.op == Op::If) {
      const Val condition = value(source_.operands(inst)[0]);
      const Val is_inside = seeks_inside(boundary);
      b_.emit(Op::If, {select(running(), condition, is_inside)});
    } else if (is_loop(inst.op)) {
      open_loop(boundary);
    } else {
      b_.emit(inst.op);
    }
  }

  Val seeks_inside(ValueId opener) {
    const Val seek = seek_->get();
    const Val is_past_start = seek > plan_.barriers_up_to[opener];
    return is_past_start && seek <= plan_.barriers_up_to[plan_.partners[opener]];
  }

  void stop_or_resume(std::uint32_t barrier) {
    const bool has_shared = std::any_of(arrays_.begin(), arrays_.end(),
                                        [&](const auto& it) { return is_shared(it.first); });
    b_.when(
        running(),
        [&] {
          if (has_shared) b_.barrier();
          seek_->set(plan_.barrier_count() + barrier);
        },
        [&] { b_.when(seek_->get() == barrier, [&] { seek_->set(0); }); });
  }

  // A For counts at the top of each round, so that `continue` and resuming both work.
  void open_loop(ValueId opener) {
    const std::span<const ValueId> bounds = source_.operands(source_[opener]);
    const auto counter = [&] { return Variable(values_.at(opener).variables[0]); };
    if (!bounds.empty()) b_.when(running(), [&] { counter().set(value(bounds[0]) - 1); });
    b_.emit(Op::Loop);
    const Val is_inside = seeks_inside(opener);
    b_.leave_if(!(is_inside || running()), Op::Break);
    if (bounds.empty()) return;
    b_.when(running(), [&] {
      const Val next = counter().get() + 1;
      counter().set(next);
      b_.leave_if(next >= value(bounds[1]), Op::Break);
    });
  }

  bool is_shared(MemoryId id) const { return source_.memories[id].space == Space::Shared; }

  Array carrier(BufferId id) {
    const auto [entry, is_new] = carriers_.try_emplace(id);
    if (is_new) {
      entry->second = b_.buffer(program_.buffers[id].name, program_.buffers[id].type).id();
      piece_.carriers.push_back(id);
    }
    return b_.array(entry->second).in_bounds();
  }

  // The number of this lane, subgroup or workgroup in the whole grid.
  Val position(Uniformity holder) {
    Val workgroup = b_.builtin(Builtin::GroupIdZ);
    for (const std::uint32_t axis : {1U, 0U}) {
      workgroup = workgroup * b_.builtin(along(Builtin::GroupCountX, axis));
      workgroup = workgroup + b_.builtin(along(Builtin::GroupIdX, axis));
    }
    if (holder == Uniformity::Workgroup) return workgroup;
    const Val first = workgroup * plan_.holders(holder);
    return first +
           b_.builtin(holder == Uniformity::Lane ? Builtin::LocalIndex : Builtin::SubgroupId);
  }

  template <typename Id, typename Use>
  bool must_move(Direction direction, const std::map<Id, Carried>& carried,
                 const std::pair<const Id, Use>& use) const {
    const auto found = carried.find(use.first);
    if (found == carried.end()) return false;
    if (plan_.resumable) return true;
    if (direction == Direction::Restore) return found->second.first_write < stretch_;
    return use.second.written && found->second.last_use > stretch_;
  }

  // Whether it moved anything that one lane may write while another reads it.
  bool transfer_all(Direction direction) {
    bool contended = false;
    for (const auto& use : values_) {
      if (!must_move(direction, plan_.values, use)) continue;
      const Carried& carried = plan_.values.at(use.first);
      contended |= carried.holder != Uniformity::Lane && use.second.written;
      transfer_value(direction, carried, use.second.variables);
    }
    for (const auto& use : arrays_) {
      if (!must_move(direction, plan_.arrays, use)) continue;
      contended |= is_shared(use.first);
      transfer_array(direction, use.first, use.second.own);
    }
    return contended;
  }

  void transfer_value(Direction direction, const Carried& carried, Vals variables) {
    const Array table = carrier(carried.buffer);
    const Val column = position(carried.holder);
    const auto move = [&] {
      for (std::uint32_t k = 0; k < variables.size(); ++k) {
        const Variable variable(variables[k]);
        const std::vector<Val> place = {carried.row + k, column};
        direction == Direction::Save ? table.store(place, variable.get())
                                     : variable.set(table.load(place));
      }
    };
    if (direction == Direction::Restore || carried.holder == Uniformity::Lane) return move();
    const bool per_subgroup = carried.holder == Uniformity::Subgroup;
    b_.when(b_.builtin(per_subgroup ? Builtin::LaneId : Builtin::LocalIndex) == 0, move);
  }

  void transfer_array(Direction direction, MemoryId old, MemoryId own) {
    const Array array = b_.array(own).flat().in_bounds();
    const Array saved = carrier(plan_.arrays.at(old).buffer);
    const std::uint32_t count = element_count(source_.memories[old].type.shape).evaluate({});
    if (direction == Direction::Restore && !plan_.resumable) b_.memory(own).needs_fill = false;
    const auto move = [&](Val element, const std::vector<Val>& place) {
      direction == Direction::Save ? saved.store(place, array[element])
                                   : array.store({element}, saved.load(place));
    };
    if (!is_shared(old)) {
      const Val lane = position(Uniformity::Lane);
      return b_.for_range(0, count, [&](Val element) { move(element, {element, lane}); });
    }
    const Val workgroup = position(Uniformity::Workgroup);
    const std::uint32_t lanes = plan_.kernel.lanes();
    b_.for_range(0, (count + lanes - 1) / lanes, [&](Val round) {
      const Val first = round * lanes;
      const Val element = first + b_.builtin(Builtin::LocalIndex);
      b_.when(element < count, [&] { move(element, {workgroup, element}); });
    });
  }

  const Program& program_;
  const Plan& plan_;
  const Function& source_;
  Builder b_;
  Rewriter rewriter_;
  std::vector<ValueId> code_;
  std::uint32_t stretch_ = 0;
  std::optional<Variable> seek_;

  std::map<ValueId, ValueUse> values_;   // The carried values that the piece touches.
  std::map<MemoryId, ArrayUse> arrays_;  // Every memory that it touches.
  std::map<BufferId, MemoryId> carriers_;
  KernelPiece piece_;
};

}  // namespace

SplitKernel split_kernel(Program& program, FreshNames& names, const Kernel& kernel,
                         const Dim& workgroups, bool one_piece) {
  Plan plan(kernel, one_piece);
  plan.add_buffers(program, names, workgroups);
  const auto size = static_cast<std::uint32_t>(kernel.function.body.size());
  SplitKernel split;
  if (plan.resumable) {
    split.pieces.push_back(PieceWriter(program, plan, 0, size).write_resumable());
    split.progress = plan.progress;
    return split;
  }
  for (std::uint32_t first = 0, end = 0; end <= size; ++end) {
    if (end < size && !plan.is_boundary[static_cast<ValueId>(end)]) continue;
    KernelPiece piece = PieceWriter(program, plan, first, end).write_stretch();
    if (!piece.function.body.empty()) split.pieces.push_back(std::move(piece));
    first = end + 1;
  }
  return split;
}

}  // namespace vyre
