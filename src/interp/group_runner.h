// Runs a Group as it stands, with no schedule: this is the definition of the tensor primitives.
//
// Rows are taken a few at a time. Each reduction makes a pass of its own over them, a block at a
// time, and computes again what it needs from earlier passes. So a row of any length takes the same
// memory.
#pragma once

#include "interp/monitor.h"

namespace vyre::interp {

struct GroupPlan {
  struct Reduction {
    ValueId id{};
    Code operand;
  };

  explicit GroupPlan(const Group& group);

  const Group& group;
  std::vector<Reduction> reductions;
  Code points;  // What else happens at each point.
  // What happens once a row. It pauses before its stores, so that no pass loads what they write.
  Code rows;
};

// `name` is for messages.
void run_group(const GroupPlan& plan, std::span<const std::uint32_t> domain, std::string name,
               Bindings bindings, Journal& journal);

}  // namespace vyre::interp
