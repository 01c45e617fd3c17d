#include "driver/data/npy.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <optional>

#include "driver/data/shape.h"
#include "support/error.h"

namespace vyre {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::size_t kDataAlignment = 64;
// NumPy's code for each Scalar, without the byte order.
constexpr std::array<std::string_view, kScalars.size()> kCodes = {
    "b1", "u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f2", "V2", "f4", "f8"};

struct Header {
  Scalar element = Scalar::F32;
  bool big_endian = false;
  bool fortran_order = false;
  std::vector<std::uint64_t> shape;
};

// Reads the Python dictionary that describes the array.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    std::optional<std::string_view> descr;
    std::optional<bool> fortran_order;
    std::optional<std::vector<std::uint64_t>> shape;
    expect("{");
    items("}", [&] {
      const std::string_view key = string();
      expect(":");
      if (key == "descr") {
        if (accept("[")) throw unsupported("a structured type");
        descr = string();
      } else if (key == "fortran_order") {
        fortran_order = accept("True");
        if (!*fortran_order) expect("False");
      } else if (key == "shape") {
        shape.emplace();
        expect("(");
        items(")", [&] { shape->push_back(integer()); });
      } else {
        throw damaged();
      }
    });
    if (!descr || !fortran_order || !shape) throw damaged();
    return {element_of(*descr), descr->starts_with('>'), *fortran_order, std::move(*shape)};
  }

 private:
  static Error damaged() { return bad_input("the .npy header is damaged"); }
  static Error unsupported(std::string_view what) {
    return bad_input("the array has {}, which is not a bool, an integer or a float", what)
        .with_remedy("convert it first, as in x.astype(numpy.float32)");
  }

  static Scalar element_of(std::string_view descr) {
    const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
    const auto* found = std::find(kCodes.begin(), kCodes.end(), code);
    if (found != kCodes.end()) return kScalars[static_cast<std::size_t>(found - kCodes.begin())];
    const bool printable =
        std::all_of(descr.begin(), descr.end(), [](char c) { return c > ' ' && c <= '~'; });
    throw printable ? unsupported(fmt::format("the type '{}'", descr)) : damaged();
  }

  template <typename Item>
  void items(std::string_view close, const Item& item) {
    while (!accept(close)) {
      item();
      if (!accept(",")) return expect(close);
    }
  }

  bool accept(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) throw damaged();
  }

  std::string_view string() {
    const bool single = accept("'");
    if (!single) expect("\"");
    const std::size_t length = rest_.find(single ? '\'' : '"');
    if (length == std::string_view::npos) throw damaged();
    const std::string_view text = rest_.substr(0, length);
    rest_.remove_prefix(length + 1);
    return text;
  }

  std::uint64_t integer() {
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc()) throw damaged();
    rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
    accept("L");  // Python 2's long integers.
    return value;
  }

  std::string_view rest_;
};

template <std::size_t Size>
void copy_element(std::byte* to, const std::byte* from, bool swap) {
  if (swap) {
    std::reverse_copy(from, from + Size, to);
  } else {
    std::memcpy(to, from, Size);
  }
}

// Reverses the order of the axes, in tiles over the first and last so that both sides stay cached.
template <std::size_t Size>
void copy_from_fortran_order(std::byte* to, const std::byte* from, const Header& header) {
  constexpr std::uint64_t kTile = 32;
  const std::span<const std::uint64_t> shape = header.shape;
  const std::span<const std::uint64_t> inner = shape.subspan(1, shape.size() - 2);
  const std::uint64_t rows = shape.front();
  const std::uint64_t columns = shape.back();
  const std::uint64_t planes = count_elements(inner);
  for (std::uint64_t plane = 0; plane < planes; ++plane) {
    std::uint64_t from_plane = 0;
    std::uint64_t rest = plane;
    for (std::size_t axis = inner.size(); axis-- > 0; rest /= inner[axis]) {
      from_plane = from_plane * inner[axis] + rest % inner[axis];
    }
    for (std::uint64_t first = 0; first < columns; first += kTile) {
      const std::uint64_t last = std::min(first + kTile, columns);
      for (std::uint64_t row = 0; row < rows; ++row) {
        for (std::uint64_t column = first; column < last; ++column) {
          copy_element<Size>(to + ((row * planes + plane) * columns + column) * Size,
                             from + ((column * planes + from_plane) * rows + row) * Size,
                             header.big_endian);
        }
      }
    }
  }
}

