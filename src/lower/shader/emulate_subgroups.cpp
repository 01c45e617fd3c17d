#include "lower/shader/emulate_subgroups.h"

#include <algorithm>

#include "ir/rewriter.h"
#include "ir/uniformity.h"

namespace vyre::shader {
namespace {

// Whether the instruction goes through shared memory.
bool is_exchange(const Function& function, const Inst& inst, std::uint32_t native_lanes) {
  if (inst.op != Op::ShuffleXor) return info(inst.op).effect == Effect::Subgroup;
  const std::optional<Literal> mask = function.literal(function.operands(inst)[1]);
  return !mask || mask->bits >= native_lanes || native_lanes == 1;
}

// Which control flow must be flattened. A construct is named by its If, For or Loop.
class Flattening {
 public:
  Flattening(const Kernel& kernel, std::uint32_t native_lanes)
      : function_(kernel.function),
        facts_(analyse_uniformity(kernel)),
        holds_exchange_(function_.body.size()),
        diverges_(function_.body.size()),
        is_flat_(function_.body.size()) {
    survey(native_lanes);
    flatten_exchanges(false);
    flatten_returns();
    flatten_loop_jumps();
  }

  // For a construct: every lane enters it. For a jump: it puts the lane to sleep instead.
  bool is_flat(ValueId id) const { return is_flat_[id]; }
  bool holds_exchange(ValueId construct) const { return holds_exchange_[construct]; }
  std::optional<ValueId> parent(ValueId id) const { return parents_[id]; }

  ValueId loop_around(ValueId jump) const {
    ValueId loop = *parent(jump);
    while (!is_loop(function_[loop].op)) loop = *parent(loop);
    return loop;
  }

 private:
  static bool varies(Uniformity uniformity) { return uniformity > Uniformity::Workgroup; }

  void survey(std::uint32_t native_lanes) {
    std::optional<ValueId> open;
    for (const ValueId id : function_.body.ids()) {
      const Inst& inst = function_[id];
      parents_.add(open);
      if (is_exchange(function_, inst, native_lanes)) {
        last_exchange_ = id;
        for (auto outer = open; outer; outer = parent(*outer)) holds_exchange_[*outer] = true;
      } else if (opens_scope(inst.op)) {
        bool diverges = varies(facts_.control[id]);
        for (const ValueId bound : function_.operands(inst))
          diverges |= varies(facts_.value[bound]);
        diverges_[id] = diverges;
        open = id;
      } else if (inst.op == Op::End) {
        if (is_loop(function_[*open].op) && holds_exchange(*open)) last_exchange_ = id;
        open = parent(*open);
      } else if (is_jump(inst.op) && inst.op != Op::Return && varies(facts_.control[id])) {
        diverges_[loop_around(id)] = true;
      }
    }
  }

  void flatten_exchanges(bool all) {
    for (const ValueId id : function_.body.ids()) {
      if (holds_exchange(id) && (all || diverges_[id] || (parent(id) && is_flat(*parent(id))))) {
        is_flat_[id] = true;
      }
    }
  }

  // A lane that has returned must still come to the barriers of other subgroups. It does so asleep,
  // and can then decide no branch on the way.
  void flatten_returns() {
    std::vector<ValueId> returns;
    bool is_needed = false;
    for (const ValueId id : IdRange<ValueId>(index_of(last_exchange_))) {
      const bool is_return = function_[id].op == Op::Return;
      if (is_return) returns.push_back(id);
      is_needed |= is_flat(id) || (is_return && varies(facts_.control[id]));
    }
    if (!is_needed || returns.empty()) return;
    for (const ValueId id : returns) {
      for (std::optional<ValueId> outer = id; outer; outer = parent(*outer)) {
        is_flat_[*outer] = true;
      }
    }
    flatten_exchanges(true);
  }

  void flatten_loop_jumps() {
    for (const ValueId id : function_.body.ids()) {
      const Op op = function_[id].op;
      if (op != Op::Break && op != Op::Continue) continue;
      const ValueId loop = loop_around(id);
      if (!is_flat(loop)) continue;
      for (ValueId inner = id; inner != loop; inner = *parent(inner)) is_flat_[inner] = true;
    }
  }

