// The SIMD schedule for reductions whose lanes lie along the row. A workgroup makes one pass over
// its row for each stage, and a last one for the stores. Only the first reads from memory, since
// the row then fits in a cache, and costly values are kept from one pass for the next.
#include <algorithm>
#include <bit>
#include <map>

#include "ir/reduction.h"
#include "lower/group_split.h"
#include "lower/row_kernels.h"
#include "lower/simd_schedule.h"

namespace vyre {
namespace {

// Short rows take the fewest lanes, from kNarrowestTeam up, that have at most kMostRuns points
// each.
constexpr std::uint32_t kNarrowestTeam = 8;
constexpr std::uint32_t kMostRuns = 4;
constexpr std::uint32_t kLongestRowInRegisters = kMostRuns * kSubgroupSize;
// Two levels of the tree.
constexpr std::uint32_t kLongestRow = kReductionBlock * kReductionBlock;
// Longer rows are shared among workgroups, if there are too few rows to occupy the processors.
constexpr std::uint32_t kLongestUnsharedRow = 64 * kReductionBlock;
constexpr std::uint32_t kRowsPerProcessor = 2;
// With fewer columns than this, lanes do better to lie along the reduced axis, stride or not.
constexpr std::int64_t kFewestColumns = 8;
// Storing a value and loading it again costs about as much as this many instructions.
constexpr std::size_t kCostWorthKeeping = 8;

std::uint32_t divide_up(std::uint32_t a, std::uint32_t b) { return (a + b - 1) / b; }

// Collects one reduction's operands during a pass.
class Accumulator {
 public:
  Accumulator(Builder& b, const Inst& reduction, std::uint32_t longest_row)
      : b_(b),
        op_(reduction.op),
        type_(reduction.type.scalar),
        neutral_(b.constant(neutral_of(op_, type_))),
        vectors_(std::max(1U, divide_up(std::min(longest_row, kReductionBlock), kSubgroupSize))),
        blocks_(divide_up(longest_row, kReductionBlock)) {
    if (op_ != Op::AxisSum || !is_float(type_)) {
      running_ = b.variable(key_of(neutral_));
      return;
    }
    block_ = declare_scratch(b, Space::Local, type_, vectors_);
    if (blocks_ > 1) block_sums_ = declare_scratch(b, Space::Shared, type_, blocks_);
  }

  bool is_ordered() const { return block_.has_value(); }

  void add(Val visit, Val operand) const {
    if (is_ordered()) {
      block_->store({visit}, operand);
    } else {
      running_->set(apply(key_combiner(), {running_->get(), key_of(operand)}));
    }
  }

  // Of a row with several blocks.
  void end_block(Val number, Val count) const {
    if (!is_ordered()) return;
    const Val sum = fold_block(count);
    b_.when(b_.builtin(Builtin::LocalIdX) == 0, [&] { block_sums_->store({number}, sum); });
  }

  // After a barrier. `count` is the length of the row.
  Val result(Val count) const {
    if (!is_ordered()) return value_of(subgroup_fold(key_combiner(), running_->get()));
    if (!block_sums_) return fold_block(count);
    const Val blocks = (count + (kReductionBlock - 1)) / kReductionBlock;
    std::vector<Val> sums;
    for (std::uint32_t first = 0; first < blocks_; first += kSubgroupSize) {
      const Val number = b_.builtin(Builtin::LocalIdX) + first;
      sums.push_back(b_.guarded(number < blocks, [&] { return (*block_sums_)[number]; }, neutral_));
    }
    return subgroup_fold(Op::Add, fold_by_halves(Op::Add, sums));
  }

 private:
  Val fold_block(Val count) const {
    const Val filled = (count + (kSubgroupSize - 1)) / kSubgroupSize;
    b_.for_range(filled, vectors_, [&](Val visit) { block_->store({visit}, neutral_); });
    return subgroup_fold(Op::Add, fold_vectors(0, 1));
  }

  // As fold_by_halves, but each vector is loaded only when its turn comes, to spare registers.
  Val fold_vectors(std::uint32_t first, std::uint32_t stride) const {
    if (first + stride >= vectors_) return (*block_)[b_.u32(first)];
    const Val left = fold_vectors(first, 2 * stride);
    return left + fold_vectors(first + stride, 2 * stride);
  }

