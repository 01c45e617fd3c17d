// The SIMD schedule for reductions along an axis other than the last. Each lane has a row of its
// own, and a workgroup walks down a strip of columns that is wide enough for memory to stream.
#include <algorithm>
#include <bit>

#include "ir/reduction.h"
#include "lower/group_split.h"
#include "lower/simd_schedule.h"
#include "lower/team.h"

namespace vyre {
namespace {

constexpr std::uint32_t kWidestStrip = 1024;
constexpr std::uint32_t kNarrowestStrip = 128;
constexpr std::uint32_t kStripsPerProcessor = 4;
constexpr std::uint32_t kMostRuns = 8;  // Positions on the reduced axis that are read together.

class ColumnScheduler {
 public:
  ColumnScheduler(Scheduler& scheduler, const GroupPlan& plan, std::uint64_t longest_row)
      : scheduler_(scheduler),
        plan_(plan),
        axis_(*plan.reduced_axis()),
        extent_(plan.extents()[axis_]),
        longest_(static_cast<std::uint32_t>(std::min<std::uint64_t>(longest_row, kReductionBlock))),
        b_(plan.body()) {
    b_.origin = scheduler.origin;
  }

  // As many as keep the code small.
  static std::uint32_t most_runs(const GroupPlan& plan) {
    const std::size_t runs = kMaxUnrolledCost / std::max<std::size_t>(cost_of(plan.body()), 1);
    return std::bit_floor(static_cast<std::uint32_t>(std::clamp<std::size_t>(runs, 1, kMostRuns)));
  }

  // For rows that fit in registers.
  Steps whole_rows() {
    const Shape grid = grid_with(1);
    const std::uint32_t width = strip_width(grid);
    const LinePiece strip = line_piece(b_, grid, width);
    sweep(strip.stretch, [&](Val column, const Guard& live, Val) {
      const Point point = moved(strip.point, grid.size() - 1, column);
      Tile tile = tile_at(point, live, b_.u32(0), std::max(longest_, 1U), 1);
      tile.streaming = scheduler_.exceeds_cache(plan_);
      tile.emit([&](const std::vector<Partials>& stage) {
        std::vector<Val> results;
        for (const Partials& partials : stage) {
          const Val result = fold(partials);
          const Literal empty = empty_result_of(partials.reduction, result.scalar());
          results.push_back(select(b_.dim(extent_) == 0, b_.constant(empty), result));
        }
        return results;
      });
    });
    return scheduler_.launch("columns", b_.finish(), plan_.group().buffers, kSubgroupSize,
                             line_piece_count(grid, width));
  }

