// Tensors as text.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "ir/tensor.h"

namespace vyre {

using TextSink = std::function<void(std::string_view)>;

struct RowStyle {
  char separator = '\t';
  bool abridged = false;  // Leaves out the middle of long rows, and of many rows.
};

// Writes one row of the last axis a line, in digits that read back to the same bits. A vector is a
// column: one value a line.
void write_rows(const Tensor& tensor, const RowStyle& style, const TextSink& sink);

// Reads "0.5" as a scalar, "1,2,3" or "[1, 2, 3]" as a vector, and "[[1, 2], [3, 4]]" as a matrix.
// Throws bad input.
Tensor parse_values(Scalar element, std::string_view text);

std::string type_text(Scalar element, std::span<const std::uint64_t> shape);  // "f32[2, 3]"
inline std::string type_text(const Tensor& tensor) {
  return type_text(tensor.element, tensor.shape);
}

}  // namespace vyre
