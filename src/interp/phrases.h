// The small parts of the interpreter's messages.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/program.h"

namespace vyre::interp {

inline std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

inline std::string listed(std::span<const std::uint32_t> numbers, std::string_view between = ", ") {
  std::string text;
  for (const std::uint32_t number : numbers) {
    text += fmt::format("{}{}", text.empty() ? "" : between, number);
  }
  return text;
}

// "3", or "(3, 4)".
inline std::string coordinates(std::span<const std::uint32_t> numbers) {
  return numbers.size() == 1 ? listed(numbers) : "(" + listed(numbers) + ")";
}

// "x[1, 2]" for a row-major offset, or "x" for a scalar.
template <typename Extent>
std::string element_name(std::string_view name, const std::vector<Extent>& shape,
                         std::uint64_t offset) {
  std::vector<std::uint32_t> index(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0; offset /= shape[axis]) {
    index[axis] = static_cast<std::uint32_t>(offset % shape[axis]);
  }
  return shape.empty() ? std::string(name) : fmt::format("{}[{}]", name, listed(index));
}

inline Fault::Kind access_kind_of(Op op) {
  return op == Op::Load    ? Fault::Kind::Load
         : op == Op::Store ? Fault::Kind::Store
                           : Fault::Kind::Atomic;
}

inline std::string_view verb_of(Fault::Kind access) {
  return access == Fault::Kind::Load    ? "loads"
         : access == Fault::Kind::Store ? "stores to"
                                        : "makes an atomic access to";
}

}  // namespace vyre::interp
