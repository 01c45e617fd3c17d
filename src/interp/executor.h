// The interpreter as a back end: host memory, and a runner for each kind of step.
#pragma once

#include "interp/journal.h"

namespace vyre::interp {

// Runs the journal's Program, which has neither calls nor math library instructions, once.
RunResult run_program(Journal& journal, const Tensors& inputs, const DimValues& dims);

}  // namespace vyre::interp
