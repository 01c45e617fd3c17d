// NumPy's `.npy` files.
#pragma once

#include <string>

#include "ir/tensor.h"

namespace vyre {

bool has_npy_magic(const Bytes& file);

// Reads any version, axis order and byte order; the usual ones without a copy. The two-byte void
// type, which is how NumPy saves ml_dtypes' bfloat16, is bf16. Throws bad input.
Tensor decode_npy(const Bytes& file);

// What numpy.save writes in front of the tensor's data.
std::string npy_header(const Tensor& tensor);

}  // namespace vyre
