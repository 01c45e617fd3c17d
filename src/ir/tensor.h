// Data on the host: the inputs and outputs of a run.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/literal.h"
#include "support/bytes.h"

namespace vyre {

struct Tensor {
  Scalar element = Scalar::F32;
  std::vector<std::uint64_t> shape;
  Bytes data;  // Row-major, little-endian, and aligned to the element.

  std::uint64_t count() const { return data.size() / size_of(element); }
  Literal at(std::uint64_t index) const {
    return Literal::load(element, data.data() + index * size_of(element));
  }
};

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

using Tensors = std::vector<NamedTensor>;

}  // namespace vyre
