#pragma once

#include "ir/program.h"

namespace vyre {

// Fixes dimensions: replaces them by their values everywhere, removes them from the Program, and
// resolves the branches that they decide. Names that are not free dimensions are ignored.
void specialize(Program& program, const DimValues& values);

}  // namespace vyre
