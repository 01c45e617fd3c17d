// The schedule for groups without a reduced axis. Points go to lanes in row-major order, in runs
// of one wide access, whatever the shape; the few left over go to the first workgroup.
#include <cstdlib>
#include "lower/scheduler.h"
#include "lower/tile.h"

namespace vyre {
namespace {

std::uint32_t knob(const char* name, std::uint32_t fallback) {
  const char* v = std::getenv(name);
  return v ? std::atoi(v) : fallback;
}  // TUNE

const std::uint32_t kLanes = knob("MAP_LANES", 256);
const std::uint32_t kRunsPerLane = knob("MAP_RUNS", 2);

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

// A second run doubles the bytes in flight, but only helps once every processor has work.
std::uint32_t runs_per_lane(const Scheduler& scheduler, const GroupPlan& plan, const Dim& runs) {
  const DeviceProfile& profile = scheduler.profile();
  const std::int64_t resident_lanes =
      std::int64_t{2} * profile.processors * profile.max_workgroup_lanes;
  const bool is_small = runs.constant().value_or(resident_lanes) < resident_lanes;
  return is_small || !plan.is_unrollable() ? 1 : kRunsPerLane;
}

Steps launch_map(Scheduler& scheduler, const GroupPlan& plan, std::uint32_t width,
                 bool on_one_line) {
  const Dim points = element_count(plan.extents());
  const Dim run_count = points / width;
  const Dim left_over = on_one_line && plan.extents().size() > 1 ? 0 : points % width;
  const std::uint32_t per_lane = runs_per_lane(scheduler, plan, run_count);
  const std::uint32_t per_workgroup = kLanes * per_lane;
  const bool is_exact = run_count.is_multiple_of(per_workgroup) && left_over == 0;

  Builder b(plan.body());
  b.origin = scheduler.origin;
  const Val first = b.builtin(Builtin::GroupIdX) * per_workgroup + b.builtin(Builtin::LocalIdX);
  std::vector<Run> runs;
  for (std::uint32_t k = 0; k < per_lane; ++k) {
    const Val run = first + k * kLanes;
    const Guard live = is_exact ? Guard() : run < b.dim(run_count);
    runs.push_back(run_at(plan, run * width, width, on_one_line, live));
  }
  Tile tile(plan, b, std::move(runs));
  tile.streaming = scheduler.exceeds_cache(plan);
  tile.emit();

  if (left_over != 0) {
    b.when(first < b.dim(left_over), [&] {
      Tile(plan, b, {run_at(plan, b.dim(run_count * width) + first, 1, true, {})}).emit();
    });
  }
  return scheduler.launch("map", b.finish(), plan.group().buffers, kLanes,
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
