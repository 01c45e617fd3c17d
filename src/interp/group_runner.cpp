#include "interp/group_runner.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "interp/elements.h"
#include "interp/machine.h"
#include "interp/phrases.h"
#include "ir/reduction.h"
#include "ir/uniformity.h"

namespace vyre::interp {
namespace {

constexpr std::uint32_t kTile = kReductionBlock;

bool is_reduction(Op op) { return info(op).effect == Effect::Reduction; }

// Cuts passes out of a body. An instruction is counted and checked in only one of them.
class Slicer {
 public:
  explicit Slicer(const Group& group)
      : body_(group.body),
        partners_(body_.scope_partners()),
        varies_(group.reduced_axis ? varies_along_row(body_, *group.reduced_axis)
                                   : Table<ValueId, bool>(body_.body.size(), true)),
        taken_(body_.body.size()) {}

  Slice operand_of(ValueId reduction) {
    const ValueId operand = body_.operands(body_[reduction])[0];
    Table<ValueId, bool> wanted(body_.body.size());
    wanted[operand] = true;
    Slice slice = close(std::move(wanted), true);
    slice.result = operand;
    return slice;
  }

  Slice rest_of_points() {
    Table<ValueId, bool> wanted;
    for (const ValueId id : body_.body.ids()) wanted.add(varies_[id] && !taken_[id]);
    return close(std::move(wanted), true);
  }

  Slice rows() {
    Table<ValueId, bool> wanted;
    for (const ValueId id : body_.body.ids()) wanted.add(!varies_[id] && !is_leaf(body_[id].op));
    Slice slice = close(std::move(wanted), false);
    std::vector<Slice::Entry> stores;
    for (const Slice::Entry entry : std::exchange(slice.entries, {})) {
      const Inst& inst = body_[entry.id];
      const bool is_store = inst.op == Op::Store && body_.memory(inst).space == Space::Buffer;
      (is_store ? stores : slice.entries).push_back(entry);
    }
    slice.pause_before = slice.entries.size();
    slice.entries.insert(slice.entries.end(), stores.begin(), stores.end());
    return slice;
  }

 private:
  // Adds all that the wanted instructions depend on. A construct is taken whole or not at all.
  Slice close(Table<ValueId, bool> wanted, bool at_points) {
    Table<MemoryId, bool> wanted_arrays(body_.memories.size());
    const auto is_local = [&](const Inst& inst) {
      return accesses_memory(inst.op) && body_.memory(inst).space == Space::Local;
    };
    const auto is_needed = [&](ValueId id) {
      const Inst& inst = body_[id];
      return wanted[id] || (inst.op == Op::Set && wanted[body_.operands(inst)[0]]) ||
             (is_local(inst) && writes_memory(inst.op) && wanted_arrays[inst.access().memory]);
    };
    Slice slice;
    for (auto end = static_cast<std::uint32_t>(body_.body.size()); end > 0;) {
      const auto last = static_cast<ValueId>(end - 1);
      const std::uint32_t begin = index_of(body_[last].op == Op::End ? partners_[last] : last);
      bool needed = false;
      for (std::uint32_t k = begin; k < end; ++k) needed |= is_needed(static_cast<ValueId>(k));
      for (std::uint32_t k = end; needed && k-- > begin;) {
        const auto id = static_cast<ValueId>(k);
        const Inst& inst = body_[id];
        const bool belongs_here = varies_[id] == at_points && !taken_[id];
        if (belongs_here) taken_[id] = true;
        slice.entries.push_back({id, !belongs_here});
        if (is_reduction(inst.op)) continue;
        for (const ValueId operand : body_.operands(inst)) wanted[operand] = true;
        if (is_local(inst)) wanted_arrays[inst.access().memory] = true;
      }
      end = begin;
    }
    std::reverse(slice.entries.begin(), slice.entries.end());
    return slice;
  }

  const Function& body_;
  const Table<ValueId, ValueId> partners_;
  const Table<ValueId, bool> varies_;
  Table<ValueId, bool> taken_;
};

// The order of reduction.h. Padding changes no value, so it is left out.
class Folder {
 public:
  Folder(Op reduction, Scalar type)
      : combine_(lane_function(combiner_of(reduction), type, type)),
        size_(size_of(type)),
        empty_(empty_result_of(reduction, type)),
        scratch_(std::size_t{kTile} * size_) {}

