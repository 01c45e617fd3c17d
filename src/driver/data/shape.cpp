#include "driver/data/shape.h"

#include <algorithm>

#include "support/error.h"

namespace vyre {

std::uint64_t count_elements(std::span<const std::uint64_t> shape) {
  if (std::find(shape.begin(), shape.end(), 0) != shape.end()) return 0;
  std::uint64_t count = 1;
  for (const std::uint64_t size : shape) {
    if (size > kMaxElements / count) {
      throw bad_input("the shape {} has more than the {} elements that a buffer can hold",
                      list_text(shape), kMaxElements);
    }
    count *= size;
  }
  return count;
}

std::vector<std::uint64_t> unflatten(std::uint64_t position, std::span<const std::uint64_t> shape) {
  std::vector<std::uint64_t> index(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    index[axis] = position % shape[axis];
    position /= shape[axis];
  }
  return index;
}

std::string list_text(std::span<const std::uint64_t> numbers) {
  std::string text;
  for (const std::uint64_t number : numbers) {
    text += fmt::format("{}{}", text.empty() ? "" : ", ", number);
  }
  return fmt::format("[{}]", text);
}

std::string type_text(Scalar element, std::span<const std::uint64_t> shape) {
  return fmt::format("{}{}", name_of(element), shape.empty() ? "" : list_text(shape));
}

}  // namespace vyre
