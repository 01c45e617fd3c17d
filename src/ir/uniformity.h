// Which values, and which stretches of control flow, are the same across lanes.
#pragma once

#include <vector>

#include "ir/function.h"

namespace vyre {

struct Kernel;

// The widest set of lanes that provably agree, in ascending order of disagreement.
enum class Uniformity : std::uint8_t { Grid, Workgroup, Subgroup, Lane };

struct UniformityFacts {
  // Among the lanes that run the instruction together. For a Var: over its whole life.
  Table<ValueId, Uniformity> value;
  // The lanes that reach the instruction together or not at all.
  Table<ValueId, Uniformity> control;
};

// Lanes are taken to meet again at the end of each If, and at the start of each round of a loop.
// A load from one address gives one value, as it does in any kernel without a race.
UniformityFacts analyse_uniformity(const Function& kernel);
// Sharper, as the workgroup's shape tells which ids a subgroup or a workgroup has in common.
UniformityFacts analyse_uniformity(const Kernel& kernel);

// For diagnostics: the instructions through which variation reaches the control of `id`, nearest
// first. The last is where it starts.
std::vector<ValueId> why_control_varies(const Kernel& kernel, ValueId id);

// Whether each instruction of a group's body varies along the reduced axis. A reduction's result
// does not. A scope, with every instruction inside it, varies if any of them does, and a variable
// or local array if anything that sets it does.
Table<ValueId, bool> varies_along_row(const Function& body, std::uint32_t reduced_axis);

}  // namespace vyre
