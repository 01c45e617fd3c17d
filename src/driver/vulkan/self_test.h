// Finds the fastest routes on which a device gives the interpreter's bytes.
#pragma once

#include <functional>
#include <string>

#include "ir/program.h"
#include "ir/tensor.h"
#include "lower/shader/routes.h"

namespace vyre::vulkan {

struct Candidate {
  std::string name;
  bool has_f64 = true;
  std::uint32_t subgroup_lanes = 1;  // How many lanes it claims to shuffle natively.
  // Runs a Program in legal form, which has no free dimensions, and gives its outputs.
  std::function<Tensors(const Program&, const shader::Routes&, const Tensors& inputs)> run;
};

// Throws a system failure, which says what goes wrong, if no route is exact.
shader::Routes find_routes(const Candidate& device);

// `count` rows of three f32 or f64: special values, subnormals, ties, and sums that cancel.
Tensor hard_operands(Scalar type, std::uint32_t count);

}  // namespace vyre::vulkan