  const Function& function_;
  UniformityFacts facts_;
  Table<ValueId, std::optional<ValueId>> parents_;  // The construct of an Else or End is its own.
  Table<ValueId, bool> holds_exchange_;
  Table<ValueId, bool> diverges_;
  Table<ValueId, bool> is_flat_;
  ValueId last_exchange_{};  // No exchange runs after this instruction.
};

// A sleeping lane holds the label of the place at which it wakes.
constexpr std::uint32_t kAwake = 0;
constexpr std::uint32_t kNever = ~0U;
std::uint32_t end_label(ValueId construct) { return 2 * index_of(construct) + 1; }
std::uint32_t next_round_label(ValueId loop) { return 2 * index_of(loop) + 2; }

class Emulator {
 public:
  Emulator(const Kernel& kernel, std::uint32_t native_lanes)
      : source_(kernel.function),
        lanes_(kernel.lanes()),
        native_lanes_(native_lanes),
        plan_(kernel, native_lanes),
        builder_(source_),
        rewriter_(source_, builder_),
        words_(
            builder_.declare({"subgroup_exchange", Space::Shared, exchange_type(kernel), false})),
        sleep_(builder_.variable(builder_.u32(kAwake))),
        vote_count_(builder_.variable(builder_.u32(0))) {}

  Function run() {
    std::optional<ValueId> skipped;  // The ordinary construct that sleeping lanes are skipping.
    for (const ValueId id : source_.body.ids()) {
      const Inst& inst = source_[id];
      builder_.origin = inst.origin;
      const bool closes = inst.op == Op::Else || inst.op == Op::End;
      if (skipped) {
        rewriter_.copy(id);
        if (inst.op == Op::End && plan_.parent(id) == skipped) {
          builder_.emit(Op::End);
          skipped.reset();
        }
      } else if (plan_.is_flat(closes ? *plan_.parent(id) : id)) {
        flatten(id);
      } else if (is_exchange(source_, inst, native_lanes_)) {
        rewriter_.replace(id, emulate(inst.op, rewriter_.operands(inst)));
      } else if (closes || plan_.holds_exchange(id) || (flat_depth_ == 0 && !some_returned_)) {
        rewriter_.copy(id);
      } else if (opens_scope(inst.op)) {
        builder_.emit(Op::If, {is_awake()});
        rewriter_.copy(id);
        skipped = id;
      } else {
        copy_for_the_awake(id);
      }
    }
    return builder_.finish();
  }

 private:
  Val is_awake() const { return sleep_.get() == kAwake; }
  void sleep_if(Val condition, std::uint32_t label) const {
    sleep_.set(select(is_awake() && condition, label, sleep_.get()));
  }
  void wake(std::uint32_t label) const {
    sleep_.set(select(sleep_.get() == label, kAwake, sleep_.get()));
  }

  Val exchange(Val word, Val lane) {
    const Val index = builder_.builtin(Builtin::LocalIndex);
    words_.in_bounds().store({index}, word);
    builder_.barrier();
    const Val result = words_.in_bounds()[(index & ~(kSubgroupSize - 1)) | lane];
    builder_.barrier();
    return result;
  }

  Val exchange_xor(Val word, Val mask) {
    return exchange(word, builder_.builtin(Builtin::LaneId) ^ mask);
  }

  Val emulate(Op op, Vals operands) {
    if (op == Op::Ballot) {
      Val votes = select(operands[0], 1 << builder_.builtin(Builtin::LaneId), 0);
      for (std::uint32_t mask = 1; mask < kSubgroupSize; mask *= 2) {
        votes = votes | (mask < native_lanes_ ? shuffle_xor(votes, mask)
                                              : exchange_xor(votes, builder_.u32(mask)));
      }
      return votes;
    }
    const Val word = raw_bitcast(Scalar::U32, operands[0]);
    return raw_bitcast(operands[0].scalar(), op == Op::Shuffle ? exchange(word, operands[1])
                                                               : exchange_xor(word, operands[1]));
  }