  // An exact float maximum is a chain of several instructions, which a running result would wait
  // for at every step. So floats become integer keys in the same order. Bitcast makes every NaN the
  // largest, and a minimum is the maximum of the negated values.
  Op key_combiner() const { return is_float(type_) ? Op::Max : combiner_of(op_); }
  Val mirrored(Val value) const { return op_ == Op::AxisMin ? -value : value; }
  Val flip_negatives(Val bits) const {
    return bits ^ ((bits >> (bits_of(type_) - 1)) & (sign_bit_of(type_) - 1));
  }
  Val key_of(Val value) const {
    if (!is_float(type_)) return value;
    return flip_negatives(
        bitcast(type_ == Scalar::F32 ? Scalar::I32 : Scalar::I64, mirrored(value)));
  }
  Val value_of(Val key) const {
    return is_float(type_) ? mirrored(bitcast(type_, flip_negatives(key))) : key;
  }

  Builder& b_;
  Op op_;
  Scalar type_;
  Val neutral_;
  std::uint32_t vectors_;  // In a block.
  std::uint32_t blocks_;
  std::optional<Variable> running_;  // Where order cannot matter.
  std::optional<Array> block_;       // Otherwise the operands of a block wait here for its tree.
  std::optional<Array> block_sums_;
};

// The values that stand outside every scope, other than leaves and variables.
std::vector<ValueId> top_level_values(const Function& body) {
  std::vector<ValueId> values;
  int depth = 0;
  for (const ValueId id : body.body.ids()) {
    const Inst& inst = body[id];
    depth += opens_scope(inst.op) ? 1 : inst.op == Op::End ? -1 : 0;
    if (depth == 0 && inst.type.is_scalar() && !is_leaf(inst.op) && inst.op != Op::Var) {
      values.push_back(id);
    }
  }
  return values;
}

// The kernel for rows, or for blocks of rows, of at most `longest` points.
class RowKernel {
 public:
  RowKernel(Scheduler& scheduler, const GroupPlan& plan, std::uint32_t longest)
      : scheduler_(scheduler),
        plan_(plan),
        body_(plan.body()),
        axis_(*plan.reduced_axis()),
        extent_(plan.extents()[axis_]),
        longest_(longest),
        values_(top_level_values(body_)),
        b_(body_) {
    b_.origin = scheduler.origin;
  }

  Steps whole_rows() {
    const Dim rows = begin(1);
    const Stretch row = {b_.u32(0), b_.dim(extent_), longest_,
                         extent_.is_multiple_of(kSubgroupSize)};
    choose_kept_values();
    for (const std::vector<ValueId>& stage : plan_.stages()) {
      row_->advance(stage.back());
      const std::vector<Val> results = reduce(stage, row);
      for (std::size_t k = 0; k < stage.size(); ++k) {
        const Literal empty = empty_result_of(body_[stage[k]].op, results[k].scalar());
        row_->provide(stage[k], select(row.count == 0, b_.constant(empty), results[k]));
      }
    }
    const auto end = static_cast<ValueId>(body_.body.size());
    row_->advance(end);
    const auto store = [&](Val position, const Guard& live) {
      tile_at(position, live, end).advance(end);
    };
    if (plan_.needs_last_pass() && axis_ + 1 == point_.size()) {
      sweep_line(plan_, point_, row, store);
    } else if (plan_.needs_last_pass()) {
      sweep(row, [&](Val position, const Guard& live, Val) { store(position, live); });
    }
    return scheduler_.launch("rows", b_.finish(), plan_.group().buffers, kSubgroupSize, rows);
  }

