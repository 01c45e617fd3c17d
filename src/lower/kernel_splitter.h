// Rewrites one kernel that has grid barriers as kernels that have none.
#pragma once

#include <vector>

#include "ir/names.h"
#include "ir/program.h"

namespace vyre {

struct KernelPiece {
  Function function;
  // Its buffers: these of the original kernel, and then these new ones.
  std::vector<MemoryId> inherited;
  std::vector<BufferId> carriers;
};

struct SplitKernel {
  std::vector<KernelPiece> pieces;  // To launch in order.
  // If set, the one piece is launched again for as long as it changes this buffer.
  std::optional<BufferId> progress;
};

// Adds the temp buffers that `workgroups` workgroups need to the Program. With `one_piece`, even a
// kernel that could be cut into stretches is made resumable.
SplitKernel split_kernel(Program& program, FreshNames& names, const Kernel& kernel,
                         const Dim& workgroups, bool one_piece);

}  // namespace vyre
