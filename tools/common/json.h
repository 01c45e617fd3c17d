// The JSON that the tools print.
#pragma once

#include <concepts>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "ir/tensor.h"
#include "support/error.h"

namespace vyre {

// A value, held as its text, so that a tensor's numbers keep the digits that print elsewhere.
class Json {
 public:
  struct Member;

  Json() = default;
  Json(std::string_view text);
  Json(const std::string& text) : Json(std::string_view(text)) {}
  Json(const char* text) : Json(std::string_view(text)) {}
  Json(Literal value);  // Infinities and NaN, which JSON lacks, are the strings "inf" and "nan".
  Json(double value) : Json(Literal::from_double(Scalar::F64, value)) {}
  template <std::integral Integer>
  Json(Integer value) : text_(fmt::format("{}", value)) {}
  template <typename T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}

  static Json object(std::initializer_list<Member> members);
  template <typename Range, typename Convert>
  static Json array(const Range& items, const Convert& convert) {
    Json list = array();
    for (const auto& item : items) list.push(convert(item));
    return list;
  }
  template <typename Range>
  static Json array(const Range& items) {
    return array(items, [](const auto& item) { return Json(item); });
  }
  static Json array() { return raw("[]"); }

  void push(const Json& item);                        // To an array.
  void add(std::string_view key, const Json& value);  // To an object.

  std::string line() const { return text_ + '\n'; }

 private:
  static Json raw(std::string text);
  void append(std::string_view item);

  std::string text_ = "null";
};

struct Json::Member {
  std::string_view key;
  Json value;
};

// `severity` is "error" or "warning".
Json diagnostic_json(const Error& error, std::string_view severity);

}  // namespace vyre
