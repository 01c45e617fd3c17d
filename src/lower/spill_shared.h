#pragma once

#include "ir/program.h"

namespace vyre {

// Moves the shared arrays that do not fit in `limit` bytes to temporaries, with a part for each
// workgroup. Needs and keeps legal form. An indirect launch has no size to go by, and is refused.
void spill_shared_arrays(Program& program, std::uint32_t limit);

}  // namespace vyre
