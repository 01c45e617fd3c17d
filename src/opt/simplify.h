// One walk over a function that folds constants, applies algebra, shares repeated values, forwards
// variables, drops branches that cannot be taken, and proves accesses in bounds and aligned. It
// then removes dead code. Legal form stays legal.
#pragma once

#include <optional>

#include "ir/program.h"

namespace vyre {

// `max_grid` must cover every launch of the kernel, so a Program that may be saved gives none.
void simplify(Kernel& kernel, const std::optional<Extent3>& max_grid = std::nullopt);
void simplify(Group& group);

}  // namespace vyre
