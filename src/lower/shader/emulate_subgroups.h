// Subgroups of 32 lanes, on a device that shuffles among fewer.
//
// Lanes exchange values through shared memory, between workgroup barriers. A subgroup op needs only
// its own subgroup to reach it, but a barrier needs the whole workgroup, so the control flow
// around each exchange is flattened: every lane walks through it, and one that should not be there
// is asleep, which means that it neither accesses memory nor sets variables.
#pragma once

#include "ir/program.h"

namespace vyre::shader {

// Needs and keeps legal form. The only subgroup op left is ShuffleXor with a constant mask below
// `native_lanes`.
Function emulate_subgroups(const Kernel& kernel, std::uint32_t native_lanes);

// The shared array that it adds: a word for each lane, then one for votes.
TensorType exchange_type(const Kernel& kernel);

}  // namespace vyre::shader
