#include "lower/scheduler.h"

#include <algorithm>

#include "lower/group_split.h"
#include "lower/schedule.h"
#include "lower/share_reciprocals.h"
#include "lower/simd_schedule.h"

namespace vyre {

Steps Scheduler::schedule(const Group& group, std::uint64_t longest_row) {
  for (std::uint32_t axis = 0; axis < group.domain.size(); ++axis) {
    if (group.domain[axis] == 0 && axis != group.reduced_axis) return {};
  }
  const GroupPlan plan(group);
  if (group.reduced_axis && plan.stages().empty()) return split_into_maps(*this, plan);
  if (group.reduced_axis && !plan.is_unrollable()) return split_off_operands(*this, plan);
  if (profile_.lanes == DeviceProfile::Lanes::Simd) {
    return group.reduced_axis ? schedule_simd_rows(*this, plan, longest_row)
                              : schedule_simd_map(*this, plan);
  }
  return group.reduced_axis ? schedule_rows(*this, plan, longest_row) : schedule_map(*this, plan);
}

BufferId Scheduler::temp(std::string_view hint, TensorType type) {
  return program_.buffers.add(
      {.name = names_.take(hint), .type = std::move(type), .origin = origin, .needs_fill = false});
}

Steps Scheduler::launch(std::string_view hint, Function function, std::vector<BufferId> buffers,
                        std::uint32_t lanes, const Dim& workgroups) {
  RegionId outermost = origin.region;
  while (program_.regions[outermost].parent != RegionId::Root) {
    outermost = program_.regions[outermost].parent;
  }
  const std::string& region = program_.regions[outermost].name;
  const KernelId kernel = program_.kernels.add(
      {.name = names_.take(region.empty() ? std::string(hint) : fmt::format("{}_{}", region, hint)),
       .workgroup = {lanes, 1, 1},
       .function = std::move(function),
       .origin = origin});
  Steps steps;
  steps.push_back(
      {Launch{.kernel = kernel, .buffers = std::move(buffers), .size = {workgroups, 1, 1}},
       origin});
  return steps;
}

Steps Scheduler::if_less(const Dim& left, const Dim& right, const Choice& less,
                         const Choice& otherwise) {
  if (const auto difference = (left - right).constant()) {
    return *difference < 0 ? less() : otherwise();
  }
  Steps steps;
  steps.push_back({Branch{left, right, less(), otherwise()}, origin});
  return steps;
}

Steps Scheduler::widest(std::uint32_t width, const Dim& extent,
                        const std::function<Steps(std::uint32_t)>& make) {
  return if_less(extent % width, 1, [&] { return make(width); }, [&] { return make(1); });
}

std::uint32_t Scheduler::access_width(const GroupPlan& plan) const {
  const std::uint32_t size = plan.consecutive_element_size();
  if (size == 0 || !plan.is_unrollable()) return 1;
  return std::clamp<std::uint32_t>(profile_.access_bytes / size, 1, Type::kMaxWidth);
}

bool Scheduler::exceeds_cache(const GroupPlan& plan) const {
  return plan.dense_bytes().value_or(0) > profile_.cache_bytes;
}

void append(Steps& steps, Steps more) {
  std::move(more.begin(), more.end(), std::back_inserter(steps));
}

void schedule_groups(Program& program, const DeviceProfile& profile) {
  Scheduler scheduler(program, profile);
  for_each_step_list(program.steps, [&](Steps& steps) {
    Steps scheduled;
    for (Step& step : steps) {
      if (auto* group = std::get_if<Group>(&step.action)) {
        if (profile.has_fast_f64) share_reciprocals(*group);
        scheduler.origin = step.origin;
        append(scheduled, scheduler.schedule(*group));
      } else {
        scheduled.push_back(std::move(step));
      }
    }
    steps = std::move(scheduled);
  });
}

}  // namespace vyre
