// The schedule for groups with reductions. A team of lanes keeps a row in registers, so that every
// stage shares one pass over memory. Longer rows are split into blocks, with a pass for each stage.
#include <algorithm>
#include <bit>
#include <cstdlib>

#include "ir/reduction.h"
#include "lower/group_split.h"
#include "lower/team.h"

namespace vyre {
namespace {

std::uint32_t knob(const char* name, std::uint32_t fallback) {
  const char* v = std::getenv(name);
  return v ? std::atoi(v) : fallback;
}  // TUNE

const std::uint32_t kWorkgroupLanes = knob("ROW_LANES", 128);
const std::uint32_t kPointsPerLane =
    knob("ROW_POINTS", 16);  // Aimed at: enough loads in flight, and few registers.
constexpr std::uint32_t kMaxPointsPerLane = 48;
constexpr std::uint32_t kBlockPointsPerLane = kReductionBlock / kSubgroupSize;
// With a free extent, rows up to this length get a kernel of their own.
constexpr std::uint32_t kShortRow = 128;

std::uint32_t divide_up(std::uint32_t a, std::uint32_t b) { return (a + b - 1) / b; }

class RowScheduler {
 public:
  RowScheduler(Scheduler& scheduler, const GroupPlan& plan, std::span<const MemoryId> block_results)
      : scheduler_(scheduler),
        plan_(plan),
        block_results_(block_results),
        axis_(*plan.reduced_axis()),
        extent_(plan.extents()[axis_]),
        interleaved_(axis_ + 1 != plan.extents().size()) {}

  const Dim& extent() const { return extent_; }

  // The longest row worth keeping in one workgroup's registers.
  std::uint32_t capacity() const {
    if (interleaved_) return kReductionBlock;
    // With a single stage, splitting costs no second pass and spreads the work more evenly.
    constexpr std::uint32_t kSingleStageBlocks = 8;
    if (plan_.stages().size() == 1 && !plan_.has_store(true)) {
      return kSingleStageBlocks * kReductionBlock;
    }
    // Half the registers hold the row, and the rest compute.
    const DeviceProfile& profile = scheduler_.profile();
    const std::uint32_t words = std::max(1U, plan_.consecutive_element_size() / 4);
    return std::min(profile.registers / 2 / words,
                    profile.max_workgroup_lanes * kBlockPointsPerLane);
  }

  // For rows, or blocks, of at most `length` points.
  Steps launch_for(std::uint32_t length, bool try_wide = true) const {
    const std::uint32_t width = interleaved_ || !try_wide ? 1 : scheduler_.access_width(plan_);
    return scheduler_.widest(width, extent_, [&](std::uint32_t chosen) {
      return launch(layout_for(std::max(length, 1U), chosen));
    });
  }

  Steps launch(const TeamLayout& layout) const {
    Shape teams = plan_.extents();
    teams[axis_] = block_results_.empty() ? Dim(1) : ceil_div(extent_, kReductionBlock);
    const Dim team_count = element_count(teams);

    Builder b(plan_.body());
    b.origin = scheduler_.origin;
    const Team team(b, layout);
    Row row = {.point = unflatten(team.number(), teams), .leader = team.is_leader()};
    if (!team_count.is_multiple_of(layout.teams)) row.live = team.number() < b.dim(team_count);
    const Val start = block_results_.empty() ? b.u32(0) : row.point[axis_] * kReductionBlock;

    std::vector<Run> runs;
    for (std::uint32_t run = 0; run < layout.runs; ++run) {
      Point first = row.point;
      first[axis_] = start + team.position(run);
      const std::uint32_t end =
          layout.reach() - (layout.runs - 1 - run) * layout.lanes * layout.width;
      const Guard in_row = always_has(end) ? Guard() : first[axis_] < b.dim(extent_);
      runs.push_back(run_from(plan_, first, layout.width, both(row.live, in_row)));
    }
    Tile tile(plan_, b, std::move(runs), row);
    tile.streaming = scheduler_.exceeds_cache(plan_);
    if (block_results_.empty()) {
      tile.emit([&](const std::vector<Partials>& stage) { return reduce_row(b, team, stage); });
    } else {
      store_block_results(b, team, tile, both(row.live, row.leader));
    }
    return scheduler_.launch(block_results_.empty() ? "rows" : "blocks", b.finish(),
                             plan_.group().buffers, layout.workgroup_lanes(),
                             ceil_div(team_count, layout.teams));
  }

