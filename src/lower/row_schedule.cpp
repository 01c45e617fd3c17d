// The schedule for groups with reductions. A team of lanes keeps a row in registers, so that every
// stage shares one pass over memory. Longer rows take a pass for each stage: in one workgroup, out
// of the cache, if there are many, and otherwise split into blocks.
#include <algorithm>
#include <bit>

#include "ir/reduction.h"
#include "lower/group_split.h"
#include "lower/team.h"

namespace vyre {
namespace {

constexpr std::uint32_t kWorkgroupLanes = 128;
constexpr std::uint32_t kPointsPerLane = 16;     // Enough loads in flight, in few registers.
constexpr std::uint32_t kMaxPointsPerLane = 48;  // Before a row is shared among subgroups.
constexpr std::uint32_t kBlockPointsPerLane = kReductionBlock / kSubgroupSize;
// Memory moves in sectors, which the lanes of a team should fill with each access.
constexpr std::uint32_t kSectorBytes = 32;
// These bound the shared memory and the code of a kernel that makes several passes.
constexpr std::uint32_t kMaxPassBlocks = 256;
constexpr std::size_t kMaxPasses = 3;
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
    if (is_single_pass()) {
      return kSingleStageBlocks * kReductionBlock;
    }
    // Half the registers hold the row, and the rest compute.
    const DeviceProfile& profile = scheduler_.profile();
    const std::uint32_t words = std::max(1U, plan_.consecutive_element_size() / 4);
    return std::min(profile.registers / 2 / words,
                    profile.max_workgroup_lanes * kBlockPointsPerLane);
  }

  // Whether to give each long row to one workgroup, whose later passes find it in the cache. That
  // needs a row for most processors, and the blocks' results must fold as one block.
  bool suits_passes(std::int64_t length) const {
    const auto points = element_count(plan_.extents()).constant();
    return !interleaved_ && !is_single_pass() &&
           length <= std::int64_t{kReductionBlock} * kMaxPassBlocks &&
           plan_.stages().size() <= kMaxPasses &&
           (!points || *points / length >= scheduler_.profile().processors / 2);
  }

