// The steps of a Program as a Graphviz graph.
#pragma once

#include <string>

#include "ir/program.h"

namespace vyre {

// For a Program at any stage. Steps are boxes, and the edges are the buffers that flow between
// them. Repeats and branches are clusters, and a dashed edge leads into the next round.
std::string emit_dot(const Program& program);

}  // namespace vyre
