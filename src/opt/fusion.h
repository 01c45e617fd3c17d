// Joins groups, so that what one stores and the next loads stays in registers. Every intermediate
// value is still rounded as it was, and no fma is formed. The stores that nothing reads any more
// are left for remove_dead_steps.
#pragma once

#include "ir/program.h"

namespace vyre {

// Merges each run of neighbouring groups that share a domain, or that work on the rows of one.
void merge_groups(Program& program);

// Recomputes a cheap map in the one group that reads it, whatever that group's domain.
void inline_maps(Program& program);

}  // namespace vyre
