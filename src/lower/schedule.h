// Scheduling turns the tensor primitives into kernels for a device profile.
#pragma once

#include "ir/program.h"
#include "lower/device_profile.h"

namespace vyre {

// Replaces every Group by launches. Where the best kernel depends on a free dimension, it makes
// several and a Branch between them. The Program has no Call.
void schedule_groups(Program& program, const DeviceProfile& profile);

}  // namespace vyre
