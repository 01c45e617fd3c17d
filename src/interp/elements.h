// Moving elements whose size is known only at run time, as fast as if it were not.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace vyre::interp {

// Calls `visit` with a zero of the unsigned type of that size.
template <typename Visit>
void with_element(std::uint32_t size, const Visit& visit) {
  switch (size) {
    case 1: return visit(std::uint8_t{});
    case 2: return visit(std::uint16_t{});
    case 4: return visit(std::uint32_t{});
    default: return visit(std::uint64_t{});
  }
}

template <typename Element>
Element element_at(const std::byte* array, std::size_t index) {
  Element element;
  std::memcpy(&element, array + index * sizeof element, sizeof element);
  return element;
}

template <typename Element>
void set_element(std::byte* array, std::size_t index, Element element) {
  std::memcpy(array + index * sizeof element, &element, sizeof element);
}

inline void copy_element(std::byte* to, const std::byte* from, std::uint32_t size) {
  with_element(
      size, [&]<typename Element>(Element) { set_element(to, 0, element_at<Element>(from, 0)); });
}

inline void fill_elements(std::byte* to, std::size_t count, const std::byte* from,
                          std::uint32_t size) {
  with_element(size, [=]<typename Element>(Element) {
    const auto element = element_at<Element>(from, 0);
#pragma omp simd
    for (std::size_t index = 0; index < count; ++index) set_element(to, index, element);
  });
}

}  // namespace vyre::interp
