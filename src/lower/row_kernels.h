// The kernels in which teams of lanes reduce the rows of a group. row_schedule.cpp chooses among
// them, and their layouts.
#pragma once

#include "lower/scheduler.h"
#include "lower/team.h"

namespace vyre {

// Every row in the registers of one team, whose reach must cover it, so that all stages share one
// pass over memory.
Steps launch_teams(Scheduler& scheduler, const GroupPlan& plan, const TeamLayout& layout);

// A workgroup for each row, which it passes over in `rounds` for each stage and once more to store.
Steps launch_passes(Scheduler& scheduler, const GroupPlan& plan, const TeamLayout& layout,
                    std::uint32_t rounds);

// A team for each block, as a BlockSchedule. With `whole`, the blocks that reach no end of a row
// take that layout, and need no guards. The two layouts differ only in width and runs.
Steps launch_blocks(Scheduler& scheduler, const GroupPlan& plan, std::span<const MemoryId> results,
                    const TeamLayout& layout, const std::optional<TeamLayout>& whole);

}  // namespace vyre
