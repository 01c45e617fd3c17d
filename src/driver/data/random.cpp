#include "driver/data/random.h"

#include <array>
#include <bit>
#include <cstring>

#include "driver/data/shape.h"

namespace vyre {
namespace {

// SplitMix64: word `index` of a stream depends on no other, so the loop has no carried state.
constexpr std::uint64_t random_word(std::uint64_t seed, std::uint64_t index) {
  std::uint64_t bits = seed + (index + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31U);
}

// `shape_word` turns 64 random bits into as many bits of elements.
template <typename ShapeWord>
Bytes random_bytes(std::size_t size, std::uint64_t seed, const ShapeWord& shape_word) {
  const std::size_t words = (size + 7) / 8;
  const Bytes data = Bytes::zeros(words * 8);
  std::byte* const start = data.data();
  for (std::size_t index = 0; index < words; ++index) {
    const auto word = shape_word(random_word(seed, index));
    static_assert(sizeof word == 8);
    std::memcpy(start + index * 8, &word, 8);
  }
  return data.slice(0, size);
}

Bytes random_narrow_floats(Scalar element, std::size_t size, std::uint64_t seed) {
  // Every multiple of 1 / scale in [-1, 1) is exact in the type.
  const std::size_t scale = element == Scalar::F16 ? 2048 : 256;
  std::vector<std::uint16_t> values(2 * scale);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double value = static_cast<double>(i) / static_cast<double>(scale) - 1;
    values[i] = static_cast<std::uint16_t>(Literal::from_double(element, value).bits);
  }
  return random_bytes(size, seed, [&](std::uint64_t word) {
    auto elements = std::bit_cast<std::array<std::uint16_t, 4>>(word);
    for (std::uint16_t& bits : elements) bits = values[bits & (2 * scale - 1)];
    return elements;
  });
}

Bytes random_elements(Scalar element, std::size_t size, std::uint64_t seed) {
  if (is_integer(element)) return random_bytes(size, seed, [](std::uint64_t word) { return word; });
  if (element == Scalar::Bool) {
    return random_bytes(size, seed, [](std::uint64_t word) { return word & 0x0101010101010101U; });
  }
  if (is_narrow(element)) return random_narrow_floats(element, size, seed);
  if (element == Scalar::F64) {
    return random_bytes(size, seed, [](std::uint64_t word) {
      return static_cast<double>(static_cast<std::int64_t>(word) >> 10) * 0x1p-53;
    });
  }
  return random_bytes(size, seed, [](std::uint64_t word) {
    const auto unit = [](std::uint64_t bits) {
      return static_cast<float>(static_cast<std::int32_t>(bits) >> 7) * 0x1p-24F;
    };
    return std::array{unit(word), unit(word >> 32U)};
  });
}

}  // namespace

Tensor random_tensor(Scalar element, std::vector<std::uint64_t> shape, std::uint64_t seed) {
  const std::size_t size = count_elements(shape) * size_of(element);
  // Scrambled, so that no two small seeds give overlapping streams.
  return {element, std::move(shape), random_elements(element, size, random_word(seed, 0))};
}

}  // namespace vyre
