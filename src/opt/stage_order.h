#pragma once

#include "ir/program.h"

namespace vyre {

// Puts reductions that do not need each other's results side by side, so that they share a pass
// over the row. Nothing else moves unless such a reduction needs it. A body with variables, scopes
// or local arrays stays as it is.
void order_by_stage(Group& group);

}  // namespace vyre
