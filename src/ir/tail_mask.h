// Keeps the lanes that only fill up an `over` launch from having any effect.
#pragma once

#include <array>

#include "ir/program.h"

namespace vyre {

// Whether a lane can see what others do, so that tail lanes must keep running.
bool lanes_cooperate(const Function& kernel);

// The kernel's function with the lanes outside `size` masked, as resolve_launches describes.
// `spare_workgroups` says that the grid may have workgroups made only of such lanes.
Function mask_tail_lanes(const Kernel& kernel, const std::array<Dim, 3>& size,
                         bool spare_workgroups);

}  // namespace vyre