  Steps launch_passes(std::uint32_t length) const {
    const std::uint32_t blocks = divide_up(length, kReductionBlock);
    const std::uint32_t rounds =
        divide_up(blocks, scheduler_.profile().max_workgroup_lanes / kSubgroupSize);
    return scheduler_.widest(scheduler_.access_width(plan_), extent_, [&](std::uint32_t width) {
      return launch_passes({.width = width,
                            .lanes = kSubgroupSize,
                            .runs = kBlockPointsPerLane / width,
                            .subgroups = divide_up(blocks, rounds)},
                           rounds);
    });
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

    Tile tile(plan_, b, runs_from(row, start + team.first_position(), layout, certain_length()),
              row);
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
  bool is_single_pass() const { return plan_.stages().size() == 1 && !plan_.has_store(true); }

  std::uint32_t lanes_for(std::uint32_t length, std::uint32_t width) const {
    if (interleaved_) return std::bit_ceil(divide_up(length, kBlockPointsPerLane));
    const std::uint32_t run_bytes = width * std::max(1U, plan_.consecutive_element_size());
    const std::uint32_t for_sectors = std::min(kSectorBytes / run_bytes, divide_up(length, width));
    const std::uint32_t for_registers = divide_up(length, std::max(kPointsPerLane, width));
    return std::min(kSubgroupSize, std::bit_ceil(std::max(for_sectors, for_registers)));
  }

  TeamLayout layout_for(std::uint32_t length, std::uint32_t width) const {
    TeamLayout layout = {
        .width = width, .lanes = lanes_for(length, width), .interleaved = interleaved_};
    if (length > kSubgroupSize * kMaxPointsPerLane) {
      layout.subgroups = divide_up(length, kReductionBlock);
      length = kReductionBlock;
    }
    layout.runs = divide_up(length, layout.lanes * width);
    layout.teams = std::max(interleaved_ ? kSubgroupSize : 1U,
                            kWorkgroupLanes / (layout.lanes * layout.subgroups));
    return layout;
  }

  // How many positions every row, or every block, is sure to have.
  std::int64_t certain_length() const {
    if (block_results_.empty()) return extent_.constant().value_or(0);
    return extent_.is_multiple_of(kReductionBlock) ? kReductionBlock : 0;
  }

  // The runs of one lane. `certain` of the positions that its team reaches need no guard.
  std::vector<Run> runs_from(const Row& row, Val position, const TeamLayout& layout,
                             std::int64_t certain) const {
    Point first = row.point;
    first[axis_] = position;
    const Val first_number = run_from(plan_, first, 1, {}).number;
    const std::uint32_t step = layout.lanes * layout.width;
    std::vector<Run> runs;
    for (std::uint32_t k = 0; k < layout.runs; ++k) {
      first[axis_] = position + k * step;
      const bool is_inside = layout.reach() - (layout.runs - 1 - k) * step <= certain;
      const Guard in_row = is_inside ? Guard() : first[axis_] < position.builder().dim(extent_);
      Run& run = runs.emplace_back(run_from(plan_, first, layout.width, both(row.live, in_row)));
      // As a distance from the first run, a constant one can become part of the address.
      if (!interleaved_) run.number = first_number + k * step;
    }
    return runs;
  }

  Steps launch_passes(const TeamLayout& layout, std::uint32_t rounds) const {
    Shape rows = plan_.extents();
    rows[axis_] = 1;
    Builder b(plan_.body());
    b.origin = scheduler_.origin;
    const Team team(b, layout);
    std::vector<std::pair<ValueId, Val>> results;

    // Only the last round, which reaches the end of the row, pays for guards.
    const auto pass = [&](const std::function<void(Tile&, Val round)>& visit) {
      const auto round_of = [&](Val round, std::int64_t certain) {
        const Row row = {unflatten(team.number(), rows), {}, both(team.is_leader(), round == 0)};
        const Val position = round * layout.reach() + team.first_position();
        Tile tile(plan_, b, runs_from(row, position, layout, certain), row);
        for (const auto& [reduction, result] : results) tile.provide(reduction, result);
        visit(tile, round);
      };
      const auto whole_rounds = static_cast<std::uint32_t>(certain_length() / layout.reach());
      b.for_range(0, b.u32(whole_rounds), [&](Val round) { round_of(round, layout.reach()); });
      // Without a scope of its own, its values would stay in registers from pass to pass.
      b.for_range(whole_rounds, b.u32(rounds),
                  [&](Val round) { round_of(round, certain_length() % layout.reach()); });
    };

    for (const std::vector<ValueId>& stage : plan_.stages()) {
      std::vector<Array> blocks;
      blocks.reserve(stage.size());
      for (const ValueId id : stage)
        blocks.push_back(team.declare_parts(plan_.body()[id].type.scalar, rounds));
      pass([&](Tile& tile, Val round) {
        const std::vector<Partials> partials = tile.partials(stage, false);
        for (std::size_t k = 0; k < stage.size(); ++k)
          team.contribute(blocks[k], partials[k], round);
      });
      b.barrier();
      for (std::size_t k = 0; k < stage.size(); ++k) {
        results.emplace_back(stage[k], team.fold_parts(plan_.body()[stage[k]].op, blocks[k]));
      }
    }
    pass([&](Tile& tile, Val) { tile.advance(static_cast<ValueId>(plan_.body().body.size())); });
    return scheduler_.launch("passes", b.finish(), plan_.group().buffers, layout.workgroup_lanes(),
                             element_count(rows));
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
    if (*length > rows.capacity()) {
      return rows.suits_passes(*length) ? rows.launch_passes(static_cast<std::uint32_t>(*length))
                                        : in_blocks();
    }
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
