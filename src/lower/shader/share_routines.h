// Some drivers inline every call, and their compilers take more than linear time, so a polynomial
// of emulated instructions can take seconds to compile. This makes neighbouring calls share one.
//
// A loop has a round for each call. Round k runs the arithmetic between the calls on the results
// found so far, picks out the operands of call k, and makes that call.
#pragma once

#include "lower/shader/routes.h"

namespace vyre::shader {

// Takes the result of route_floats, and keeps its meaning and form.
Function share_routines(const Function& kernel, const Routes& routes);

}  // namespace vyre::shader
