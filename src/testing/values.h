// The VALUES of a case's directives (docs/testing.md). tests/reference/values.py makes the same
// numbers independently, so a change here changes what the corpus means.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/tensor.h"

namespace vyre::testing {

using Extents = std::vector<std::uint64_t>;

// SplitMix64, which unlike the standard distributions gives the same numbers on every machine.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next();
  std::uint32_t below(std::size_t bound) { return static_cast<std::uint32_t>(next() % bound); }
  bool one_in(std::uint32_t odds) { return below(odds) == 0; }
  template <typename Choices>
  auto pick(const Choices& choices) {
    return choices[below(std::size(choices))];
  }
  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

 private:
  std::uint64_t state_;
};

// The values at which arithmetic on the type most often goes wrong.
std::array<Literal, 32> edge_values(Scalar type);

// Without a shape, listed values make one axis. A file is found in `folder`. Throws bad input.
Tensor make_tensor(std::string_view values, Scalar type, const std::optional<Extents>& shape,
                   const std::string& folder);

std::string digest_of(const Tensor& tensor);     // "digest(0123456789abcdef)"
std::string spell_values(const Tensor& tensor);  // The values if few, and else their digest.
std::string spell_shape(const Extents& shape);   // "[2, 3]"

}  // namespace vyre::testing