  // Takes the next block of the row.
  void add_block(const std::byte* values, std::uint32_t count) {
    std::memcpy(scratch_.data(), values, std::size_t{count} * size_);
    fold(scratch_.data(), count);
    push(0, scratch_.data());
  }

  void finish_row(std::byte* result) {
    empty_.store(result);
    for (std::size_t depth = 0; depth < levels_.size(); ++depth) {
      Level& level = levels_[depth];
      if (level.count == 0) continue;
      fold(level.values.data(), std::exchange(level.count, 0));
      copy_element(result, level.values.data(), size_);
      if (depth + 1 < levels_.size()) push(depth + 1, result);
    }
  }

 private:
  // The results of the blocks of the level below.
  struct Level {
    std::vector<std::byte> values;
    std::uint32_t count = 0;
  };

  void fold(std::byte* values, std::uint32_t count) const {
    for (std::uint32_t half = std::bit_ceil(count) / 2; half > 0; count = half, half /= 2) {
      const std::array<const void*, 2> halves = {values, values + std::size_t{half} * size_};
      combine_(values, halves.data(), count - half);
    }
  }

  void push(std::size_t depth, const std::byte* value) {
    if (depth == levels_.size()) levels_.push_back({.values = scratch_});
    Level& level = levels_[depth];
    copy_element(&level.values[std::size_t{level.count++} * size_], value, size_);
    if (level.count < kReductionBlock) return;
    fold(level.values.data(), std::exchange(level.count, 0));
    push(depth + 1, level.values.data());
  }

  LaneFunction combine_;
  std::uint32_t size_;
  Literal empty_;
  std::vector<std::byte> scratch_;
  std::vector<Level> levels_;
};

// Numbers the points in row-major order, but with the reduced axis last. An empty row is numbered
// as if it had one point.
struct Numbering {
  std::vector<std::uint32_t> extents;
  std::vector<std::uint64_t> strides;
  std::uint64_t rows = 1;    // Without a reduced axis, each point is a row.
  std::uint32_t length = 1;  // Of a row.
  std::uint32_t row_stride = 1;