  Steps blocks(std::span<const MemoryId> block_results) {
    const Dim blocks = begin(ceil_div(extent_, kReductionBlock));
    const std::vector<ValueId>& stage = plan_.stages().front();
    row_->advance(stage.back(), false);
    const std::vector<Val> results =
        reduce(stage, piece_of(extent_, kReductionBlock, point_[axis_]));
    b_.when(b_.builtin(Builtin::LocalIdX) == 0, [&] {
      for (std::size_t k = 0; k < results.size(); ++k) {
        b_.array(block_results[k])
            .flat()
            .in_bounds()
            .store({b_.builtin(Builtin::GroupIdX)}, results[k]);
      }
    });
    return scheduler_.launch("blocks", b_.finish(), plan_.group().buffers, kSubgroupSize, blocks);
  }

 private:
  // Finds this workgroup's row, and gives the number of workgroups.
  Dim begin(const Dim& per_row) {
    Shape grid = plan_.extents();
    grid[axis_] = per_row;
    point_ = unflatten(b_.builtin(Builtin::GroupIdX), grid);
    row_.emplace(plan_, b_, std::vector<Run>(),
                 Row{.point = point_, .leader = b_.builtin(Builtin::LocalIdX) == 0});
    return element_count(grid);
  }

  // The end of the first pass that reaches `id`.
  ValueId end_of_pass(ValueId id) const {
    for (const std::vector<ValueId>& stage : plan_.stages()) {
      if (id <= stage.back()) return stage.back();
    }
    return static_cast<ValueId>(body_.body.size());
  }

  // Keeps the costly values that a later pass needs, as far as there is room.
  void choose_kept_values() {
    Table<ValueId, ValueId> last_use(body_.body.size());
    for (const ValueId id : body_.body.ids()) {
      for (const ValueId operand : body_.operands(body_[id])) last_use[operand] = id;
    }
    std::uint64_t room = scheduler_.profile().shared_bytes / 2;
    Table<ValueId, std::size_t> cost(body_.body.size(), 0);
    for (const ValueId id : values_) {
      const Inst& inst = body_[id];
      if (!plan_.varies(id)) continue;
      const bool is_simple = info(inst.op).effect == Effect::None || plan_.stream(id);
      cost[id] = is_simple ? 1 : kCostWorthKeeping;
      for (const ValueId operand : body_.operands(inst)) cost[id] += cost[operand];
      cost[id] = std::min(cost[id], kCostWorthKeeping);
      const std::uint64_t bytes = std::uint64_t{longest_} * size_of(inst.type.scalar);
      if (cost[id] == kCostWorthKeeping && last_use[id] > end_of_pass(id) && bytes <= room) {
        kept_.emplace(id,
                      declare_scratch(b_, Space::Shared, inst.type.scalar, std::max(longest_, 1U)));
        room -= bytes;
        cost[id] = 1;
      }
    }
  }

  // The body at one position, in the pass that ends at `end`. It takes the row's own values, and
  // those that earlier passes kept; the instructions that they replace are left dead.
  Tile tile_at(Val position, const Guard& live, ValueId end) {
    const bool is_last_pass = index_of(end) == body_.body.size();
    Tile tile(plan_, b_, {run_from(plan_, moved(point_, axis_, position), 1, live)},
              Row{.point = point_, .leader = b_.boolean(false)});
    tile.streaming = is_last_pass && scheduler_.exceeds_cache(plan_);
    for (const ValueId id : values_) {
      if (id >= end) break;
      const auto kept = kept_.find(id);
      if (plan_.varies(id) && kept == kept_.end()) continue;
      tile.advance(static_cast<ValueId>(index_of(id) + 1), is_last_pass);
      if (!plan_.varies(id)) {
        if (!is_reduction(id) || end_of_pass(id) < end) tile.provide(id, row_->value(id));
      } else if (end_of_pass(id) == end) {
        when(live, [&] { kept->second.store({position}, tile.value(id)); });
      } else {
        const auto load = [&] { return kept->second[position]; };
        tile.provide(
            id, live ? b_.guarded(*live, load, b_.constant({body_[id].type.scalar, 0})) : load());
      }
    }
    return tile;
  }

  bool is_reduction(ValueId id) const { return info(body_[id].op).effect == Effect::Reduction; }

