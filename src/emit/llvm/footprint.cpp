#include "emit/llvm/footprint.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

namespace vyre::llvm {

std::optional<Footprint> Footprint::of(const PerLane& offsets, std::uint32_t width) {
  Footprint footprint;
  footprint.width_ = width;
  for (std::uint32_t lane = 1; lane < kGangLanes; ++lane) {
    const auto distance = static_cast<std::int32_t>(offsets[lane] - offsets[0]);
    if (std::abs(std::int64_t{distance}) > kLargestDistance) return std::nullopt;
    footprint.distances_[lane] = distance;
    if (offsets[lane] != offsets[lane - 1] + width) {
      footprint.run_lanes_ = std::min(footprint.run_lanes_, 1U << std::countr_zero(lane));
    }
  }
  const auto [least, most] =
      std::minmax_element(footprint.distances_.begin(), footprint.distances_.end());
  footprint.window_start_ = *least;
  footprint.window_size_ = static_cast<std::uint32_t>(*most - *least) + width;
  return footprint;
}

bool Footprint::has_long_runs() const {
  constexpr std::uint32_t kShortestRun = 4;
  return run_lanes_ * width_ >= kShortestRun;
}

bool Footprint::has_small_window() const {
  constexpr std::uint32_t kWidestWindow = 4 * kGangLanes;
  return window_size_ <= kWidestWindow;
}

std::vector<std::uint32_t> Footprint::window_owners() const {
  const std::uint32_t elements = kGangLanes * width_;
  // Whole vectors make for simple code, and the places that are added have no owner.
  std::vector<std::uint32_t> owners(std::bit_ceil(window_size_), elements);
  for (std::uint32_t element = 0; element < elements; ++element) {
    std::uint32_t& owner = owners[place_in_window(element)];
    if (owner != elements) return {};
    owner = element;
  }
  return owners;
}

}  // namespace vyre::llvm
