#include "opt/dead_steps.h"

#include <algorithm>
#include <set>

#include "ir/rewriter.h"
#include "lower/dead_code.h"
#include "lower/group_plan.h"

namespace vyre {
namespace {

// How many steps read each buffer. The host counts as a reader of outputs, lengths and the status.
Table<BufferId, std::uint32_t> count_readers(const Program& program) {
  Table<BufferId, std::uint32_t> readers;
  for (const Buffer& buffer : program.buffers) readers.add(is_output(buffer.role) ? 1 : 0);
  for (const Dimension& dimension : program.dimensions) {
    if (dimension.length) ++readers[*dimension.length];
  }
  if (program.status) ++readers[*program.status];
  for_each_step(program.steps, [&](const Step& step) {
    for_each_use(program, step, [&](BufferId id, Usage usage) { readers[id] += usage.read; });
  });
  return readers;
}

// Drops the buffer memories that the function never accesses, and says which are kept.
std::vector<bool> drop_unused_bindings(Function& function) {
  const Table<MemoryId, Usage> usage = function.usage();
  Table<MemoryId, MemoryId> renumbered(function.memories.size());
  Table<MemoryId, Memory> memories;
  std::vector<bool> kept;
  for (const MemoryId id : function.memories.ids()) {
    kept.push_back(usage[id].read || usage[id].written);
    if (kept.back()) renumbered[id] = memories.add(std::move(function.memories[id]));
  }
  function.memories = std::move(memories);
  for (Inst& inst : function.body) {
    if (!accesses_memory(inst.op)) continue;
    Access access = inst.access();
    access.memory = renumbered[access.memory];
    inst.immediate = access.immediate();
  }
  return kept;
}

void keep_bindings(std::vector<BufferId>& buffers, const std::vector<bool>& kept) {
  std::size_t position = 0;
  std::erase_if(buffers, [&](BufferId) { return !kept[position++]; });
}

// The stores that nothing reads, and those that the same point makes again.
std::set<const Inst*> find_dead_stores(const Group& group,
                                       const Table<BufferId, std::uint32_t>& readers) {
  struct LastStore {
    const Inst* inst = nullptr;
    std::vector<Subscript> at;
  };
  std::vector<LastStore> last_stores(group.buffers.size());
  std::set<const Inst*> dead;
  for (const Inst& inst : group.body.body) {
    if (inst.op != Op::Store || can_fail(inst)) continue;
    const std::uint32_t memory = index_of(inst.access().memory);
    if (memory >= group.buffers.size()) continue;
    if (readers[group.buffers[memory]] == 0) dead.insert(&inst);
    const auto at = regular_subscripts(group, inst);
    if (!at || !separates_points(group.domain, *at)) continue;
    const LastStore earlier = std::exchange(last_stores[memory], {&inst, *at});
    if (earlier.inst != nullptr && earlier.at == *at) dead.insert(earlier.inst);
  }
  return dead;
}

void drop_dead_stores(Group& group, const Table<BufferId, std::uint32_t>& readers) {
  const std::set<const Inst*> dead = find_dead_stores(group, readers);
  if (!dead.empty()) {
    group.body = remove_dead_code(rewrite(group.body, [&](Builder&, const Inst& inst, Vals) {
      return dead.contains(&inst) ? std::optional(Val()) : std::nullopt;
    }));
  }
  keep_bindings(group.buffers, drop_unused_bindings(group.body));
}

// Backwards, so that a whole dead chain goes in one sweep.
void sweep(const Program& program, Steps& steps, Table<BufferId, std::uint32_t>& readers) {
  Steps kept;
  for (; !steps.empty(); steps.pop_back()) {
    Step& step = steps.back();
    if (auto* repeat = std::get_if<Repeat>(&step.action)) sweep(program, repeat->body, readers);
    if (auto* branch = std::get_if<Branch>(&step.action)) {
      sweep(program, branch->if_less, readers);
      sweep(program, branch->otherwise, readers);
    }
    std::vector<BufferId> was_read;
    bool is_needed = false;
    for_each_use(program, step, [&](BufferId id, Usage usage) {
      if (usage.read) was_read.push_back(id);
      if (usage.written && readers[id] != 0) is_needed = true;
    });
    if (auto* group = std::get_if<Group>(&step.action)) {
      drop_dead_stores(*group, readers);
      is_needed = !group->body.body.empty();
    } else if (const auto* launch = std::get_if<Launch>(&step.action)) {
      const Function& kernel = program.kernels[launch->kernel].function;
      is_needed = is_needed || can_fail(kernel) || kernel.contains(Op::Print);
    } else {
      is_needed = true;
    }
    if (is_needed) {
      for_each_use(program, step, [&](BufferId id, Usage usage) { readers[id] += usage.read; });
      kept.push_back(std::move(step));
    }
    for (const BufferId id : was_read) --readers[id];
  }
  steps.assign(std::make_move_iterator(kept.rbegin()), std::make_move_iterator(kept.rend()));
}

void drop_unused_kernels(Program& program) {
  Table<KernelId, Kernel> all = std::exchange(program.kernels, {});
  Table<KernelId, std::optional<KernelId>> renumbered(all.size());
  for_each_step(program.steps, [&](Step& step) {
    auto* launch = std::get_if<Launch>(&step.action);
    if (launch == nullptr) return;
    std::optional<KernelId>& id = renumbered[launch->kernel];
    if (!id) id = program.kernels.add(std::move(all[launch->kernel]));
    launch->kernel = *id;
  });
}

void drop_unused_buffers(Program& program) {
  const auto for_each_reference = [&](const std::function<void(BufferId&)>& visit) {
    for_each_step(program.steps, [&](Step& step) { for_each_buffer(step, visit); });
    for (Dimension& dimension : program.dimensions) {
      if (dimension.length) visit(*dimension.length);
    }
    if (program.status) visit(*program.status);
  };
  Table<BufferId, bool> is_used(program.buffers.size(), false);
  for_each_reference([&](BufferId& id) { is_used[id] = true; });

  Table<BufferId, Buffer> all = std::exchange(program.buffers, {});
  Table<BufferId, BufferId> renumbered(all.size());
  for (const BufferId id : all.ids()) {
    if (is_used[id] || is_input(all[id].role) || is_output(all[id].role)) {
      renumbered[id] = program.buffers.add(std::move(all[id]));
    }
  }
  for_each_reference([&](BufferId& id) { id = renumbered[id]; });
}

struct Decision {
  const Branch* branch;
  bool is_less;
};

// Moves `steps` to the end of `kept`.
void keep_undecided(Steps steps, std::vector<Decision>& decisions, Steps& kept) {
  for (Step& step : steps) {
    if (auto* repeat = std::get_if<Repeat>(&step.action)) {
      keep_undecided(std::exchange(repeat->body, {}), decisions, repeat->body);
    } else if (auto* branch = std::get_if<Branch>(&step.action)) {
      const auto arm = [&](bool is_less) {
        return is_less ? &branch->if_less : &branch->otherwise;
      };
      const auto same = std::find_if(decisions.begin(), decisions.end(), [&](const Decision& made) {
        return made.branch->left == branch->left && made.branch->right == branch->right;
      });
      if (same != decisions.end()) {
        keep_undecided(std::move(*arm(same->is_less)), decisions, kept);
        continue;
      }
      for (const bool is_less : {true, false}) {
        decisions.push_back({branch, is_less});
        keep_undecided(std::exchange(*arm(is_less), {}), decisions, *arm(is_less));
        decisions.pop_back();
      }
    }
    kept.push_back(std::move(step));
  }
}

}  // namespace

void remove_decided_branches(Program& program) {
  std::vector<Decision> decisions;
  keep_undecided(std::exchange(program.steps, {}), decisions, program.steps);
}

void remove_dead_steps(Program& program) {
  Table<BufferId, std::uint32_t> readers = count_readers(program);
  sweep(program, program.steps, readers);
  drop_unused_kernels(program);

  Table<KernelId, std::vector<bool>> kept;
  for (Kernel& kernel : program.kernels) kept.add(drop_unused_bindings(kernel.function));
  for_each_step(program.steps, [&](Step& step) {
    if (auto* launch = std::get_if<Launch>(&step.action)) {
      keep_bindings(launch->buffers, kept[launch->kernel]);
    }
  });
  drop_unused_buffers(program);
}

}  // namespace vyre
