// The shapes of tensors on the host.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ir/tensor.h"

namespace vyre {

inline constexpr std::uint64_t kMaxElements = UINT32_MAX;

// Throws bad input if a buffer cannot have that many.
std::uint64_t count_elements(std::span<const std::uint64_t> shape);

// The index on each axis of the element at a row-major position.
std::vector<std::uint64_t> unflatten(std::uint64_t position, std::span<const std::uint64_t> shape);

std::string list_text(std::span<const std::uint64_t> numbers);                // "[2, 3]"
std::string type_text(Scalar element, std::span<const std::uint64_t> shape);  // "f32[2, 3]"
inline std::string type_text(const Tensor& tensor) {
  return type_text(tensor.element, tensor.shape);
}

}  // namespace vyre
