#include "ir/function.h"

#include <algorithm>

namespace vyre {

std::size_t Function::buffer_count() const {
  return static_cast<std::size_t>(
      std::count_if(memories.begin(), memories.end(),
                    [](const Memory& memory) { return memory.space == Space::Buffer; }));
}

bool Function::contains(Op op) const {
  return std::any_of(body.begin(), body.end(), [&](const Inst& inst) { return inst.op == op; });
}

bool Function::contains(Effect effect) const {
  return std::any_of(body.begin(), body.end(),
                     [&](const Inst& inst) { return info(inst.op).effect == effect; });
}

Table<MemoryId, Usage> Function::usage() const {
  Table<MemoryId, Usage> usage(memories.size());
  for (const Inst& inst : body) {
    if (reads_memory(inst.op)) usage[inst.access().memory].read = true;
    if (writes_memory(inst.op)) usage[inst.access().memory].written = true;
  }
  return usage;
}

Table<ValueId, ValueId> Function::scope_partners() const {
  struct Open {
    ValueId construct;
    ValueId scope;
  };
  Table<ValueId, ValueId> partners(body.size());
  std::vector<Open> open;
  for (const ValueId id : body.ids()) {
    const Op op = body[id].op;
    if (opens_scope(op)) {
      open.push_back({id, id});
    } else if (op == Op::Else) {
      partners[std::exchange(open.back().scope, id)] = id;
    } else if (op == Op::End) {
      partners[open.back().scope] = id;
      partners[id] = open.back().construct;
      open.pop_back();
    }
  }
  return partners;
}

}  // namespace vyre
