// The reference interpreter: the definition of what a Program computes, and its debugger.
//
// Workgroups run in sequence. The lanes of one run each instruction together, and touch memory in
// the order of their numbers.
#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "interp/op_counts.h"
#include "ir/execute.h"
#include "ir/launch_plan.h"
#include "ir/op_registry.h"

namespace vyre {

struct InterpreterOptions {
  RunOptions run;
  GridOptions grid;
  bool reverse = false;  // Runs workgroups, and the lanes in each, from last to first.
  // Fails the run on a data race, or on results that change with the order of atomics.
  bool check = false;
  bool count_ops = false;

  // The global id of the lane to trace in each kernel, and the point to trace in each group. Axes
  // left out are 0. Empty for no trace.
  std::vector<std::uint32_t> trace;
  std::vector<std::string> dump;  // Buffers of any role, such as the result of a `let`.
  // Receives each line of `print` and of the trace, without a newline.
  std::function<void(std::string_view)> print;

  // Either fails the run, and says where it was.
  std::optional<std::uint64_t> max_steps;  // The instructions that one workgroup may run.
  const std::atomic<bool>* interrupt = nullptr;
};

struct OutOfBoundsAccess {
  Fault fault;                       // Its kind and buffer.
  std::vector<std::uint32_t> index;  // Of its first element. One number if the access is flat.
  std::vector<std::uint32_t> shape;
  std::string lane;  // "lane 4 of workgroup 1", or "point (2, 3)" in a group.
  SourcePosition position;
  std::uint32_t width = 1;  // The elements that it covers.
};

struct OutOfBoundsReport {
  static constexpr std::size_t kDetails = 5;

  std::uint64_t loads = 0;
  std::uint64_t stores = 0;
  std::uint64_t atomics = 0;
  std::vector<OutOfBoundsAccess> first;

  std::uint64_t total() const { return loads + stores + atomics; }
  std::string summary() const;      // "out of bounds: 2 loads, 1 store and 0 atomics"
  std::vector<Note> notes() const;  // One for each of `first`.
};

struct Interpretation {
  RunResult run;
  OutOfBoundsReport out_of_bounds;  // What allow_out_of_bounds let pass.
  OpReport counts;                  // With count_ops.
  Tensors dumps;                    // As the run left them, in the order asked for.
};

// Runs a Program at any stage of compilation, from source to legal form. A fault, a finding of
// `check` or a stop throws a failed check, whose notes hold the details. The inputs are not
// changed.
Interpretation interpret(Program program, const OpRegistry& ops, const Tensors& inputs,
                         const DimValues& fixed = {}, const InterpreterOptions& options = {});

// The counts of a run too large to interpret. Each step runs only its first few thousand lanes,
// whose counts are scaled up: exact where lanes do equal work, and otherwise an estimate. Gives
// nothing if the Program cannot run on such partial results.
std::optional<OpReport> estimate_ops(Program program, const OpRegistry& ops, const Tensors& inputs,
                                     const DimValues& fixed = {}, const GridOptions& grid = {});

}  // namespace vyre