  // Each vote has its own number, so the word need not be cleared between them. If it happens to
  // hold that number already, the workgroup only takes one more round in its sleep.
  Val is_any_lane_awake() {
    const Val number = vote_count_.get() + 1;
    vote_count_.set(number);
    const Array word(builder_,
                     {.memory = words_.id(), .scope = AtomicScope::Workgroup, .in_bounds = true});
    builder_.when(is_awake(), [&] { word.atomic(Op::AtomicStore, {lanes_}, number); });
    builder_.barrier();
    const Val result = word[lanes_] == number;
    builder_.barrier();
    return result;
  }

  void begin_loop(ValueId id) {
    const Inst& inst = source_[id];
    const Vals bounds = rewriter_.operands(inst);
    const std::optional<Variable> counter =
        inst.op == Op::For ? std::optional(builder_.variable(bounds[0])) : std::nullopt;
    builder_.emit(Op::Loop);
    wake(next_round_label(id));
    if (counter) {
      const Val round = counter->get();
      rewriter_.replace(id, round);
      sleep_if(round >= bounds[1], end_label(id));
      counter->set(round + 1);
    }
    builder_.leave_if(!(plan_.holds_exchange(id) ? is_any_lane_awake() : is_awake()), Op::Break);
  }

  void flatten(ValueId id) {
    const Inst& inst = source_[id];
    const Val always = builder_.boolean(true);
    if (opens_scope(inst.op)) ++flat_depth_;
    switch (inst.op) {
      case Op::If: return sleep_if(!rewriter_.operands(inst)[0], end_label(id));
      case Op::Else: {
        const std::uint32_t label = end_label(*plan_.parent(id));
        const Val state = sleep_.get();
        return sleep_.set(select(state == kAwake, label, select(state == label, kAwake, state)));
      }
      case Op::End:
        --flat_depth_;
        if (is_loop(source_[*plan_.parent(id)].op)) builder_.emit(Op::End);
        return wake(end_label(*plan_.parent(id)));
      case Op::Break: return sleep_if(always, end_label(plan_.loop_around(id)));
      case Op::Continue: return sleep_if(always, next_round_label(plan_.loop_around(id)));
      case Op::Return: some_returned_ = true; return sleep_if(always, kNever);
      default: return begin_loop(id);
    }
  }

  // Arithmetic runs in sleeping lanes too, on values that nothing will use.
  void copy_for_the_awake(ValueId id) {
    const Inst& inst = source_[id];
    const bool may_trap = (inst.op == Op::Div || inst.op == Op::Rem) && !is_float(inst.type.scalar);
    if (!may_trap && !accesses_memory(inst.op) && inst.op != Op::Set && !is_jump(inst.op)) {
      rewriter_.copy(id);
    } else if (inst.type.is_void()) {
      builder_.when(is_awake(), [&] { rewriter_.copy(id); });
    } else {
      const std::vector<Val> zeros(inst.type.width, builder_.constant({inst.type.scalar, 0}));
      rewriter_.replace(
          id, builder_.guarded(is_awake(), [&] { return rewriter_.copy(id); }, pack(zeros)));
    }
  }

  const Function& source_;
  std::uint32_t lanes_;
  std::uint32_t native_lanes_;
  Flattening plan_;
  Builder builder_;
  Rewriter rewriter_;
  Array words_;
  Variable sleep_;
  Variable vote_count_;
  std::uint32_t flat_depth_ = 0;
  bool some_returned_ = false;
};

}  // namespace

Function emulate_subgroups(const Kernel& kernel, std::uint32_t native_lanes) {
  const Function& function = kernel.function;
  const bool is_needed =
      std::any_of(function.body.begin(), function.body.end(),
                  [&](const Inst& inst) { return is_exchange(function, inst, native_lanes); });
  return is_needed ? Emulator(kernel, native_lanes).run() : function;
}

TensorType exchange_type(const Kernel& kernel) { return {Scalar::U32, {kernel.lanes() + 1}}; }

}  // namespace vyre::shader
