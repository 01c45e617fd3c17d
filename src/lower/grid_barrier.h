// Grid barriers for devices whose workgroups may not all be running at once.
#pragma once

#include "ir/program.h"

namespace vyre {

// Ends the launch at each GridBarrier and goes on in another, with the live values, variables,
// local arrays and shared arrays carried through new temp buffers.
//
// A kernel with a few barriers, all outside every scope, becomes one kernel for each stretch
// between them. Any other becomes one kernel that can resume at each barrier, under a Repeat that
// ends when it does not stop at one. Launches must be Grid or Indirect. The new accesses are marked
// as in bounds; kernels are renumbered. A kernel whose every grid has at most `resident_workgroups`
// keeps its barriers.
void split_at_grid_barriers(Program& program, std::uint32_t resident_workgroups = 0);

}  // namespace vyre