template <std::size_t Size>
Bytes in_native_layout(const Bytes& data, const Header& header) {
  const bool transposed = header.fortran_order && header.shape.size() > 1 && !data.empty();
  const bool aligned = reinterpret_cast<std::uintptr_t>(data.data()) % Size == 0;
  if (!transposed && !header.big_endian && aligned) return data;
  Bytes result = Bytes::zeros(data.size());
  if (transposed) {
    copy_from_fortran_order<Size>(result.data(), data.data(), header);
    return result;
  }
  for (std::size_t offset = 0; offset < data.size(); offset += Size) {
    copy_element<Size>(result.data() + offset, data.data() + offset, header.big_endian);
  }
  return result;
}

Bytes in_native_layout(const Bytes& data, const Header& header) {
  switch (size_of(header.element)) {
    case 1: return in_native_layout<1>(data, header);
    case 2: return in_native_layout<2>(data, header);
    case 4: return in_native_layout<4>(data, header);
    default: return in_native_layout<8>(data, header);
  }
}

}  // namespace

bool has_npy_magic(const Bytes& file) { return file.text().starts_with(kMagic); }

Tensor decode_npy(const Bytes& file) {
  if (file.empty()) throw bad_input("the file is empty");
  if (!has_npy_magic(file)) {
    throw bad_input("this is not a .npy file")
        .with_remedy("write it with numpy.save, or put raw: before the name for bare values");
  }
  std::size_t position = kMagic.size();
  const auto take = [&](std::size_t count) {
    if (count > file.size() - position) throw bad_input("the file ends inside its .npy header");
    position += count;
    return file.slice(position - count, count);
  };
  const auto version = std::to_integer<unsigned>(*take(2).data());
  if (version < 1 || version > 3) throw bad_input("unknown .npy version {}", version);
  const Bytes length_bytes = take(version == 1 ? 2 : 4);
  std::uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  Header header = HeaderParser(take(length).text()).parse();

  const std::uint64_t size = count_elements(header.shape) * size_of(header.element);
  const std::size_t present = file.size() - position;
  if (present != size) {
    throw bad_input("{} takes {} bytes, but the file has {} after its header",
                    type_text(header.element, header.shape), size, present)
        .with_remedy(present < size ? "the file was cut short; write it again"
                                    : "save one array in each file");
  }
  Bytes data = in_native_layout(take(size), header);
  return {header.element, std::move(header.shape), std::move(data)};
}

std::string npy_header(const Tensor& tensor) {
  const std::string list = list_text(tensor.shape);
  std::string text = fmt::format(
      "{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
      size_of(tensor.element) == 1 ? '|' : '<', kCodes[static_cast<std::size_t>(tensor.element)],
      std::string_view(list).substr(1, list.size() - 2), tensor.shape.size() == 1 ? "," : "");
  // NumPy leaves room for the first axis to grow to this many digits.
  constexpr std::size_t kGrowthDigits = 21;
  if (!tensor.shape.empty()) {
    text.append(kGrowthDigits - fmt::formatted_size("{}", tensor.shape[0]), ' ');
  }
  constexpr std::size_t kPreamble = kMagic.size() + 4;
  text.append(kDataAlignment - (kPreamble + text.size() + 1) % kDataAlignment, ' ');
  text += '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(text.size() & 0xffU),
                                          static_cast<char>(text.size() >> 8U)};
  return std::string(kMagic) + version_and_length + text;
}

}  // namespace vyre
