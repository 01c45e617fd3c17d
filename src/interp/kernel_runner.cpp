#include "interp/kernel_runner.h"

#include <algorithm>
#include <deque>
#include <numeric>

#include "interp/machine.h"
#include "interp/phrases.h"

namespace vyre::interp {
namespace {

// Enough to hide the cost of choosing a command, with registers that stay in the first-level cache.
constexpr std::uint32_t kBatchLanes = 512;
// Up to this size, a scrambled launch runs each lane alone.
constexpr std::uint64_t kMostSingleLanes = 1 << 14;

// To be put in a variable that nothing reads, as the mask of tail lanes does to a result, is no
// use.
Table<ValueId, bool> find_used(const Function& function) {
  Table<ValueId, bool> is_operand(function.body.size());
  for (const ValueId operand : function.operand_pool) is_operand[operand] = true;
  Table<ValueId, bool> is_read(function.body.size());
  for (const ValueId id : function.body.ids()) {
    if (function[id].op == Op::Get && is_operand[id])
      is_read[function.operands(function[id])[0]] = true;
  }
  Table<ValueId, bool> used(function.body.size());
  for (const Inst& inst : function.body) {
    const std::span<const ValueId> operands = function.operands(inst);
    if (inst.op == Op::Set && !is_read[operands[0]]) continue;
    for (const ValueId operand : operands) used[operand] = true;
  }
  return used;
}

bool may_batch_workgroups(const Kernel& kernel) {
  const Function& function = kernel.function;
  if (function.contains(Op::Print) || function.contains(Op::GridBarrier)) return false;
  if (function.contains(Effect::Subgroup) && kernel.lanes() % kSubgroupSize != 0) return false;

  // One instruction outside any loop meets the lanes in the same order either way.
  struct Sites {
    std::uint32_t count = 0;
    bool in_loop = false;
    bool accumulate = true;
  };
  Table<MemoryId, Sites> sites(function.memories.size());
  const Table<ValueId, ValueId> partners = function.scope_partners();
  ValueId loop_end{};
  for (const ValueId id : function.body.ids()) {
    const Inst& inst = function[id];
    if (is_loop(inst.op)) loop_end = std::max(loop_end, partners[id]);
    if (!accesses_memory(inst.op)) continue;
    Sites& of_memory = sites[inst.access().memory];
    ++of_memory.count;
    of_memory.in_loop |= id < loop_end;
    of_memory.accumulate &= info(inst.op).effect == Effect::Atomic;
  }
  for (const ValueId id : order_sensitive_atomics(function)) {
    sites[function[id].access().memory].accumulate = false;
  }
  const Table<MemoryId, Usage> usage = function.usage();
  for (const MemoryId id : sites.ids()) {
    const Space space = function.memories[id].space;
    if (space == Space::Shared) return false;
    if (space == Space::Local || !usage[id].written || sites[id].accumulate) continue;
    if (sites[id].count > 1 || sites[id].in_loop) return false;
  }
  return true;
}

// The order in which to take `count` things.
class Sequence {
 public:
  Sequence(std::uint64_t count, bool reverse, Mode mode) : count_(count), reverse_(reverse) {
    if (mode != Mode::Scrambled) return;
    // Near the golden ratio, which keeps neighbours far apart.
    first_ = count / 2;
    step_ = count - count / 8 * 3 - count % 8 * 3 / 8;
    while (std::gcd(step_, count) != 1) --step_;
  }

  std::uint64_t operator[](std::uint64_t turn) const {
    if (reverse_) turn = count_ - 1 - turn;
    return static_cast<std::uint64_t>((__uint128_t{turn} * step_ + first_) % count_);
  }

