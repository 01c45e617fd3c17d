// Prints a Program in legal form as LLVM IR, for LLVM 18 and later on any little-endian target.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ir/program.h"
#include "lower/device_profile.h"
#include "lower/legalize.h"

namespace vyre::llvm {

inline constexpr Target kTarget = {.f32_min_max = true, .f64_min_max = true};

// Runs the workgroups (x_begin, y, z) to (x_end - 1, y, z), of which there is at least one.
// `buffers` has an address for each buffer, aligned to its element. `words` has the size of the
// grid in x, y and z, then the values of Function::dims. `scratch` is the calling thread's own, and
// is aligned to 64 bytes. Floats must round to nearest-even and keep subnormals.
using EntryFunction = void(std::byte* const* buffers, const std::uint32_t* words,
                           std::byte* scratch, std::uint32_t x_begin, std::uint32_t x_end,
                           std::uint32_t y, std::uint32_t z);

struct Entry {
  KernelId kernel{};
  std::string symbol;  // Of an EntryFunction.
  std::uint64_t scratch_bytes = 0;
};

struct Module {
  std::string text;
  std::vector<Entry> entries;
};

// Streaming stores bypass the caches in buffers of over half the profile's cache_bytes.
Module emit(const Program& program, const DeviceProfile& profile);
Module emit(const Program& program, const DeviceProfile& profile, std::span<const KernelId> only);

}  // namespace vyre::llvm
