#pragma once

#include "ir/function.h"

namespace vyre {

// Whether it is, or has, an assert or an access that is not known to be in bounds.
bool can_fail(const Inst& inst);
bool can_fail(const Function& function);

// Removes what cannot affect a buffer, a report or a fault: unused values, variables and arrays
// that are never read, and scopes left empty. An access that may be out of bounds stays, as it may
// fail the run, and so does a Loop, as it may never end. Buffers keep their numbers.
Function remove_dead_code(const Function& function);

}  // namespace vyre