 private:
  std::uint64_t count_;
  bool reverse_;
  std::uint64_t first_ = 0;
  std::uint64_t step_ = 1;
};

Extent3 point_in(const Extent3& extent, std::uint64_t number) {
  return {static_cast<std::uint32_t>(number % extent[0]),
          static_cast<std::uint32_t>(number / extent[0] % extent[1]),
          static_cast<std::uint32_t>(number / extent[0] / extent[1])};
}

std::uint64_t number_in(const Extent3& extent, const Extent3& point) {
  return (std::uint64_t{point[2]} * extent[1] + point[1]) * extent[0] + point[0];
}

// Lane k of workgroup w has the position w * lanes + k.
Roster roster_of(const Kernel& kernel, const Extent3& grid, std::span<const std::uint32_t> trace) {
  const Extent3 size = kernel.workgroup;
  const std::uint32_t lanes = kernel.lanes();
  const std::size_t rank = size[2] > 1 || grid[2] > 1 ? 3 : size[1] > 1 || grid[1] > 1 ? 2 : 1;
  Roster roster = {.step = fmt::format("kernel '{}'", kernel.name), .workgroup_lanes = lanes};
  roster.describe = [=](std::uint64_t position) {
    const Extent3 local = point_in(size, position % lanes);
    const Extent3 group = point_in(grid, position / lanes);
    Extent3 global{};
    for (std::size_t axis = 0; axis < 3; ++axis)
      global[axis] = group[axis] * size[axis] + local[axis];
    return fmt::format("lane {} of workgroup {} (global id {})", coordinates({local.data(), rank}),
                       coordinates({group.data(), rank}), listed({global.data(), rank}, ","));
  };
  if (trace.empty()) return roster;
  Extent3 local{};
  Extent3 group{};
  for (std::size_t axis = 0; axis < trace.size(); ++axis) {
    if (trace[axis] == 0) continue;
    if (axis >= 3 || trace[axis] / size[axis] >= grid[axis]) return roster;
    local[axis] = trace[axis] % size[axis];
    group[axis] = trace[axis] / size[axis];
  }
  roster.traced = number_in(grid, group) * lanes + number_in(size, local);
  return roster;
}

class KernelRun {
 public:
  KernelRun(const KernelPlan& plan, const Extent3& grid, Bindings bindings, Journal& journal)
      : plan_(plan),
        function_(plan.kernel.function),
        grid_(grid),
        lanes_(plan.kernel.lanes()),
        order_(lanes_),
        monitor_(journal, function_, std::move(bindings),
                 roster_of(plan.kernel, grid, journal.options.trace), order_) {
    std::uint64_t all_lanes = 0;
    if (__builtin_mul_overflow(std::uint64_t{grid[0]} * grid[1], std::uint64_t{grid[2]} * lanes_,
                               &all_lanes)) {
      throw bad_input("kernel '{}' is launched on 2^64 lanes or more", plan.kernel.name);
    }
    workgroups_ = to_run_ = all_lanes / lanes_;
    if (journal.mode == Mode::Sampled) {
      to_run_ = std::min<std::uint64_t>(workgroups_, kSampleLanes / lanes_);
    }
    const InterpreterOptions& options = journal.options;
    if (plan.may_batch && !options.check && !options.max_steps && journal.mode == Mode::Normal) {
      batch_ =
          static_cast<std::uint32_t>(std::clamp<std::uint64_t>(kBatchLanes / lanes_, 1, to_run_));
    }
    machine_lanes_ = batch_ * lanes_;
    if (journal.mode == Mode::Scrambled) {
      const bool alone = !plan.has_subgroup_ops && all_lanes <= kMostSingleLanes;
      machine_lanes_ = alone ? 1 : std::min(lanes_, kSubgroupSize);
    }
    find_ids();
  }

  void run() {
    const std::uint64_t batches = (to_run_ - 1) / batch_ + 1;
    const Sequence sequence(batches, monitor_.options().reverse, monitor_.mode());
    std::vector<Crew*> waiting;
    Crew* idle = nullptr;
    for (std::uint64_t turn = 0; turn < batches; ++turn) {
      Crew& crew = idle != nullptr ? *idle : add_crew();
      start(crew, sequence[turn] * batch_);
      idle = take_turn(crew) ? nullptr : &crew;
      if (idle == nullptr) waiting.push_back(&crew);
    }
    while (!waiting.empty()) {
      order_.grid_barrier();
      std::erase_if(waiting, [&](Crew* crew) { return !take_turn(*crew); });
    }
    for (const Crew& crew : crews_) {
      for (const Machine& machine : crew.machines) monitor_.count(machine, {to_run_, workgroups_});
    }
    monitor_.check_races();
  }

 private:
  // What runs one workgroup, or one batch of them. It is kept while they wait at a grid barrier.
  struct Crew {
    std::uint64_t workgroup = 0;
    Table<MemoryId, Bytes> shared;
    std::vector<Machine> machines;
  };

  // Each id is a number for the workgroup plus a number for the lane.
  struct Id {
    Builtin builtin{};
    Register holder{};
    std::vector<std::uint32_t> by_lane;
    bool varies = false;
  };

  void find_ids() {
    for (const auto& [value, holder] : plan_.code.inputs) {
      if (function_[value].op != Op::Builtin) continue;
      Id id = {function_[value].builtin(), holder, std::vector<std::uint32_t>(lanes_)};
      for (std::uint32_t lane = 0; lane < lanes_; ++lane)
        id.by_lane[lane] = lane_part(id.builtin, lane);
      id.varies =
          std::any_of(id.by_lane.begin(), id.by_lane.end(), [](auto part) { return part != 0; });
      ids_.push_back(std::move(id));
    }
  }

  std::uint32_t lane_part(Builtin id, std::uint32_t lane) const {
    switch (family_of(id)) {
      case Builtin::GlobalIdX:
      case Builtin::LocalIdX: return point_in(plan_.kernel.workgroup, lane)[axis_of(id)];
      case Builtin::LocalIndex: return lane;
      case Builtin::LaneId: return lane % kSubgroupSize;
      case Builtin::SubgroupId: return lane / kSubgroupSize;
      default: return 0;
    }
  }

