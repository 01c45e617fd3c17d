// What a host program needs to know to launch emitted code. docs/launching.md has the format.
#pragma once

#include <string>
#include <string_view>

#include "ir/program.h"

namespace vyre {

// JSON for a Program that is in legal form for `backend`, which is "cuda" or "vulkan". Any other is
// bad input.
std::string emit_layout(const Program& program, std::string_view backend);

}  // namespace vyre
