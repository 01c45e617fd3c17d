#pragma once

#include "driver/vulkan/gpu.h"

namespace vyre::vulkan {

// Compiles a Program in legal form. If the options leave the routes open, `routes` fills them in.
std::unique_ptr<Executor> make_executor(Gpu& gpu, const Program& program,
                                        const spirv::Options& options,
                                        const shader::Routes& routes);

}  // namespace vyre::vulkan