  Numbering(std::span<const std::uint32_t> domain, std::optional<std::uint32_t> reduced_axis)
      : extents(domain.begin(), domain.end()), strides(domain.size(), 1) {
    if (reduced_axis) {
      length = domain[*reduced_axis];
      extents[*reduced_axis] = row_stride = std::max(length, 1U);
    }
    std::uint64_t points = row_stride;
    if (std::find(extents.begin(), extents.end(), 0U) != extents.end()) points = 0;
    for (std::size_t axis = domain.size(); axis-- > 0;) {
      if (axis == reduced_axis) continue;
      strides[axis] = points;
      if (__builtin_mul_overflow(points, extents[axis], &points)) {
        throw bad_input("a group has 2^64 points or more");
      }
    }
    rows = points / row_stride;
  }
};

Roster roster_of(std::string name, const Numbering& points, std::span<const std::uint32_t> trace) {
  Roster roster = {.step = std::move(name), .is_group = true};
  roster.describe = [&points](std::uint64_t position) {
    std::vector<std::uint32_t> point(points.extents.size());
    for (std::size_t axis = 0; axis < point.size(); ++axis) {
      point[axis] =
          static_cast<std::uint32_t>(position / points.strides[axis] % points.extents[axis]);
    }
    return "point " + coordinates(point);
  };
  if (trace.empty()) return roster;
  std::uint64_t position = 0;
  for (std::size_t axis = 0; axis < trace.size(); ++axis) {
    if (trace[axis] == 0) continue;
    if (axis >= points.extents.size() || trace[axis] >= points.extents[axis]) return roster;
    position += trace[axis] * points.strides[axis];
  }
  roster.traced = position;
  return roster;
}

// Gives lane k the value (first + k) / period % extent.
void set_coordinate(Machine& machine, Register holder, std::uint64_t first, std::uint32_t count,
                    std::uint64_t period, std::uint32_t extent) {
  auto value = static_cast<std::uint32_t>(first / period % extent);
  std::uint64_t left = period - first % period;
  if (left >= count || extent == 1) return machine.set_uniform(holder, {Scalar::U32, value});
  auto* out = reinterpret_cast<std::uint32_t*>(machine.set_varying(holder));
  const std::uint32_t step = period == 1 ? 1 : 0;
  while (count > 0) {
    const auto run = static_cast<std::uint32_t>(
        std::min<std::uint64_t>(period == 1 ? extent - value : left, count));
    std::uint32_t next = value;
#pragma omp simd linear(next : step)
    for (std::size_t k = 0; k < run; ++k) {
      out[k] = next;
      next += step;
    }
    value = period == 1 || value + 1 == extent ? 0 : value + 1;
    left = period;
    out += run;
    count -= run;
  }
}

class GroupRun {
 public:
  GroupRun(const GroupPlan& plan, const Numbering& points, std::string name, Bindings bindings,
           Journal& journal)
      : plan_(plan),
        body_(plan.group.body),
        points_(points),
        monitor_(journal, body_, std::move(bindings),
                 roster_of(std::move(name), points, journal.options.trace), order_),
        rows_at_once_(static_cast<std::uint32_t>(
            std::clamp<std::uint64_t>(kTile / points.row_stride, 1, points.rows))),
        capacity_(std::min(rows_at_once_ * points.row_stride, kTile)),
        point_pass_{Machine(plan.points, monitor_, capacity_)},
        row_pass_{Machine(plan.rows, monitor_, rows_at_once_)},
        results_(body_.body.size()) {
    reductions_.reserve(plan.reductions.size());
    for (const auto& [id, code] : plan.reductions) {
      const Scalar type = body_[id].type.scalar;
      reductions_.push_back({id, {Machine(code, monitor_, capacity_)}, Folder(body_[id].op, type)});
      results_[id].resize(std::size_t{rows_at_once_} * size_of(type));
    }
  }

  void run() {
    const bool sampled = monitor_.mode() == Mode::Sampled;
    // A map's chunks keep within one run of its last axis, so that the other indices are uniform.
    const std::uint64_t last_extent = points_.extents.empty() ? 0 : points_.extents.back();
    const bool by_line = !plan_.group.reduced_axis && last_extent >= kTile / 4;
    const std::uint64_t line = by_line ? last_extent : points_.rows;
    const std::uint64_t per_line = (line - 1) / rows_at_once_ + 1;
    const std::uint64_t chunks = points_.rows / line * per_line;
    for (std::uint64_t turn = 0; turn < chunks; ++turn) {
      if (sampled && point_pass_.lanes + row_pass_.lanes >= kSampleLanes) break;
      const std::uint64_t chunk = monitor_.options().reverse ? chunks - 1 - turn : turn;
      const std::uint64_t in_line = chunk % per_line * rows_at_once_;
      first_row_ = chunk / per_line * line + in_line;
      row_count_ =
          static_cast<std::uint32_t>(std::min<std::uint64_t>(rows_at_once_, line - in_line));
      run_chunk();
    }
    const std::uint64_t all_points = points_.rows * points_.length;
    for (const Reduction& reduction : reductions_) {
      monitor_.count(reduction.pass.machine, {reduction.pass.lanes, all_points});
      monitor_.count(reduction.id, all_points);
    }
    monitor_.count(point_pass_.machine, {point_pass_.lanes, all_points});
    monitor_.count(row_pass_.machine, {row_pass_.lanes, points_.rows});
    monitor_.check_races();
  }

 private:
  struct Pass {
    Machine machine;
    std::uint64_t lanes = 0;  // Run so far.
  };

  struct Reduction {
    ValueId id{};
    Pass pass;
    Folder folder;
  };

  void run_chunk() {
    for (Reduction& reduction : reductions_) reduce(reduction);
    const bool has_row_work = plan_.rows.commands.size() > 1;  // One is the pause.
    if (has_row_work) run_tile(row_pass_, first_row_, row_count_, points_.row_stride);
    for_each_tile(monitor_.options().reverse, [&](std::uint64_t first, std::uint32_t count) {
      run_tile(point_pass_, first, count, 1);
    });
    if (has_row_work) row_pass_.machine.run();
  }

