// The part of the verifier that looks inside a Function.
#pragma once

#include "ir/program.h"

namespace vyre {

void verify_origin(const Program& program, const Origin& origin);
void verify_scalar(Scalar type);
void verify_literal(Literal value);

// A kernel's function, or with `group` that group's body. The types of its memories have been
// verified already.
void verify_function(const Program& program, const Function& function, const Group* group,
                     bool lowered);

// That whole subgroups, workgroups and grids reach the instructions that need them to.
void verify_uniformity(const Program& program, const Kernel& kernel);

}  // namespace vyre
