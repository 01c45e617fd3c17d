// The steps that decide `_` lengths, as both the walk over the steps and the layout see them.
#pragma once

#include <unordered_map>
#include <vector>

#include "ir/program.h"

namespace vyre {

// Whether a launch stores the dimension's `length`. If an input holds it, it is known before the
// run.
inline bool run_decides(const Program& program, const Dimension& dimension) {
  return dimension.length && program.buffers[*dimension.length].role != Role::In;
}

// A launch, or the loop that grid barriers made of one.
struct Producer {
  struct Length {
    const Dimension* dimension = nullptr;
    std::vector<BufferId> rows;  // The buffers of that length that the step uses.
  };

  std::vector<Length> lengths;
  // What must be put back before it runs again with more room. Empty if it only counts.
  std::vector<BufferId> written;
};

// Keyed by the steps of `program`, which must outlive the result.
std::unordered_map<const Step*, Producer> find_producers(const Program& program);

}  // namespace vyre
