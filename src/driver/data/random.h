#pragma once

#include <cstdint>
#include <vector>

#include "ir/tensor.h"

namespace vyre {

// The same values on any machine: floats uniform in [-1, 1), and integers and bools uniform over
// their whole range. Throws bad input for a shape of 2^32 elements or more.
Tensor random_tensor(Scalar element, std::vector<std::uint64_t> shape, std::uint64_t seed);

}  // namespace vyre
