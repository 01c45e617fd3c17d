#pragma once

#include "ir/program.h"

namespace vyre {

// Drops stores that nothing reads or that their group repeats, steps left without an effect, and
// the kernels, bindings and buffers that are then unused. Inputs, outputs and whatever can fail the
// run stay.
void remove_dead_steps(Program& program);

// Replaces a Branch that repeats the test of one around it by the arm that runs. Schedules leave
// many, as each stage of a long row asks about its length again.
void remove_decided_branches(Program& program);

}  // namespace vyre
