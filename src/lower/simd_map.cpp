// Sweeps, and the schedule for groups without a reduced axis.
#include "lower/simd_schedule.h"

namespace vyre {
namespace {

constexpr std::uint32_t kPointsPerWorkgroup = 4096;
// In shorter stretches, a second partial vector costs more than unaligned accesses.
constexpr std::uint32_t kShortestAlignedStretch = 16 * kSubgroupSize;

// In short lines, idle lanes cost more than working out each lane's coordinates and gathering.
bool is_worth_sweeping_by_lines(const GroupPlan& plan) {
  constexpr std::size_t kCostOfGather = 16;
  const std::int64_t shortest = cost_of(plan.body()) < kCostOfGather ? 5 : kSubgroupSize / 2;
  return plan.extents().back().constant().value_or(shortest) >= shortest;
}

}  // namespace

Array declare_scratch(Builder& b, Space space, Scalar element, std::uint32_t count) {
  return b
      .declare({.name = fmt::format("scratch_{}", b.function().memories.size()),
                .space = space,
                .type = {element, {count}},
                .needs_fill = false})
      .in_bounds();
}

Stretch piece_of(const Dim& extent, std::uint32_t length, Val number) {
  Builder& b = number.builder();
  const bool is_whole_vectors = extent.is_multiple_of(kSubgroupSize);
  if (const auto all = extent.constant(); all && *all <= length) {
    return {b.u32(0), b.dim(extent), static_cast<std::uint32_t>(*all), is_whole_vectors};
  }
  const Val begin = number * length;
  const Val count =
      extent.is_multiple_of(length) ? b.u32(length) : min(b.dim(extent) - begin, length);
  return {begin, count, length, is_whole_vectors};
}

void sweep(const Stretch& stretch, const std::function<void(Val, const Guard&, Val)>& visitor) {
  Builder& b = stretch.count.builder();
  const Val lane = b.builtin(Builtin::LocalIdX);
  const auto position = [&](Val visit) { return stretch.begin + visit * kSubgroupSize + lane; };
  const auto visit_part = [&](Val visit, Val count) {
    b.when(count != 0, [&] { visitor(position(visit), lane < count, visit); });
  };
  if (stretch.longest <= kSubgroupSize && !stretch.is_whole_vectors) {
    visit_part(b.u32(0), stretch.count);
    return;
  }
  const Val whole = stretch.count / kSubgroupSize;
  b.for_range(b.u32(0), whole, [&](Val visit) { visitor(position(visit), std::nullopt, visit); });
  if (!stretch.is_whole_vectors) visit_part(whole, stretch.count % kSubgroupSize);
}

void sweep_line(const GroupPlan& plan, const Point& point, const Stretch& stretch,
                const Visitor& visitor) {
  const auto visit_any = [&](Val position, const Guard& live, Val) { visitor(position, live); };
  if (point.size() == 1 || stretch.is_whole_vectors || stretch.longest < kShortestAlignedStretch) {
    sweep(stretch, visit_any);
    return;
  }
  Builder& b = stretch.count.builder();
  const Val number = run_from(plan, moved(point, point.size() - 1, stretch.begin), 1, {}).number;
  const Val head = min(-number % kSubgroupSize, stretch.count);
  const Val middle = (stretch.count - head) / kSubgroupSize * kSubgroupSize;
  sweep({stretch.begin + head, middle, stretch.longest, true}, visit_any);
  // The head and the tail share one copy of the body.
  b.for_range(b.u32(0), 2, [&](Val end) {
    const Val skipped = select(end == 0, b.u32(0), head + middle);
    const Val count = select(end == 0, head, stretch.count - skipped);
    sweep({stretch.begin + skipped, count, kSubgroupSize}, visit_any);
  });
}

Dim line_piece_count(Shape extents, std::uint32_t length) {
  extents.back() = ceil_div(extents.back(), length);
  return element_count(extents);
}

LinePiece line_piece(Builder& b, Shape extents, std::uint32_t length) {
  const Dim line = extents.back();
  extents.back() = ceil_div(line, length);
  const Point point = unflatten(b.builtin(Builtin::GroupIdX), extents);
  return {point, piece_of(line, length, point.back())};
}

Steps schedule_simd_map(Scheduler& scheduler, const GroupPlan& plan) {
  const Function& body = plan.body();
  const bool is_cheap = plan.is_unrollable() && !body.contains(Op::For) && !body.contains(Op::Loop);
  const std::uint32_t length = is_cheap ? kPointsPerWorkgroup : kSubgroupSize;
  const bool by_lines = is_worth_sweeping_by_lines(plan);
  const Shape extents = by_lines ? plan.extents() : Shape{element_count(plan.extents())};

  Builder b(body);
  b.origin = scheduler.origin;
  const LinePiece piece = line_piece(b, extents, length);
  sweep_line(plan, piece.point, piece.stretch, [&](Val position, const Guard& live) {
    const Point point = by_lines ? moved(piece.point, extents.size() - 1, position)
                                 : unflatten(position, plan.extents());
    Run run = run_from(plan, point, 1, live);
    if (!by_lines) run.number = position;
    Tile tile(plan, b, {run});
    tile.streaming = scheduler.exceeds_cache(plan);
    tile.emit();
  });
  return scheduler.launch("map", b.finish(), plan.group().buffers, kSubgroupSize,
                          line_piece_count(extents, length));
}

}  // namespace vyre
