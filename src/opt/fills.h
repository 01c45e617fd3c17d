#pragma once

#include "ir/program.h"

namespace vyre {

// Clears Buffer::needs_fill where a buffer is written whole before anything reads it.
void omit_needless_fills(Program& program);

}  // namespace vyre
