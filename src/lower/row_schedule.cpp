// Chooses the kernels for a group with reductions. A row stays in registers if it fits. Longer rows
// take a pass for each stage: in one workgroup, out of the cache, if there are many, and otherwise
// split into blocks.
#include <algorithm>
#include <bit>

#include "ir/reduction.h"
#include "lower/group_split.h"
#include "lower/row_kernels.h"

namespace vyre {
namespace {

constexpr std::uint32_t kWorkgroupLanes = 128;
constexpr std::uint32_t kPointsPerLane = 16;     // Enough loads in flight, in few registers.
constexpr std::uint32_t kMaxPointsPerLane = 48;  // Before a row is shared among subgroups.
constexpr std::uint32_t kBlockPointsPerLane = kReductionBlock / kSubgroupSize;
// Memory moves in sectors, which the lanes of a team should fill with each access.
constexpr std::uint32_t kSectorBytes = 32;
// With a single stage, splitting costs no second pass, and spreads longer rows more evenly.
constexpr std::uint32_t kLongestSingleStageRow = 8 * kReductionBlock;
// These bound the shared memory and the code of a kernel that makes several passes.
constexpr std::uint32_t kLongestPassRow = 256 * kReductionBlock;
constexpr std::size_t kMaxPasses = 3;
// With a free extent, rows up to this length get a kernel of their own.
constexpr std::uint32_t kShortRow = 128;

std::uint32_t divide_up(std::uint32_t a, std::uint32_t b) { return (a + b - 1) / b; }

class RowScheduler {
 public:
  RowScheduler(Scheduler& scheduler, const GroupPlan& plan, std::uint64_t longest_row)
      : scheduler_(scheduler), plan_(plan), longest_row_(longest_row) {}

  Steps schedule() const {
    if (plan_.updates_row_in_place()) return in_blocks();
    if (extent_.constant()) {
      const std::uint32_t length = extent_.evaluate({});
      if (length <= capacity()) return in_registers(length);
      return suits_passes(length) ? in_passes(length) : in_blocks();
    }
    if (longest_row_ <= capacity()) {
      return in_registers(static_cast<std::uint32_t>(longest_row_));
    }
    const auto not_short = [&] {
      return scheduler_.if_less(
          kReductionBlock, extent_, [&] { return in_blocks(); },
          [&] { return in_registers(kReductionBlock); });
    };
    if (!is_main_pass_) return not_short();
    return scheduler_.if_less(kShortRow, extent_, not_short,
                              [&] { return in_registers(kShortRow); });
  }

 private:
  bool is_single_pass() const { return plan_.stages().size() == 1 && !plan_.has_store(true); }

  std::uint32_t access_width() const {
    return interleaved_ || !is_main_pass_ ? 1 : scheduler_.access_width(plan_);
  }

  // The longest row worth keeping in one workgroup, half of whose registers then hold it.
  std::uint32_t capacity() const {
    if (interleaved_) return kReductionBlock;
    if (is_single_pass()) return kLongestSingleStageRow;
    const DeviceProfile& profile = scheduler_.profile();
    const std::uint32_t words = std::max(1U, plan_.consecutive_element_size() / 4);
    return std::min(profile.registers / 2 / words,
                    profile.max_workgroup_lanes * kBlockPointsPerLane);
  }

  // A workgroup for each row needs a row for most processors.
  bool suits_passes(std::uint32_t length) const {
    const auto points = element_count(plan_.extents()).constant();
    return !interleaved_ && !is_single_pass() && length <= kLongestPassRow &&
           plan_.stages().size() <= kMaxPasses &&
           (!points || *points / length >= scheduler_.profile().processors / 2);
  }

  std::uint32_t lanes_for(std::uint32_t length, std::uint32_t width) const {
    if (interleaved_) return std::bit_ceil(divide_up(length, kBlockPointsPerLane));
    const std::uint32_t run_bytes = width * std::max(1U, plan_.consecutive_element_size());
    // A lane with a single element would spend its time on what the row needs only once.
    const std::uint32_t for_sectors =
        std::min(kSectorBytes / run_bytes, length / std::max(width, 2U));
    const std::uint32_t for_registers = divide_up(length, std::max(kPointsPerLane, width));
    return std::min(kSubgroupSize, std::bit_ceil(std::max(for_sectors, for_registers)));
  }

  // For rows, or blocks, of at most `length` points.
  TeamLayout layout_for(std::uint32_t length, std::uint32_t width) const {
    TeamLayout layout = {
        .width = width, .lanes = lanes_for(length, width), .interleaved = interleaved_};
    if (length > kSubgroupSize * kMaxPointsPerLane) {
      layout.subgroups = divide_up(length, kReductionBlock);
      length = kReductionBlock;
    }
    layout.runs = divide_up(length, layout.lanes * width);
    layout.teams = std::max(interleaved_ ? kSubgroupSize : 1U,
                            kWorkgroupLanes / (layout.lanes * layout.subgroups));
    return layout;
  }

  Steps in_registers(std::uint32_t length) const {
    return scheduler_.widest(access_width(), extent_, [&](std::uint32_t width) {
      return launch_teams(scheduler_, plan_, layout_for(std::max(length, 1U), width));
    });
  }

  Steps in_passes(std::uint32_t length) const {
    const std::uint32_t blocks = divide_up(length, kReductionBlock);
    const std::uint32_t rounds =
        divide_up(blocks, scheduler_.profile().max_workgroup_lanes / kSubgroupSize);
    return scheduler_.widest(access_width(), extent_, [&](std::uint32_t width) {
      TeamLayout layout = layout_for(kReductionBlock, width);
      layout.subgroups = divide_up(blocks, rounds);
      layout.teams = 1;
      return launch_passes(scheduler_, plan_, layout, rounds);
    });
  }

  Steps in_blocks() const {
    return split_into_blocks(
        scheduler_, plan_, longest_row_,
        [&](const GroupPlan& stage, std::span<const MemoryId> results) {
          return RowScheduler(scheduler_, stage, longest_row_).each_block(results);
        });
  }

  Steps each_block(std::span<const MemoryId> results) const {
    const auto layout = [&](std::uint32_t width) { return layout_for(kReductionBlock, width); };
    const bool is_ragged = is_main_pass_ && !extent_.is_multiple_of(kReductionBlock);
    // The blocks of a lone row are aligned whatever its length.
    if (is_ragged && plan_.extents().size() == 1) {
      return launch_blocks(scheduler_, plan_, results, layout(1), layout(access_width()));
    }
    return scheduler_.widest(access_width(), extent_, [&](std::uint32_t width) {
      // With a free extent there are enough kernels to compile as it is.
      const bool tell_apart = is_ragged && extent_.constant();
      return launch_blocks(scheduler_, plan_, results, layout(width),
                           tell_apart ? std::optional(layout(width)) : std::nullopt);
    });
  }

  Scheduler& scheduler_;
  const GroupPlan& plan_;
  std::uint64_t longest_row_;
  Dim extent_ = plan_.extents()[*plan_.reduced_axis()];
  bool interleaved_ = *plan_.reduced_axis() + 1 != plan_.extents().size();
  // The results of blocks are a thousandth of the data, and do not earn kernels for special cases.
  bool is_main_pass_ = extent_.constant() || longest_row_ == Scheduler::kAnyLength;
};

}  // namespace

Steps schedule_rows(Scheduler& scheduler, const GroupPlan& plan, std::uint64_t longest_row) {
  return RowScheduler(scheduler, plan, longest_row).schedule();
}

}  // namespace vyre
