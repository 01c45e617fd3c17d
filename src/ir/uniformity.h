// Which values, and which stretches of control flow, are the same across lanes.
#pragma once

#include "ir/function.h"

namespace vyre {

// The widest set of lanes that provably agree, in ascending order of disagreement.
enum class Uniformity : std::uint8_t { Grid, Workgroup, Subgroup, Lane };

struct UniformityFacts {
  // Among the lanes that run the instruction together. For a Var: over its whole life.
  Table<ValueId, Uniformity> value;
  // The lanes that reach the instruction together or not at all.
  Table<ValueId, Uniformity> control;
  // For diagnostics: the instruction that makes each vary. A source of variation names itself.
  Table<ValueId, ValueId> value_cause;
  Table<ValueId, ValueId> control_cause;
};

UniformityFacts analyse_uniformity(const Function& kernel);

// Whether each instruction of a group's body varies along the reduced axis. A reduction's result
// does not. A scope, with every instruction inside it, varies if any of them does, and a variable
// if anything that sets it does.
Table<ValueId, bool> varies_along_row(const Function& body, std::uint32_t reduced_axis);

}  // namespace vyre
