// Decides which float instructions of a kernel the device may run itself.
//
// A guarded instruction runs natively where no subnormal can reach it. Where that cannot be
// proved, a whole stretch of arithmetic runs natively while a few integer tests watch its
// operands, and one rarely taken branch does the stretch again, exactly.
#pragma once

#include <optional>

#include "lower/shader/routes.h"

namespace vyre::shader {

// Needs and keeps legal form. The meaning is unchanged: the result only has marks, which
// emulated_call reads.
Function route_floats(const Function& kernel, const Routes& routes);

// The exact_routine that must stand in for an instruction, if route_floats marked it.
std::optional<FloatCall> emulated_call(const Function& function, const Inst& inst);

}  // namespace vyre::shader
