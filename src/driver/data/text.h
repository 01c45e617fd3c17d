// Tensors as text.
#pragma once

#include <functional>
#include <string_view>

#include "driver/data/shape.h"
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

// Whether `text` is meant for parse_values, rather than as the name of a file.
bool looks_like_values(std::string_view text);

}  // namespace vyre
