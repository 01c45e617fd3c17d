// Memory accesses and reports in legal form (see legalize.h).
#pragma once

#include <functional>

#include "ir/builder.h"
#include "ir/program.h"
#include "lower/legalize.h"

namespace vyre {

// Emits what tells the host about a fault of an access to this memory.
using ReportFault = std::function<void(Fault::Kind, MemoryId)>;

// The access with its bounds check, a flat index, and the widths that the device has.
Val legalize_access(Builder& b, const Inst& access, Vals operands, const Target& target,
                    const ReportFault& report);

// Zeroes the shared and local arrays that need it.
void fill_arrays(Builder& b, std::uint32_t workgroup_lanes);

}  // namespace vyre