  // A tile is every row of the chunk, or one block of its only row.
  template <typename Visit>
  void for_each_tile(bool reverse, const Visit& visit) const {
    const std::uint64_t count = std::uint64_t{row_count_} * points_.length;
    std::uint64_t tiles = (count + kTile - 1) / kTile;
    if (monitor_.mode() == Mode::Sampled)
      tiles = std::min<std::uint64_t>(tiles, kSampleLanes / kTile);
    for (std::uint64_t turn = 0; turn < tiles; ++turn) {
      const std::uint64_t begin = (reverse ? tiles - 1 - turn : turn) * kTile;
      visit(first_row_ * points_.length + begin,
            static_cast<std::uint32_t>(std::min<std::uint64_t>(kTile, count - begin)));
    }
  }

  void reduce(Reduction& reduction) {
    const std::size_t size = size_of(body_[reduction.id].type.scalar);
    const std::byte* values = nullptr;
    for_each_tile(false, [&](std::uint64_t first, std::uint32_t count) {
      run_tile(reduction.pass, first, count, 1);
      values = reduction.pass.machine.result();
      if (points_.length > kTile) reduction.folder.add_block(values, count);
    });
    for (std::size_t row = 0; row < row_count_; ++row) {
      if (points_.length > 0 && points_.length <= kTile) {
        reduction.folder.add_block(values + row * points_.length * size, points_.length);
      }
      reduction.folder.finish_row(&results_[reduction.id][row * size]);
    }
  }

  // Lane k stands for the point at (first + k) * stride.
  void run_tile(Pass& pass, std::uint64_t first, std::uint32_t count, std::uint32_t stride) {
    Machine& machine = pass.machine;
    machine.start(first * stride, count, stride);
    for (const auto& [id, holder] : machine.code().inputs) {
      const Inst& inst = body_[id];
      if (inst.op == Op::Index) {
        set_coordinate(machine, holder, first, count, points_.strides[inst.immediate] / stride,
                       points_.extents[inst.immediate]);
      } else if (is_reduction(inst.op)) {
        give_results(machine, holder, id, count / row_count_);
      }
    }
    pass.lanes += count;
    machine.run();
  }

  void give_results(Machine& machine, Register holder, ValueId id, std::size_t lanes_per_row) {
    const Scalar type = body_[id].type.scalar;
    const std::byte* const results = results_[id].data();
    if (row_count_ == 1) return machine.set_uniform(holder, Literal::load(type, results));
    std::byte* const out = machine.set_varying(holder);
    for (std::size_t offset = 0; offset < std::size_t{row_count_} * size_of(type);
         offset += size_of(type)) {
      fill_elements(out + offset * lanes_per_row, lanes_per_row, results + offset, size_of(type));
    }
  }

  const GroupPlan& plan_;
  const Function& body_;
  const Numbering& points_;
  AccessOrder order_;
  Monitor monitor_;
  const std::uint32_t rows_at_once_;
  const std::uint32_t capacity_;
  std::vector<Reduction> reductions_;
  Pass point_pass_;
  Pass row_pass_;

  // The chunk in hand, and each reduction's results for its rows.
  std::uint64_t first_row_ = 0;
  std::uint32_t row_count_ = 0;
  Table<ValueId, std::vector<std::byte>> results_;
};

}  // namespace

GroupPlan::GroupPlan(const Group& group) : group(group) {
  Slicer slicer(group);
  for (const ValueId id : group.body.body.ids()) {
    if (!is_reduction(group.body[id].op)) continue;
    reductions.push_back({id, prepare(group.body, slicer.operand_of(id))});
  }
  points = prepare(group.body, slicer.rest_of_points());
  rows = prepare(group.body, slicer.rows());
}

void run_group(const GroupPlan& plan, std::span<const std::uint32_t> domain, std::string name,
               Bindings bindings, Journal& journal) {
  const Numbering points(domain, plan.group.reduced_axis);
  if (points.rows > 0) GroupRun(plan, points, std::move(name), std::move(bindings), journal).run();
}

}  // namespace vyre::interp
