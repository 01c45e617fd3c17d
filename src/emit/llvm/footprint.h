// Where the lanes of an access lie in memory, when their distances are constant.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "emit/llvm/gang_plan.h"

namespace vyre::llvm {

// Distances are in elements, from lane 0's first. The gang's elements are numbered lane by lane.
class Footprint {
 public:
  static constexpr std::int64_t kLargestDistance = 1 << 26;

  // Nothing if the lanes are further apart than that.
  static std::optional<Footprint> of(const PerLane& offsets, std::uint32_t width);

  std::int32_t distance(std::uint32_t lane) const { return distances_[lane]; }

  // The lanes fall into equal runs, in each of which the elements are consecutive.
  std::uint32_t run_lanes() const { return run_lanes_; }
  bool is_consecutive() const { return run_lanes_ == kGangLanes; }
  bool has_long_runs() const;  // Long enough that an access for each beats a gather.

  // The window is the stretch of memory from the lowest element to the highest.
  std::int32_t window_start() const { return window_start_; }
  std::uint32_t window_size() const { return window_size_; }
  bool has_small_window() const;  // Small enough that one access and a shuffle beat a gather.
  std::uint32_t place_in_window(std::uint32_t element) const {
    return static_cast<std::uint32_t>(distances_[element / width_] - window_start_) +
           element % width_;
  }
  // The gang's element at each place in a small window, or else the number of its elements. Empty
  // if two share a place.
  std::vector<std::uint32_t> window_owners() const;

 private:
  std::array<std::int32_t, kGangLanes> distances_{};
  std::uint32_t width_ = 1;
  std::uint32_t run_lanes_ = kGangLanes;
  std::int32_t window_start_ = 0;
  std::uint32_t window_size_ = 0;
};

}  // namespace vyre::llvm
