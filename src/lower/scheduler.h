// What the schedules share: the Program being extended, and the steps that they make.
#pragma once

#include <functional>
#include <limits>

#include "ir/names.h"
#include "lower/device_profile.h"
#include "lower/group_plan.h"

namespace vyre {

class Scheduler {
 public:
  static constexpr std::uint64_t kAnyLength = std::numeric_limits<std::uint32_t>::max();
  using Choice = std::function<Steps()>;

  Scheduler(Program& program, const DeviceProfile& profile)
      : program_(program), profile_(profile), names_(program) {}

  Origin origin;  // Of the step being scheduled.

  const DeviceProfile& profile() const { return profile_; }

  // The steps for any group. `longest_row` bounds a reduced axis whose extent is free.
  Steps schedule(const Group& group, std::uint64_t longest_row = kAnyLength);

  // A temporary that the caller writes whole before it is read.
  BufferId temp(std::string_view hint, TensorType type);
  Steps launch(std::string_view hint, Function function, std::vector<BufferId> buffers,
               std::uint32_t lanes, const Dim& workgroups);
  // Chooses now if the dimensions allow it, and otherwise when the Program runs.
  Steps if_less(const Dim& left, const Dim& right, const Choice& less, const Choice& otherwise);
  // `make(width)` if it divides `extent`, and otherwise `make(1)`.
  Steps widest(std::uint32_t width, const Dim& extent,
               const std::function<Steps(std::uint32_t)>& make);

  // How many consecutive points along the last axis one access can serve.
  std::uint32_t access_width(const GroupPlan& plan) const;
  bool exceeds_cache(const GroupPlan& plan) const;

 private:
  Program& program_;
  const DeviceProfile& profile_;
  FreshNames names_;
};

void append(Steps& steps, Steps more);

// The schedules for lanes that are threads.
Steps schedule_map(Scheduler& scheduler, const GroupPlan& plan);
Steps schedule_rows(Scheduler& scheduler, const GroupPlan& plan, std::uint64_t longest_row);

}  // namespace vyre
