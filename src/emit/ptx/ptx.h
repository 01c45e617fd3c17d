// Prints a Program in legal form as PTX for sm_80 and later.
#pragma once

#include <string>

#include "ir/program.h"
#include "lower/legalize.h"

namespace vyre::ptx {

// The shared memory is what every such GPU has.
inline constexpr Target kTarget = {
    .f32_min_max = true, .saturating_casts = true, .shared_bytes = 99 * 1024};
inline constexpr Extent3 kMaxGrid = {0x7fffffff, 65535, 65535};

// An entry's parameters are a 64-bit address for each buffer, aligned to 16 bytes, then a u32 for
// each of Function::dims, then four u32 that let a large grid be launched in pieces: the first
// workgroup of this piece in y and z, and the size of the whole grid in y and z. Its shared arrays
// are dynamic shared memory. One that still has a GridBarrier needs a cooperative launch.
std::string entry_name(const Kernel& kernel);
std::uint32_t shared_bytes(const Kernel& kernel);

std::string emit(const Program& program);

}  // namespace vyre::ptx
