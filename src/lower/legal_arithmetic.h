// vyre's arithmetic, spelled in what every device does alike (see legalize.h).
#pragma once

#include "ir/rewriter.h"
#include "lower/legalize.h"

namespace vyre {

// A Rule for the instructions that compute, shuffle or hold a value in a variable.
std::optional<Val> legalize_arithmetic(const Inst& inst, Vals operands, const Target& target);

// A float with any NaN made the positive quiet one. Other types pass through.
Val canonical(Val value);

}  // namespace vyre
