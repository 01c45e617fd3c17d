#include <doctest/doctest.h>

#include <algorithm>
#include <random>

#include "driver/compare.h"
#include "driver/data/npy.h"
#include "driver/data/random.h"
#include "driver/data/text.h"

namespace vyre {
namespace {

using Sizes = std::vector<std::uint64_t>;

Bytes bytes_of(std::string_view text) { return Bytes::copy_of(std::as_bytes(std::span(text))); }

Bytes npy_file(std::string_view header, std::string_view data) {
  const std::string length = {static_cast<char>(header.size()), 0};
  return bytes_of(fmt::format("\x93NUMPY\x01{}{}{}{}", '\0', length, header, data));
}

std::string rows_of(const Tensor& tensor, RowStyle style = {}) {
  std::string text;
  write_rows(tensor, style, [&](std::string_view part) { text += part; });
  return text;
}

Comparison compare_floats(std::string_view actual, std::string_view expected,
                          const Tolerance& tolerance = {}) {
  return compare(parse_values(Scalar::F32, actual), parse_values(Scalar::F32, expected), tolerance);
}

TEST_CASE("a .npy header may be spelled as other writers spell it") {
  const Tensor tensor = decode_npy(
      npy_file(R"({"shape":(2L, 1L),"fortran_order":False,"descr":"=u2"} )", "\x01\x02\x03\x04"));
  CHECK(type_text(tensor) == "u16[2, 1]");
  CHECK(rows_of(tensor) == "513\n1027\n");
  CHECK(reinterpret_cast<std::uintptr_t>(tensor.data.data()) % 2 == 0);
}

TEST_CASE("two-byte voids are bf16") {
  const Tensor tensor =
      decode_npy(npy_file("{'descr': '<V2', 'fortran_order': False, 'shape': (), }", "\xc0\x3f"));
  CHECK(type_text(tensor) == "bf16");
  CHECK(rows_of(tensor) == "1.5\n");
  CHECK(npy_header(tensor).find("'<V2'") != std::string::npos);
}

TEST_CASE("a .npy file that does not hold what it says is refused") {
  for (const std::string_view rest :
       {"'descr': '<c8', 'shape': (1,)}", "'descr': '|O', 'shape': (1,)}",
        "'descr': [('a', '<f8')], 'shape': (1,)}", "'descr': '<f8'}",
        "'descr': '<f8', 'shape': (2,)}", "'descr': '<f4', 'shape': (1,)}",
        "'descr': '<f8', 'shape': (-1,)}", "'descr': '<f8', 'shape': (2305843009213693953,)}",
        "'descr': '<f8', 'shape': (3, 12297829382473034411)}"}) {
    const Bytes file = npy_file(fmt::format("{{'fortran_order': False, {}", rest), "12345678");
    CHECK_THROWS_AS(decode_npy(file), Error);
  }
}

TEST_CASE("a damaged .npy file is refused, or gives a tensor that fits its shape") {
  const Tensor tensor = random_tensor(Scalar::I16, {2, 3, 4}, 1);
  const std::string whole = npy_header(tensor) + std::string(tensor.data.text());
  for (std::size_t size = 0; size < whole.size(); ++size) {
    CHECK_THROWS_AS(decode_npy(bytes_of(whole.substr(0, size))), Error);
  }
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string damaged = whole;
    damaged[random() % 80] = whole[random() % 80];
    try {
      const Tensor result = decode_npy(bytes_of(damaged));
      CHECK(count_elements(result.shape) == result.count());
    } catch (const Error& error) {
      CHECK(error.status == ExitStatus::BadInput);
    }
  }
}

TEST_CASE("lists of values have the shape of their brackets") {
  CHECK(parse_values(Scalar::I8, "-3").shape.empty());
  CHECK(parse_values(Scalar::I8, "1, 2,3").shape == Sizes{3});
  CHECK(parse_values(Scalar::I8, "[]").shape == Sizes{0});
  CHECK(parse_values(Scalar::I8, "[[], []]").shape == Sizes{2, 0});
  CHECK(rows_of(parse_values(Scalar::I8, " [[1, 2,], [3, 4]] "), {','}) == "1,2\n3,4\n");
  for (const char* text : {"", "1,", "1 2", "128", "1.5", "[1", "[1]]", "[[1], [2, 3]]", "[1, [2]]",
                           "[[1], 2]", "[[], [[]]]", "[[[]], []]", "[[[[[[[[[1]]]]]]]]]"}) {
    CAPTURE(text);
    CHECK_THROWS_AS(parse_values(Scalar::I8, text), Error);
  }
}

TEST_CASE("abridged rows keep both ends") {
  const Tensor tensor = parse_values(Scalar::U8, "[[0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16]]");
  CHECK(rows_of(tensor, {' ', true}) == "0 1 2 3 ... 13 14 15 16\n");
}

TEST_CASE("random floats spread evenly from -1 to below 1") {
  for (const Scalar type : {Scalar::F16, Scalar::BF16, Scalar::F32, Scalar::F64}) {
    const Tensor tensor = random_tensor(type, {3, 1333}, 5);
    REQUIRE(tensor.count() == 3999);
    std::array<int, 4> quarters{};
    for (std::uint64_t i = 0; i < tensor.count(); ++i) {
      const double value = tensor.at(i).as_double();
      REQUIRE((value >= -1 && value < 1));
      ++quarters.at(static_cast<std::size_t>((value + 1) * 2));
    }
    CHECK(*std::min_element(quarters.begin(), quarters.end()) > 900);
  }
}

TEST_CASE("a comparison counts differences and finds the worst") {
  const Comparison result = compare_floats("[[1, 2], [3, 1e-45]]", "[[1, 2.0000002], [3, -3e-45]]");
  CHECK(result.differing == 2);
  CHECK(result.first.at(0).index == Sizes{0, 1});
  CHECK(result.first.at(0).ulp == 1);
  CHECK(result.worst->index == Sizes{1, 1});
  CHECK(result.worst->ulp == 3);
}

TEST_CASE("tolerances hold for floats only, and never excuse an infinity or one NaN") {
  CHECK(!compare_floats("0", "-0").matches());
  CHECK(compare_floats("0", "-0", {.ulp = 0}).matches());
  CHECK(compare_floats("2", "2.0000005", {.ulp = 2}).matches());
  CHECK(!compare_floats("2", "2.0000005", {.ulp = 1}).matches());
  CHECK(compare_floats("7", "10", {.rtol = 0.25, .atol = 0.5}).matches());
  CHECK(!compare_floats("10", "7", {.rtol = 0.25, .atol = 0.5}).matches());
  CHECK(!compare_floats("3.4028235e38", "inf", {.ulp = 9, .rtol = 1}).matches());
  CHECK(!compare_floats("nan", "1", {.atol = 1e30}).matches());
  const auto integer = [](std::string_view text) { return parse_values(Scalar::U32, text); };
  CHECK(!compare(integer("1"), integer("2"), {.ulp = 9, .atol = 9}).matches());
}

}  // namespace
}  // namespace vyre
