// The reference interpreter: the definition of what a Program computes.
#pragma once

#include "ir/execute.h"
#include "ir/launch_plan.h"
#include "ir/op_registry.h"

namespace vyre {

struct InterpreterOptions {
  RunOptions run;
  GridOptions grid;
  bool reverse = false;  // Runs workgroups, and the lanes in each, from last to first.
};

struct Interpretation {
  RunResult run;
};

// Runs a Program at any stage of compilation, from source to legal form.
Interpretation interpret(Program program, const OpRegistry& ops, const Tensors& inputs,
                         const DimValues& fixed = {}, const InterpreterOptions& options = {});

}  // namespace vyre
