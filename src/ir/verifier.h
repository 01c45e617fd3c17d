#pragma once

#include "ir/op_registry.h"
#include "ir/program.h"

namespace vyre {

// Throws bad input unless the Program keeps every rule of program.h, function.h and
// instructions.def: ids, names, types, scopes, limits and uniformity. Errors and their notes are
// placed by Program::position_of. All other code may assume a verified Program.
void verify(const Program& program, const OpRegistry& ops);

}  // namespace vyre
