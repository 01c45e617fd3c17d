#pragma once

#include "ir/program.h"

namespace vyre {

// Drops stores to temporaries that nothing reads, steps left without an effect, and the kernels,
// bindings and buffers that are then unused. Inputs, outputs and whatever can fail the run stay.
void remove_dead_steps(Program& program);

}  // namespace vyre
