// The instructions of a kernel, as one gang runs them.
#pragma once

#include <vector>

#include "emit/llvm/memory.h"

namespace vyre::llvm {

// What the code around a gang's body gives it.
struct GangContext {
  Table<MemoryId, Placement> memories;
  Table<ValueId, Value> leaves;  // Each in the layout of its plan.
  Value mask;                    // Of the lanes that exist.
  Label done;                    // Where the gang goes when all its lanes have ended.
  // Gives memory that the gang keeps while other gangs run.
  std::function<Cell(ValueType)> frame_cell;
  // Lets the other gangs run up to the same point.
  std::function<void()> barrier;
};

// Writes from the current block to a jump to context.done.
void emit_gang_body(Writer& out, MemoryEmitter& memory, const Kernel& kernel, const GangPlan& plan,
                    const GangContext& context);

}  // namespace vyre::llvm
