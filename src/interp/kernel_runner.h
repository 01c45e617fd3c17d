// Runs the workgroups of a launch.
#pragma once

#include "interp/monitor.h"

namespace vyre::interp {

struct KernelPlan {
  explicit KernelPlan(const Kernel& kernel);

  const Kernel& kernel;
  Code code;
  bool has_subgroup_ops;
  // Running several workgroups in step gives what running them in sequence would, even if they
  // race.
  bool may_batch;
};

void run_kernel(const KernelPlan& plan, const Extent3& grid, Bindings bindings, Journal& journal);

// The atomics whose order could show in a result: all but those that only accumulate, with one
// operation, into a memory.
std::vector<ValueId> order_sensitive_atomics(const Function& function);

}  // namespace vyre::interp
