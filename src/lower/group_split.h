// Ways to turn a group with a reduced axis into simpler groups, and to schedule those. They hold
// for any device.
#pragma once

#include "lower/scheduler.h"

namespace vyre {

// For a group without reductions: a map over the points, and one over the rows.
Steps split_into_maps(Scheduler& scheduler, const GroupPlan& plan);

// For a body too large to unroll: stores the operands of the first stage whole, and goes on from
// there.
Steps split_off_operands(Scheduler& scheduler, const GroupPlan& plan);

// Makes the steps that reduce each block of 1024 by itself. The group has one stage, and its stores
// are to be left out. The k-th reduction goes to the k-th of `results`, which are shaped like the
// domain with the number of blocks on the reduced axis.
using BlockSchedule = std::function<Steps(const GroupPlan&, std::span<const MemoryId> results)>;

// For rows that several workgroups must share: reduces the blocks of the first stage, then their
// results, and goes on from there.
Steps split_into_blocks(Scheduler& scheduler, const GroupPlan& plan, std::uint64_t longest_row,
                        const BlockSchedule& reduce_blocks);

}  // namespace vyre
