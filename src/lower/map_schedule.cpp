// The schedule for groups without a reduced axis. Points go to lanes in row-major order, in runs
// of one wide access, whatever the shape; the few left over go to the first workgroup.
#include "lower/scheduler.h"
#include "lower/tile.h"

namespace vyre {
namespace {

// Work that fills the device goes in large workgroups, with at least this many points to a lane.
// Less is spread as thin as it can be.
constexpr std::uint32_t kLargeWorkgroup = 512;
constexpr std::uint32_t kSmallWorkgroup = 128;
constexpr std::uint32_t kPointsPerLane = 4;

Run run_at(const GroupPlan& plan, Val number, std::uint32_t width, bool on_one_line,
           const Guard& live) {
  Run run = run_from(plan, unflatten(number, plan.extents()), width, live);
  run.number = number;
  run.on_one_line = on_one_line;
  for (std::uint32_t k = 1; k < width && !on_one_line; ++k) {
    run.points[k] = unflatten(number + k, plan.extents());
  }
  return run;
}

bool fills_device(const DeviceProfile& profile, const Dim& runs) {
  const std::int64_t resident = std::int64_t{2} * profile.processors * profile.max_workgroup_lanes;
  return runs.constant().value_or(resident) >= resident;
}

Steps launch_map(Scheduler& scheduler, const GroupPlan& plan, std::uint32_t width,
                 bool on_one_line) {
  const Dim points = element_count(plan.extents());
  const Dim run_count = points / width;
  const Dim left_over = on_one_line && plan.extents().size() > 1 ? 0 : points % width;
  const bool is_large = plan.is_unrollable() && fills_device(scheduler.profile(), run_count);
  const std::uint32_t lanes = is_large ? kLargeWorkgroup : kSmallWorkgroup;
  const std::uint32_t per_lane = is_large && width < kPointsPerLane ? kPointsPerLane / width : 1;
  const std::uint32_t per_workgroup = lanes * per_lane;
  const bool is_exact = run_count.is_multiple_of(per_workgroup) && left_over == 0;

  Builder b(plan.body());
  b.origin = scheduler.origin;
  const Val first = b.builtin(Builtin::GroupIdX) * per_workgroup + b.builtin(Builtin::LocalIdX);
  std::vector<Run> runs;
  for (std::uint32_t k = 0; k < per_lane; ++k) {
    const Val run = first + k * lanes;
    const Guard live = is_exact ? Guard() : run < b.dim(run_count);
    runs.push_back(run_at(plan, first * width + k * lanes * width, width, on_one_line, live));
  }
  Tile tile(plan, b, std::move(runs));
  tile.streaming = scheduler.exceeds_cache(plan);
  tile.emit();

  if (left_over != 0) {
    b.when(first < b.dim(left_over), [&] {
      Tile(plan, b, {run_at(plan, b.dim(run_count * width) + first, 1, true, {})}).emit();
    });
  }
  return scheduler.launch("map", b.finish(), plan.group().buffers, lanes,
                          ceil_div(points, per_workgroup * width));
}

}  // namespace

Steps schedule_map(Scheduler& scheduler, const GroupPlan& plan) {
  const std::uint32_t width = scheduler.access_width(plan);
  if (plan.extents().size() == 1) return launch_map(scheduler, plan, width, true);
  return scheduler.widest(width, plan.extents().back(), [&](std::uint32_t line_width) {
    return launch_map(scheduler, plan, width, line_width == width);
  });
}

}  // namespace vyre
