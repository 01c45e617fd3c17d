#pragma once

#include <memory>

#include "driver/cuda/api.h"
#include "ir/execute.h"

namespace vyre::cuda {

// Runs a Program in legal form, whose kernels `cubin` holds, on a stream of its own.
std::unique_ptr<Executor> make_executor(Context context, const Program& program,
                                        const Bytes& cubin);

}  // namespace vyre::cuda
