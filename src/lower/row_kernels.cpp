#include "lower/row_kernels.h"

#include "ir/reduction.h"

namespace vyre {
namespace {

// What the three kernels share. Each team has one point of the domain with `teams_per_row` on the
// reduced axis.
class RowKernel {
 public:
  RowKernel(Scheduler& scheduler, const GroupPlan& plan, const TeamLayout& layout,
            const Dim& teams_per_row)
      : scheduler_(scheduler), plan_(plan), layout_(layout), b_(plan.body()) {
    b_.origin = scheduler.origin;
    Shape teams = plan.extents();
    teams[axis_] = teams_per_row;
    team_count_ = element_count(teams);
    const Team& team = team_.emplace(b_, layout);
    row_ = {.point = unflatten(team.number(), teams), .leader = team.is_leader()};
    if (!team_count_.is_multiple_of(layout.teams)) row_.live = team.number() < b_.dim(team_count_);
  }

  Steps whole_rows() {
    const std::int64_t certain = extent_.constant().value_or(0);
    tile(row_, team_->first_position(), layout_, certain)
        .emit([&](const std::vector<Partials>& stage) {
          std::vector<Op> reductions;
          reductions.reserve(stage.size());
          for (const Partials& partials : stage) reductions.push_back(partials.reduction);
          std::vector<Val> results = team_->join_parts(reductions, team_->fold_own_parts(stage));
          for (std::size_t k = 0; k < stage.size(); ++k) {
            const Literal empty = empty_result_of(reductions[k], results[k].scalar());
            results[k] = select(b_.dim(extent_) == 0, b_.constant(empty), results[k]);
          }
          return results;
        });
    return finish("rows");
  }

  Steps passes(std::uint32_t rounds) {
    for (const std::vector<ValueId>& stage : plan_.stages()) {
      std::vector<Array> parts;
      parts.reserve(stage.size());
      for (const ValueId id : stage) {
        parts.push_back(team_->declare_parts(plan_.body()[id].type.scalar, rounds));
      }
      pass(rounds, [&](Tile& points, Val round) {
        const std::vector<Val> own = team_->fold_own_parts(points.partials(stage, false));
        for (std::size_t k = 0; k < stage.size(); ++k) team_->contribute(parts[k], own[k], round);
      });
      b_.barrier();
      for (std::size_t k = 0; k < stage.size(); ++k) {
        results_.emplace_back(stage[k], team_->fold_parts(plan_.body()[stage[k]].op, parts[k]));
      }
    }
    const auto end = static_cast<ValueId>(plan_.body().body.size());
    pass(rounds, [&](Tile& points, Val) { points.advance(end); });
    return finish("passes");
  }

  Steps blocks(std::span<const MemoryId> results, const std::optional<TeamLayout>& whole) {
    const std::vector<ValueId>& stage = plan_.stages().front();
    std::vector<Op> reductions;
    std::vector<Variable> parts;
    for (const ValueId id : stage) {
      reductions.push_back(plan_.body()[id].op);
      parts.push_back(b_.variable(b_.constant({plan_.body()[id].type.scalar, 0})));
    }
    const Val block = row_.point[axis_];
    by_block(block, whole.has_value(), [&](bool is_whole) {
      const TeamLayout& layout = is_whole ? whole.value_or(layout_) : layout_;
      const Team team(b_, layout);
      const Val position = block * kReductionBlock + team.first_position();
      const std::vector<Val> own = team.fold_own_parts(
          tile(row_, position, layout, is_whole ? layout.reach() : 0).partials(stage, false));
      for (std::size_t k = 0; k < stage.size(); ++k) parts[k].set(own[k]);
    });

    std::vector<Val> own;
    own.reserve(parts.size());
    for (const Variable& part : parts) own.push_back(part.get());
    const std::vector<Val> totals = team_->join_parts(reductions, own);
    when(both(row_.live, row_.leader), [&] {
      for (std::size_t k = 0; k < totals.size(); ++k) {
        b_.array(results[k]).flat().in_bounds().store({team_->number()}, totals[k]);
      }
    });
    return finish("blocks");
  }

