#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "ir/function.h"
#include "support/bytes.h"

namespace vyre::interp {

// One memory of a function, while a step runs.
struct MemoryView {
  std::string_view name;
  std::vector<std::uint32_t> shape;
  std::uint64_t count = 0;
  std::byte* data = nullptr;  // Of a buffer.
  bool is_status = false;     // Any number of lanes may report a fault there at once.
};

using MemoryViews = Table<MemoryId, MemoryView>;

// What memory holds when the compiler says that it is written before it is read: as a float a NaN,
// and as an index out of bounds.
inline constexpr std::byte kPoison{0xff};

// Gives a shared or local array its first contents.
inline void initialise(const Memory& memory, const Bytes& storage) {
  std::fill_n(storage.data(), storage.size(), memory.needs_fill ? std::byte{0} : kPoison);
}

}  // namespace vyre::interp