  // One pass, which gives the results of `stage` to all lanes.
  std::vector<Val> reduce(const std::vector<ValueId>& stage, const Stretch& row) {
    std::vector<Accumulator> accumulators;
    accumulators.reserve(stage.size());
    for (const ValueId id : stage) accumulators.emplace_back(b_, body_[id], row.longest);
    const auto collect = [&](Val position, const Guard& live, Val visit) {
      const std::vector<Partials> operands =
          tile_at(position, live, stage.back()).partials(stage, false);
      for (std::size_t k = 0; k < stage.size(); ++k) {
        accumulators[k].add(visit, operands[k].values[0][0]);
      }
    };
    const bool is_ordered = std::any_of(accumulators.begin(), accumulators.end(),
                                        [](const Accumulator& each) { return each.is_ordered(); });
    if (is_ordered && row.longest > kReductionBlock) {
      b_.for_range(b_.u32(0), b_.dim(ceil_div(extent_, kReductionBlock)), [&](Val number) {
        const Stretch block = piece_of(extent_, kReductionBlock, number);
        sweep(block, collect);
        for (const Accumulator& each : accumulators) each.end_block(number, block.count);
      });
    } else {
      sweep(row, collect);
    }
    // The last pass may give a position to another lane than the one that loaded it, or kept its
    // values. In a workgroup of one subgroup this costs nothing.
    b_.barrier();

    std::vector<Val> results;
    results.reserve(stage.size());
    for (const Accumulator& each : accumulators) results.push_back(each.result(row.count));
    return results;
  }

  Scheduler& scheduler_;
  const GroupPlan& plan_;
  const Function& body_;
  std::uint32_t axis_;
  Dim extent_;
  std::uint32_t longest_;
  std::vector<ValueId> values_;
  Builder b_;
  Point point_;
  std::optional<Tile> row_;  // The instructions that do not vary along the row.
  std::map<ValueId, Array> kept_;
};

// Rows this short stay in registers, and several may share a subgroup.
Steps launch_short_rows(Scheduler& scheduler, const GroupPlan& plan, std::uint32_t longest) {
  const std::uint32_t lanes =
      std::bit_ceil(std::max(std::min(longest, kNarrowestTeam), divide_up(longest, kMostRuns)));
  return launch_teams(scheduler, plan,
                      {.lanes = lanes,
                       .runs = std::max(1U, divide_up(longest, lanes)),
                       .teams = kSubgroupSize / lanes});
}

bool has_few_rows(const Scheduler& scheduler, const GroupPlan& plan) {
  Shape rows = plan.extents();
  rows[*plan.reduced_axis()] = 1;
  const std::optional<std::int64_t> count = element_count(rows).constant();
  return count && *count < std::int64_t{kRowsPerProcessor} * scheduler.profile().processors;
}

}  // namespace

Steps schedule_simd_rows(Scheduler& scheduler, const GroupPlan& plan, std::uint64_t longest_row) {
  const std::uint32_t axis = *plan.reduced_axis();
  const Dim& extent = plan.extents()[axis];
  if (const auto length = extent.constant()) longest_row = std::max<std::int64_t>(*length, 0);
  const Dim& columns = plan.extents().back();
  if (axis + 1 != plan.extents().size() &&
      columns.constant().value_or(kFewestColumns) >= kFewestColumns) {
    return schedule_simd_columns(scheduler, plan, longest_row);
  }

  const auto in_blocks = [&] {
    return split_into_blocks(scheduler, plan, longest_row,
                             [&](const GroupPlan& stage, std::span<const MemoryId> results) {
                               return RowKernel(scheduler, stage, kReductionBlock).blocks(results);
                             });
  };
  if (plan.updates_row_in_place()) return in_blocks();
  if (longest_row <= kLongestRowInRegisters) {
    return launch_short_rows(scheduler, plan, static_cast<std::uint32_t>(longest_row));
  }
  const std::uint32_t limit =
      extent.constant() && !has_few_rows(scheduler, plan) ? kLongestRow : kLongestUnsharedRow;
  const auto longest = static_cast<std::uint32_t>(std::min<std::uint64_t>(longest_row, limit));
  const auto whole = [&] { return RowKernel(scheduler, plan, longest).whole_rows(); };
  return longest_row <= limit ? whole() : scheduler.if_less(limit, extent, in_blocks, whole);
}

}  // namespace vyre