  // Folding by halves joins positions 512 apart first, and neighbours last. So a leaf of the tree
  // is a few positions at equal distances, and leaves are visited in bit-reversed order. Like the
  // carries of a binary counter, each joins the finished subtrees that wait for it on a stack.
  Steps blocks(std::span<const MemoryId> block_results) {
    const std::vector<ValueId>& stage = plan_.stages().front();
    const Shape grid = grid_with(ceil_div(extent_, kReductionBlock));
    const std::uint32_t width = strip_width(grid);
    const LinePiece strip = line_piece(b_, grid, width);
    const std::uint32_t runs = std::min(most_runs(plan_), std::bit_ceil(longest_));
    const std::uint32_t leaves = std::bit_ceil(longest_) / runs;
    const auto height = static_cast<std::uint32_t>(std::countr_zero(leaves));
    const std::uint32_t vectors = width / kSubgroupSize;  // In one level of a stack.
    std::vector<Array> stacks;
    stacks.reserve(stage.size());
    for (const ValueId id : stage) {
      stacks.push_back(
          declare_scratch(b_, Space::Local, plan_.body()[id].type.scalar, (height + 1) * vectors));
    }

    b_.for_range(b_.u32(0), leaves, [&](Val leaf) {
      const Val first = strip.point[axis_] * kReductionBlock +
                        (apply(Op::ReverseBits, {leaf}) >> (32 - height) % 32);
      const Val carries = apply(Op::Ctz, {~leaf});
      sweep(strip.stretch, [&](Val column, const Guard& live, Val visit) {
        const Point point = moved(strip.point, grid.size() - 1, column);
        const auto operands = tile_at(point, live, first, runs, leaves).partials(stage, false);
        for (std::size_t k = 0; k < stage.size(); ++k) {
          const Variable subtree = b_.variable(fold(operands[k]));
          b_.for_range(b_.u32(0), carries, [&](Val level) {
            const Val earlier = stacks[k][level * vectors + visit];
            subtree.set(apply(combiner_of(operands[k].reduction), {earlier, subtree.get()}));
          });
          stacks[k].store({carries * vectors + visit}, subtree.get());
        }
      });
    });

    sweep(strip.stretch, [&](Val column, const Guard& live, Val visit) {
      Val number = strip.point[0];
      for (std::size_t axis = 1; axis < grid.size(); ++axis) {
        number =
            number * b_.dim(grid[axis]) + (axis + 1 < grid.size() ? strip.point[axis] : column);
      }
      for (std::size_t k = 0; k < stage.size(); ++k) {
        const Val root = stacks[k][visit + height * vectors];
        when(live, [&] { b_.array(block_results[k]).flat().in_bounds().store({number}, root); });
      }
    });
    return scheduler_.launch("column_blocks", b_.finish(), plan_.group().buffers, kSubgroupSize,
                             line_piece_count(grid, width));
  }

 private:
  Shape grid_with(const Dim& per_row) const {
    Shape grid = plan_.extents();
    grid[axis_] = per_row;
    return grid;
  }

  std::uint32_t strip_width(const Shape& grid) const {
    const std::int64_t enough = std::int64_t{kStripsPerProcessor} * scheduler_.profile().processors;
    std::uint32_t width = kWidestStrip;
    while (width > kNarrowestStrip &&
           line_piece_count(grid, width).constant().value_or(enough) < enough) {
      width /= 2;
    }
    return width;
  }

  // The body at `count` positions of the row of `point`: `first`, `first + step` and so on.
  Tile tile_at(const Point& point, const Guard& live, Val first, std::uint32_t count,
               std::uint32_t step) {
    const bool all_exist = extent_.is_multiple_of(kReductionBlock) && extent_ != 0 && step > 1;
    std::vector<Run> runs;
    for (std::uint32_t k = 0; k < count; ++k) {
      const Val position = first + k * step;
      const Guard in_row = all_exist ? Guard() : position < b_.dim(extent_);
      runs.push_back(run_from(plan_, moved(point, axis_, position), 1, both(live, in_row)));
    }
    Tile tile(plan_, b_, std::move(runs), Row{.point = point, .live = live});
    return tile;
  }

  static Val fold(const Partials& partials) {
    std::vector<Val> values;
    values.reserve(partials.values.size());
    for (const std::vector<Val>& run : partials.values) values.push_back(run[0]);
    return fold_by_halves(combiner_of(partials.reduction), values);
  }

  Scheduler& scheduler_;
  const GroupPlan& plan_;
  std::uint32_t axis_;
  Dim extent_;
  std::uint32_t longest_;  // Of a row, or of a block.
  Builder b_;
};

}  // namespace

Steps schedule_simd_columns(Scheduler& scheduler, const GroupPlan& plan,
                            std::uint64_t longest_row) {
  if (longest_row <= ColumnScheduler::most_runs(plan)) {
    return ColumnScheduler(scheduler, plan, longest_row).whole_rows();
  }
  return split_into_blocks(scheduler, plan, longest_row,
                           [&](const GroupPlan& stage, std::span<const MemoryId> results) {
                             return ColumnScheduler(scheduler, stage, longest_row).blocks(results);
                           });
}

}  // namespace vyre