 private:
  TeamLayout layout_for(std::uint32_t length, std::uint32_t width) const {
    TeamLayout layout = {.width = width, .interleaved = interleaved_};
    const std::uint32_t aim = interleaved_ ? kBlockPointsPerLane : std::max(kPointsPerLane, width);
    layout.lanes = std::min(kSubgroupSize, std::bit_ceil(divide_up(length, aim)));
    if (length > kSubgroupSize * kMaxPointsPerLane) {
      layout.blocks = divide_up(length, kReductionBlock);
      length = kReductionBlock;
    }
    layout.runs = divide_up(length, layout.lanes * width);
    layout.teams = std::max(interleaved_ ? kSubgroupSize : 1U,
                            kWorkgroupLanes / (layout.lanes * layout.blocks));
    return layout;
  }

  // Whether the positions up to `end` are in every row, or in every block.
  bool always_has(std::uint32_t end) const {
    if (!block_results_.empty()) return extent_.is_multiple_of(kReductionBlock);
    return extent_.constant().value_or(0) >= end;
  }

  std::vector<Val> reduce_row(Builder& b, const Team& team,
                              const std::vector<Partials>& stage) const {
    std::vector<Val> results = team.reduce(stage);
    for (std::size_t k = 0; k < stage.size(); ++k) {
      const Literal empty = empty_result_of(stage[k].reduction, results[k].scalar());
      results[k] = select(b.dim(extent_) == 0, b.constant(empty), results[k]);
    }
    return results;
  }

  void store_block_results(Builder& b, const Team& team, Tile& tile, const Guard& leader) const {
    const std::vector<Val> results = team.reduce(tile.partials(plan_.stages().front(), false));
    when(leader, [&] {
      for (std::size_t k = 0; k < results.size(); ++k) {
        b.array(block_results_[k]).flat().in_bounds().store({team.number()}, results[k]);
      }
    });
  }

  Scheduler& scheduler_;
  const GroupPlan& plan_;
  std::span<const MemoryId> block_results_;  // Empty if a team reduces a whole row.
  std::uint32_t axis_;
  Dim extent_;
  bool interleaved_;
};

}  // namespace

Steps launch_teams(Scheduler& scheduler, const GroupPlan& plan, const TeamLayout& layout) {
  return RowScheduler(scheduler, plan, {}).launch(layout);
}

Steps schedule_rows(Scheduler& scheduler, const GroupPlan& plan, std::uint64_t longest_row) {
  const RowScheduler rows(scheduler, plan, {});
  const std::optional<std::int64_t> length = rows.extent().constant();
  // The results of blocks are a thousandth of the data, and do not earn kernels for special cases.
  const bool is_main_pass = length || longest_row == Scheduler::kAnyLength;
  const auto in_blocks = [&] {
    return split_into_blocks(
        scheduler, plan, longest_row,
        [&](const GroupPlan& stage, std::span<const MemoryId> results) {
          return RowScheduler(scheduler, stage, results).launch_for(kReductionBlock, is_main_pass);
        });
  };
  const auto in_one_block = [&] { return rows.launch_for(kReductionBlock, is_main_pass); };

  if (plan.updates_row_in_place()) return in_blocks();
  if (length) {
    if (*length > rows.capacity()) return in_blocks();
    return rows.launch_for(static_cast<std::uint32_t>(std::max<std::int64_t>(*length, 0)));
  }
  if (longest_row <= kReductionBlock) {
    return rows.launch_for(static_cast<std::uint32_t>(longest_row), false);
  }
  const auto in_any_blocks = [&] {
    return scheduler.if_less(kReductionBlock, rows.extent(), in_blocks, in_one_block);
  };
  if (!is_main_pass) return in_any_blocks();
  return scheduler.if_less(kShortRow, rows.extent(), in_any_blocks,
                           [&] { return rows.launch_for(kShortRow); });
}

}  // namespace vyre
