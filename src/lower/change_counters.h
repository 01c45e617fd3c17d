// Keeps the comparisons of `repeat ... until unchanged` on the device.
#pragma once

#include "ir/program.h"

namespace vyre {

// Has each Repeat watch a u32 counter in place of a large buffer. A new launch at the end of each
// round compares the buffer with a copy, and changes the counter if they differ, so the host reads
// four bytes a round. The new kernels need legalising like any others.
void add_change_counters(Program& program);

}  // namespace vyre
