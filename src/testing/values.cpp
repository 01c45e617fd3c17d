#include "testing/values.h"

#include <fmt/format.h>

#include <charconv>
#include <cmath>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "driver/data/npy.h"
#include "support/error.h"
#include "support/file.h"
#include "testing/text.h"

namespace vyre::testing {
namespace {

constexpr std::uint64_t kMaxElements = std::uint64_t{1} << 32;

std::array<Literal, 32> float_edges(Scalar type) {
  const auto value = [&](double number) { return Literal::from_double(type, number); };
  const auto bits = [&](std::uint64_t pattern) { return Literal{type, pattern}; };
  const std::uint64_t sign = sign_bit_of(type);
  const std::uint64_t infinity = Literal::highest(type).bits;
  const std::uint64_t least_normal = infinity & ~(infinity - 1);
  const std::uint64_t one = value(1).bits;
  const auto first_without_fraction = static_cast<double>(least_normal);
  // clang-format off
  return {bits(0), bits(sign), value(1), value(-1),
          bits(infinity), bits(sign | infinity), Literal::nan(type), bits(sign | infinity | 1),
          bits(1), bits(sign | 3), bits(least_normal - 1), bits(least_normal),
          bits(sign | (least_normal + 1)), bits(infinity - 1), bits(sign | (infinity - 1)),
          bits(one + 1), bits(one - 1), value(0.5), value(-0.5), value(1.5), value(-2.5), value(3),
          value(0.1), value(255.5), value(-129), value(65520), value(0x1p31), value(-0x1p31),
          value(0x1p32), value(0x1p63),
          value(first_without_fraction + 1), value(first_without_fraction / 2 + 0.5)};
  // clang-format on
}

std::array<Literal, 32> integer_edges(Scalar type) {
  const std::uint64_t width = bits_of(type);
  const std::uint64_t sign = sign_bit_of(type);
  const std::uint64_t half = std::uint64_t{1} << (width / 2);
  // The last seven are ties, or round twice through a wider float, when they are cast.
  // clang-format off
  const std::array<std::uint64_t, 32> patterns = {
      0, 1, 2, 3, 7, 100, 768, width - 1, width, width + 1,
      ~0ULL, ~1ULL, ~6ULL, ~767ULL, sign, sign - 1, sign + 1, half, half - 1,
      0x5555555555555555, 0xaaaaaaaaaaaaaaaa, 0x0123456789abcdef, 0xfedcba9876543210, 255, 65519,
      65520, 257, 2049, 0x01000001, 0x01010001, 0x0020000000000001, 0x4000004000000001};
  // clang-format on
  std::array<Literal, 32> edges;
  for (std::size_t i = 0; i < edges.size(); ++i) edges[i] = {type, patterns[i] & mask_of(type)};
  return edges;
}

Literal literal_of(Scalar type, std::string_view text) {
  if (text.starts_with('#')) {
    std::uint64_t bits = 0;
    const char* end = text.data() + text.size();
    const auto parsed = std::from_chars(text.data() + 1, end, bits, 16);
    if (parsed.ptr == end && parsed.ec == std::errc() && bits <= mask_of(unsigned_of(type))) {
      return {type, bits};
    }
  } else if (const std::optional<Literal> value = parse_literal(type, text)) {
    return *value;
  }
  throw bad_input("'{}' is not a value of type {}", text, name_of(type));
}

std::uint64_t count_of(std::string_view text) { return literal_of(Scalar::U64, text).bits; }

template <typename Element>
Tensor tabulate(Scalar type, const Extents& shape, Element element) {
  std::uint64_t count = 1;
  for (const std::uint64_t extent : shape) {
    if (__builtin_mul_overflow(count, extent, &count) || count >= kMaxElements) {
      throw bad_input("the shape {} has 2^32 elements or more", spell_shape(shape));
    }
  }
  Tensor tensor{type, shape, Bytes::zeros(count * size_of(type))};
  for (std::uint64_t i = 0; i < count; ++i)
    element(i).store(tensor.data.data() + i * size_of(type));
  return tensor;
}

Tensor listed(std::string_view text, Scalar type, const std::optional<Extents>& shape) {
  std::vector<Literal> values;
  for (const std::string& word : split(text)) {
    const std::size_t star = word.find('*');
    const std::uint64_t times = star == std::string::npos ? 1 : count_of(word.substr(star + 1));
    if (times >= kMaxElements) throw bad_input("'{}' is 2^32 elements or more", word);
    values.insert(values.end(), times, literal_of(type, word.substr(0, star)));
  }
  if (shape && values.size() == 1) {
    return tabulate(type, *shape, [&](std::uint64_t) { return values.front(); });
  }
  const Tensor tensor =
      tabulate(type, shape.value_or(Extents{values.size()}),
               [&](std::uint64_t i) { return i < values.size() ? values[i] : Literal{type, 0}; });
  if (tensor.count() != values.size()) {
    throw bad_input("{} values are listed for the shape {}", values.size(), spell_shape(*shape));
  }
  return tensor;
}

Tensor uniform(const std::vector<std::string>& arguments, Scalar type, const Extents& shape) {
  Random random(count_of(arguments[0]));
  const bool bounded = arguments.size() == 3;
  if (is_float(type)) {
    const double low = bounded ? literal_of(Scalar::F64, arguments[1]).as_double() : -1;
    const double high = bounded ? literal_of(Scalar::F64, arguments[2]).as_double() : 1;
    return tabulate(type, shape, [&](std::uint64_t) {
      const double fraction = static_cast<double>(random.next() >> 11) * 0x1p-53;
      return Literal::from_double(type, low + (high - low) * fraction);
    });
  }
  const Scalar wide = is_signed(type) ? Scalar::I64 : Scalar::U64;
  const std::uint64_t low = bounded ? literal_of(wide, arguments[1]).bits : 0;
  const std::uint64_t span = bounded ? literal_of(wide, arguments[2]).bits - low : 0;
  return tabulate(type, shape, [&](std::uint64_t) {
    const std::uint64_t bits = random.next();
    return Literal{type, (low + (span == 0 ? bits : bits % span)) & mask_of(type)};
  });
}

Tensor noise(std::uint64_t seed, Scalar type, const Extents& shape) {
  Random random(seed);
  const auto edges = edge_values(type);
  return tabulate(type, shape, [&](std::uint64_t) {
    const std::uint64_t choice = random.next();
    const std::uint64_t bits = random.next();
    if (choice % 4 == 0) return edges[bits % edges.size()];
    if (choice % 4 == 1) return Literal{type, bits & mask_of(type)};
    if (!is_float(type)) return Literal{type, (bits % 40 - 8) & mask_of(type)};
    return Literal::from_double(type, static_cast<double>(bits >> 11) * 0x1p-49 - 8);
  });
}

Tensor from_file(const std::string& path, Scalar type, const std::optional<Extents>& shape) {
  const Bytes file = read_file(path);
  if (has_npy_magic(file)) return decode_npy(file);
  return {type, shape.value_or(Extents{file.size() / size_of(type)}), file};
}

}  // namespace

std::uint64_t Random::next() {
  std::uint64_t z = state_ += 0x9e3779b97f4a7c15;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

std::array<Literal, 32> edge_values(Scalar type) {
  return is_float(type) ? float_edges(type) : integer_edges(type);
}

Tensor make_tensor(std::string_view values, Scalar type, const std::optional<Extents>& shape,
                   const std::string& folder) {
  const std::string_view name = values.substr(0, values.find('('));
  const std::vector<std::string> arguments = split(values.substr(name.size()), "(), ");
  if (name == "file" && arguments.size() == 1) return from_file(folder + arguments[0], type, shape);
  if (name != "iota" && name != "edges" && name != "random" && name != "noise") {
    return listed(values, type, shape);
  }
  if (!shape) throw bad_input("'{}' needs a shape", values).with_remedy("write NAME[2, 3] = ...");

  if (name == "iota" && arguments.empty()) {
    return tabulate(type, *shape, [&](std::uint64_t i) {
      return Literal::from_integer(type, static_cast<std::int64_t>(i));
    });
  }
  if (name == "edges" && arguments.size() <= 1) {
    const std::uint64_t hold =
        arguments.empty() ? 1 : std::max<std::uint64_t>(count_of(arguments[0]), 1);
    const auto edges = edge_values(type);
    return tabulate(type, *shape, [&](std::uint64_t i) { return edges[i / hold % edges.size()]; });
  }
  if (name == "random" && (arguments.size() == 1 || arguments.size() == 3)) {
    return uniform(arguments, type, *shape);
  }
  if (name == "noise" && arguments.size() == 1) return noise(count_of(arguments[0]), type, *shape);
  throw bad_input("'{}' has the wrong number of arguments", values);
}

std::string digest_of(const Tensor& tensor) {
  return fmt::format("digest({:016x})", XXH3_64bits(tensor.data.data(), tensor.data.size()));
}

std::string spell_values(const Tensor& tensor) {
  constexpr std::size_t kMaxWords = 64;
  constexpr std::uint64_t kLeastRepeat = 4;

  std::vector<std::string> words;
  for (std::uint64_t i = 0; i < tensor.count();) {
    if (words.size() == kMaxWords) return digest_of(tensor);
    const Literal value = tensor.at(i);
    std::uint64_t times = 1;
    while (i + times < tensor.count() && tensor.at(i + times) == value) ++times;
    if (times < kLeastRepeat) times = 1;
    const bool has_payload = value.is_nan() && value != Literal::nan(value.type);
    words.push_back(has_payload ? fmt::format("#{:x}", value.bits) : to_string(value));
    if (times > 1) words.back() += fmt::format("*{}", times);
    i += times;
  }
  return fmt::format("{}", fmt::join(words, " "));
}

std::string spell_shape(const Extents& shape) {
  return fmt::format("[{}]", fmt::join(shape, ", "));
}

}  // namespace vyre::testing
