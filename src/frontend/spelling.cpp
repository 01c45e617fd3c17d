#include "frontend/spelling.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "ir/names.h"

namespace vyre::frontend {

const BinaryOperator* binary_operator(std::string_view symbol) {
  for (const BinaryOperator& row : kBinaryOperators) {
    if (row.symbol == symbol) return &row;
  }
  return nullptr;
}

std::optional<std::uint32_t> width_suffix(std::string_view word, std::string_view stem) {
  if (!word.starts_with(stem)) return std::nullopt;
  std::uint32_t width = 0;
  const char* end = word.data() + word.size();
  if (std::from_chars(word.data() + stem.size(), end, width).ptr != end) return std::nullopt;
  if (width < 2 || width > Type::kMaxWidth) return std::nullopt;
  return width;
}

std::optional<Type> type_named(std::string_view word) {
  const std::string_view stem = word.substr(0, word.find('x'));
  const std::optional<Scalar> scalar = scalar_named(stem);
  if (!scalar) return std::nullopt;
  if (stem.size() == word.size()) return *scalar;
  const std::optional<std::uint32_t> width = width_suffix(word.substr(stem.size()), "x");
  if (!width) return std::nullopt;
  return Type(*scalar, *width);
}

std::optional<Builtin> builtin_named(std::string_view word) {
  for (std::size_t k = 0; k < kBuiltinSpellings.size(); ++k) {
    std::string_view spelling = kBuiltinSpellings[k];
    if (spelling.ends_with(".x")) spelling.remove_suffix(2);
    if (spelling == word) return static_cast<Builtin>(k);
  }
  return std::nullopt;
}

bool is_reserved(std::string_view word) {
  constexpr std::array<std::string_view, 15> kWords = {
      "let",      "var",    "if",   "else",  "for", "while", "loop", "break",
      "continue", "return", "true", "false", "inf", "nan",   "_"};
  return std::find(kWords.begin(), kWords.end(), word) != kWords.end() || type_named(word) ||
         builtin_named(word);
}

std::string spell_name(std::string_view name) {
  return is_identifier(name) && !is_reserved(name) ? std::string(name) : fmt::format("`{}`", name);
}

std::string spell_string(std::string_view text) {
  std::string spelled = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') {
      spelled += {'\\', c};
    } else if (c == '\n' || c == '\t') {
      spelled += c == '\n' ? "\\n" : "\\t";
    } else if (c >= ' ' && c <= '~') {
      spelled += c;
    } else {
      spelled += fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    }
  }
  return spelled + '"';
}

}  // namespace vyre::frontend