 private:
  // The runs of one lane. `certain` of the positions that its team reaches need no guard.
  Tile tile(const Row& row, Val position, const TeamLayout& layout, std::int64_t certain) {
    Point first = row.point;
    first[axis_] = position;
    const Val first_number = run_from(plan_, first, 1, {}).number;
    const std::uint32_t step = layout.lanes * layout.width;
    std::vector<Run> runs;
    for (std::uint32_t k = 0; k < layout.runs; ++k) {
      first[axis_] = position + k * step;
      const bool is_inside = layout.reach() - (layout.runs - 1 - k) * step <= certain;
      const Guard in_row = is_inside ? Guard() : first[axis_] < b_.dim(extent_);
      Run& run = runs.emplace_back(run_from(plan_, first, layout.width, both(row.live, in_row)));
      // As a distance from the first run, a constant one can become part of the address.
      if (axis_ + 1 == first.size()) run.number = first_number + k * step;
    }
    Tile points(plan_, b_, std::move(runs), row);
    points.streaming = scheduler_.exceeds_cache(plan_);
    for (const auto& [reduction, result] : results_) points.provide(reduction, result);
    return points;
  }

  // Emits `body` for whole blocks and for the others, or only for the kind that serves all.
  void by_block(Val block, bool tell_apart, const std::function<void(bool is_whole)>& body) {
    if (!tell_apart) return body(extent_.is_multiple_of(kReductionBlock));
    b_.when(block < b_.dim(extent_ / kReductionBlock), [&] { body(true); }, [&] { body(false); });
  }

  void pass(std::uint32_t rounds, const std::function<void(Tile&, Val round)>& visit) {
    b_.for_range(0, b_.u32(rounds), [&](Val round) {
      const Row row = {row_.point, {}, both(row_.leader, round == 0)};
      const Val position = round * layout_.reach() + team_->first_position();
      const bool has_ragged_end = extent_ != Dim(rounds) * layout_.reach();
      by_block(round * layout_.subgroups + team_->block(), has_ragged_end, [&](bool is_whole) {
        Tile points = tile(row, position, layout_, is_whole ? layout_.reach() : 0);
        visit(points, round);
      });
    });
  }

  Steps finish(std::string_view name) {
    return scheduler_.launch(name, b_.finish(), plan_.group().buffers, layout_.workgroup_lanes(),
                             ceil_div(team_count_, layout_.teams));
  }

  Scheduler& scheduler_;
  const GroupPlan& plan_;
  TeamLayout layout_;
  std::uint32_t axis_ = *plan_.reduced_axis();
  Dim extent_ = plan_.extents()[axis_];
  Dim team_count_;
  Builder b_;
  std::optional<Team> team_;
  Row row_;
  std::vector<std::pair<ValueId, Val>> results_;  // Of the passes made so far.
};

}  // namespace

Steps launch_teams(Scheduler& scheduler, const GroupPlan& plan, const TeamLayout& layout) {
  return RowKernel(scheduler, plan, layout, 1).whole_rows();
}

Steps launch_passes(Scheduler& scheduler, const GroupPlan& plan, const TeamLayout& layout,
                    std::uint32_t rounds) {
  return RowKernel(scheduler, plan, layout, 1).passes(rounds);
}

Steps launch_blocks(Scheduler& scheduler, const GroupPlan& plan, std::span<const MemoryId> results,
                    const TeamLayout& layout, const std::optional<TeamLayout>& whole) {
  const Dim blocks = ceil_div(plan.extents()[*plan.reduced_axis()], kReductionBlock);
  return RowKernel(scheduler, plan, layout, blocks).blocks(results, whole);
}

}  // namespace vyre