  std::uint32_t workgroup_part(Builtin id, std::uint64_t workgroup) const {
    const std::uint32_t axis = axis_of(id);
    switch (family_of(id)) {
      case Builtin::GlobalIdX:
        return point_in(grid_, workgroup)[axis] * plan_.kernel.workgroup[axis];
      case Builtin::GroupIdX: return point_in(grid_, workgroup)[axis];
      case Builtin::GroupCountX: return grid_[axis];
      default: return 0;
    }
  }

  Crew& add_crew() {
    Crew& crew = crews_.emplace_back();
    for (const MemoryId id : function_.memories.ids()) {
      const Memory& memory = function_.memories[id];
      const std::uint64_t bytes = monitor_.views()[id].count * size_of(memory.type.element);
      crew.shared.add(memory.space == Space::Shared ? Bytes::zeros(bytes) : Bytes());
    }
    crew.machines.reserve((lanes_ - 1) / machine_lanes_ + 1);
    for (std::uint32_t lane = 0; lane < lanes_; lane += machine_lanes_) {
      crew.machines.emplace_back(plan_.code, monitor_, machine_lanes_, crew.shared);
    }
    return crew;
  }

  void start(Crew& crew, std::uint64_t workgroup) {
    crew.workgroup = workgroup;
    for (const MemoryId id : crew.shared.ids()) initialise(function_.memories[id], crew.shared[id]);
    const auto batch =
        static_cast<std::uint32_t>(std::min<std::uint64_t>(batch_, to_run_ - workgroup));
    std::uint32_t first = 0;
    for (Machine& machine : crew.machines) {
      const std::uint32_t each = std::min(machine_lanes_, lanes_ - first);
      machine.start(workgroup * lanes_ + first, batch * each);
      for (const Id& id : ids_) {
        if (!id.varies && (batch == 1 || family_of(id.builtin) == Builtin::GroupCountX)) {
          machine.set_uniform(id.holder, {Scalar::U32, workgroup_part(id.builtin, workgroup)});
          continue;
        }
        auto* out = reinterpret_cast<std::uint32_t*>(machine.set_varying(id.holder));
        const std::uint32_t* const by_lane = id.by_lane.data() + first;
        for (std::uint32_t member = 0; member < batch; ++member, out += each) {
          const std::uint32_t base = workgroup_part(id.builtin, workgroup + member);
#pragma omp simd
          for (std::size_t lane = 0; lane < each; ++lane) out[lane] = base + by_lane[lane];
        }
      }
      first += each;
    }
  }

  // True if the crew now waits at a grid barrier, and false if it has finished.
  bool take_turn(Crew& crew) {
    const bool checking = monitor_.options().check;
    if (checking) order_.begin_turn(crew.workgroup);
    const Sequence sequence(crew.machines.size(), monitor_.options().reverse, monitor_.mode());
    while (true) {
      const Command* pause = nullptr;
      for (std::size_t turn = 0; turn < crew.machines.size(); ++turn) {
        if (const Command* reached = crew.machines[sequence[turn]].run()) pause = reached;
      }
      if (pause == nullptr) return false;
      if (function_[pause->source].op == Op::GridBarrier) return true;
      if (checking) order_.barrier();
    }
  }

  const KernelPlan& plan_;
  const Function& function_;
  const Extent3 grid_;
  const std::uint32_t lanes_;
  KernelOrder order_;
  Monitor monitor_;
  std::uint64_t workgroups_ = 0;
  std::uint64_t to_run_ = 0;
  std::uint32_t batch_ = 1;  // Workgroups that run in step.
  std::uint32_t machine_lanes_ = 0;
  std::vector<Id> ids_;
  std::deque<Crew> crews_;
};

}  // namespace

KernelPlan::KernelPlan(const Kernel& kernel)
    : kernel(kernel),
      code(prepare(kernel.function, Slice::whole(kernel.function))),
      has_subgroup_ops(kernel.function.contains(Effect::Subgroup)),
      may_batch(may_batch_workgroups(kernel)) {}

void run_kernel(const KernelPlan& plan, const Extent3& grid, Bindings bindings, Journal& journal) {
  KernelRun(plan, grid, std::move(bindings), journal).run();
}

std::vector<ValueId> order_sensitive_atomics(const Function& function) {
  const Table<ValueId, bool> used = find_used(function);
  Table<MemoryId, std::vector<ValueId>> atomics(function.memories.size());
  for (const ValueId id : function.body.ids()) {
    const Inst& inst = function[id];
    if (info(inst.op).effect == Effect::Atomic) atomics[inst.access().memory].push_back(id);
  }
  std::vector<ValueId> sensitive;
  for (const std::vector<ValueId>& ids : atomics) {
    const auto accumulates = [&](ValueId id) {
      const Op op = function[id].op;
      return !used[id] && op == function[ids[0]].op && info(op).form == Form::Update &&
             op != Op::AtomicExchange;
    };
    if (!std::all_of(ids.begin(), ids.end(), accumulates)) {
      sensitive.insert(sensitive.end(), ids.begin(), ids.end());
    }
  }
  std::sort(sensitive.begin(), sensitive.end());
  return sensitive;
}

}  // namespace vyre::interp
