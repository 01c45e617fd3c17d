#include "lower/dead_code.h"

#include <algorithm>

#include "ir/rewriter.h"

namespace vyre {
namespace {

constexpr auto kNone = static_cast<ValueId>(~0U);

// Marks from the effects backwards. An instruction needs its operands and the scope around it, a
// loop needs its jumps, and a read of a variable or array needs the writes to it.
class Liveness {
 public:
  explicit Liveness(const Function& function)
      : function_(function),
        live_(function.body.size(), 0),
        scope_(function.body.size(), kNone),
        first_follower_(function.body.size(), kNone),
        next_follower_(function.body.size(), kNone),
        first_write_(function.memories.size(), kNone) {
    link();
    while (!pending_.empty()) {
      const ValueId id = pending_.back();
      pending_.pop_back();
      propagate(id);
    }
  }

  bool is_live(ValueId id) const { return live_[id] != 0; }

 private:
  void link() {
    std::vector<ValueId> scopes = {kNone};
    std::vector<ValueId> loops;
    for (const ValueId id : function_.body.ids()) {
      const Inst& inst = function_[id];
      scope_[id] = scopes.back();
      if (inst.op == Op::Else || inst.op == Op::End) follow(first_follower_[scopes.back()], id);
      if (inst.op == Op::Break || inst.op == Op::Continue)
        follow(first_follower_[loops.back()], id);
      if (inst.op == Op::Set) follow(first_follower_[function_.operands(inst)[0]], id);
      if (writes_memory(inst.op)) follow(first_write_[inst.access().memory], id);
      if (has_effect(inst)) mark(id);

      if (opens_scope(inst.op)) scopes.push_back(id);
      if (is_loop(inst.op)) loops.push_back(id);
      if (inst.op == Op::End) {
        if (is_loop(function_[scopes.back()].op)) loops.pop_back();
        scopes.pop_back();
      }
    }
  }

  bool has_effect(const Inst& inst) const {
    if (accesses_memory(inst.op)) {
      if (!inst.access().in_bounds || inst.access().ordering != Ordering::Relaxed) return true;
      return writes_memory(inst.op) && function_.memory(inst).space == Space::Buffer;
    }
    const Effect effect = info(inst.op).effect;
    return effect == Effect::Synchronise || effect == Effect::Report || inst.op == Op::Loop ||
           inst.op == Op::Return || inst.op == Op::Yield;
  }

  // Adds `id` to a list of instructions that are live if their leader is.
  void follow(ValueId& first, ValueId id) { next_follower_[id] = std::exchange(first, id); }

  void mark(ValueId id) {
    if (id == kNone || live_[id] != 0) return;
    live_[id] = 1;
    pending_.push_back(id);
  }

  void mark_list(ValueId& first) {
    for (ValueId id = std::exchange(first, kNone); id != kNone; id = next_follower_[id]) mark(id);
  }

  void propagate(ValueId id) {
    const Inst& inst = function_[id];
    for (const ValueId operand : function_.operands(inst)) mark(operand);
    mark(scope_[id]);
    mark_list(first_follower_[id]);
    if (reads_memory(inst.op)) mark_list(first_write_[inst.access().memory]);
  }

  const Function& function_;
  Table<ValueId, std::uint8_t> live_;
  Table<ValueId, ValueId> scope_;
  Table<ValueId, ValueId> first_follower_;
  Table<ValueId, ValueId> next_follower_;
  Table<MemoryId, ValueId> first_write_;
  std::vector<ValueId> pending_;
};

}  // namespace

bool can_fail(const Inst& inst) {
  return inst.op == Op::Assert || (accesses_memory(inst.op) && !inst.access().in_bounds);
}

bool can_fail(const Function& function) {
  return std::any_of(function.body.begin(), function.body.end(),
                     [](const Inst& inst) { return can_fail(inst); });
}

Function remove_dead_code(const Function& function) {
  const Liveness liveness(function);
  Table<MemoryId, bool> accessed(function.memories.size(), false);
  for (const ValueId id : function.body.ids()) {
    const Inst& inst = function[id];
    if (liveness.is_live(id) && accesses_memory(inst.op)) accessed[inst.access().memory] = true;
  }

  Builder builder(Function{.texts = function.texts});
  Rewriter rewriter(function, builder);
  for (const MemoryId id : function.memories.ids()) {
    const Memory& memory = function.memories[id];
    if (memory.space == Space::Buffer || accessed[id]) {
      rewriter.rebind(id, builder.declare(memory).id());
    }
  }
  for (const ValueId id : function.body.ids()) {
    if (!liveness.is_live(id)) continue;
    const bool is_empty_else = function[id].op == Op::Else && [&] {
      auto next = static_cast<ValueId>(index_of(id) + 1);
      while (!liveness.is_live(next)) next = static_cast<ValueId>(index_of(next) + 1);
      return function[next].op == Op::End;
    }();
    if (!is_empty_else) rewriter.copy(id);
  }
  return builder.finish();
}

}  // namespace vyre
