#include "frontend/lexer.h"

#include <algorithm>
#include <array>
#include <charconv>

namespace vyre::frontend {
namespace {

constexpr std::string_view kEscapeLetters = "ntr0\\\"";
constexpr std::string_view kEscapedBytes = {"\n\t\r\0\\\"", kEscapeLetters.size()};

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_hex_digit(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'f') || (c >= 'A' && c <= 'F');
}
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool continues_word(char c) { return is_letter(c) || is_digit(c); }
bool continues_decimal(char c) { return is_digit(c) || c == '_'; }
bool continues_hex(char c) { return is_hex_digit(c) || c == '_'; }

std::string unescape(std::string_view text) {
  std::string bytes;
  for (std::size_t k = 0; k < text.size(); ++k) {
    if (text[k] != '\\') {
      bytes += text[k];
    } else if (text[++k] == 'x') {
      unsigned char byte = 0;
      std::from_chars(text.data() + k + 1, text.data() + k + 3, byte, 16);
      bytes += static_cast<char>(byte);
      k += 2;
    } else {
      bytes += kEscapedBytes[kEscapeLetters.find(text[k])];
    }
  }
  return bytes;
}

}  // namespace

std::string Token::value() const {
  if (kind == Kind::String) return unescape(text.substr(1, text.size() - 2));
  if (kind == Kind::EscapedName) return std::string(text.substr(1, text.size() - 2));
  std::string plain(text);
  if (kind == Kind::Integer || kind == Kind::Float) std::erase(plain, '_');
  return plain;
}

char Lexer::peek(std::size_t ahead) const {
  return offset_ + ahead < text_.size() ? text_[offset_ + ahead] : '\0';
}

Location Lexer::span_from(std::size_t start) const {
  return {&file_, line_, static_cast<std::uint32_t>(start - line_start_ + 1),
          static_cast<std::uint32_t>(std::max<std::size_t>(offset_ - start, 1))};
}

void Lexer::step() {
  if (text_[offset_++] != '\n') return;
  ++line_;
  line_start_ = offset_;
}

void Lexer::skip_while(bool (*belongs)(char)) {
  while (belongs(peek())) ++offset_;
}

void Lexer::skip_block_comment() {
  const std::size_t end = text_.find("*/", offset_ + 2);
  if (end == std::string_view::npos) {
    throw error_at(span_from(offset_), "this comment never ends").with_remedy("close it with */");
  }
  while (offset_ < end + 2) step();
}

void Lexer::skip_blanks() {
  for (;;) {
    const char c = peek();
    if (c == ' ' || c == '\t' || c == '\r' || c == '\n') {
      step();
    } else if (c == '/' && peek(1) == '/') {
      offset_ = std::min(text_.find('\n', offset_), text_.size());
    } else if (c == '/' && peek(1) == '*') {
      skip_block_comment();
    } else {
      return;
    }
  }
}

Token::Kind Lexer::scan_number() {
  const std::size_t start = offset_;
  const bool hex = peek() == '0' && (peek(1) == 'x' || peek(1) == 'X') && is_hex_digit(peek(2));
  const auto digits = hex ? continues_hex : continues_decimal;
  if (hex) offset_ += 2;
  skip_while(digits);

  const bool has_point = peek() == '.' && peek(1) != '.';
  if (has_point) {
    ++offset_;
    skip_while(digits);
  }
  const std::size_t sign = peek(1) == '+' || peek(1) == '-' ? 1 : 0;
  const std::string_view markers = hex ? "pP" : "eE";
  const bool has_exponent = markers.find(peek()) != markers.npos && is_digit(peek(1 + sign));
  if (has_exponent) {
    offset_ += 1 + sign;
    skip_while(is_digit);
  }
  if (continues_word(peek()) || (hex && has_point && !has_exponent)) {
    skip_while(continues_word);
    throw error_at(span_from(start), "'{}' is not a number", text_.substr(start, offset_ - start))
        .with_remedy("numbers look like 12, 0xff, 1.5e-3 or 0x1.8p3; for a type, write u64(12)");
  }
  return has_point || has_exponent ? Token::Kind::Float : Token::Kind::Integer;
}

void Lexer::scan_quoted(char quote) {
  const std::size_t start = offset_++;
  while (peek() != quote) {
    if (offset_ >= text_.size() || peek() == '\n') {
      throw error_at(span_from(start), "the closing {} is missing from this line", quote);
    }
    if (quote != '"' || peek() != '\\') {
      ++offset_;
    } else if (peek(1) == 'x' && is_hex_digit(peek(2)) && is_hex_digit(peek(3))) {
      offset_ += 4;
    } else if (kEscapeLetters.find(peek(1)) != std::string_view::npos) {
      offset_ += 2;
    } else {
      throw error_at(span_from(offset_), "unknown escape in a string")
          .with_remedy(R"(the escapes are \n, \t, \r, \0, \\, \" and \x with two hex digits)");
    }
  }
  ++offset_;
}

void Lexer::scan_symbol() {
  constexpr std::string_view kSingle = "()[]{},;:.?@=+-*/%&|^~!<>";
  constexpr std::string_view kDoubled = "<>&|.";
  constexpr std::string_view kBeforeEquals = "=+-*/%&|^!<>";
  const char c = peek();
  if (kSingle.find(c) == std::string_view::npos) {
    if (c > ' ' && c <= '~') {
      throw error_at(span_from(offset_), "unexpected character '{}'", c)
          .with_remedy(c == '#' ? "comments start with //" : "");
    }
    throw error_at(span_from(offset_), "unexpected byte 0x{:02x}", static_cast<unsigned char>(c))
        .with_remedy("source is UTF-8 text, and ASCII outside comments and strings");
  }
  ++offset_;
  if (peek() == c && kDoubled.find(c) != std::string_view::npos) {
    offset_ += (c == '<' || c == '>') && peek(1) == '=' ? 2 : 1;
  } else if ((peek() == '=' && kBeforeEquals.find(c) != std::string_view::npos) ||
             (c == '-' && peek() == '>')) {
    ++offset_;
  }
}

Token::Kind Lexer::scan() {
  if (offset_ == text_.size()) return Token::Kind::End;
  const char c = peek();
  if (is_digit(c)) return scan_number();
  if (is_letter(c)) {
    skip_while(continues_word);
    return Token::Kind::Word;
  }
  if (c == '"' || c == '`') {
    scan_quoted(c);
    return c == '"' ? Token::Kind::String : Token::Kind::EscapedName;
  }
  scan_symbol();
  return Token::Kind::Symbol;
}

Token Lexer::next() {
  const std::uint32_t previous_line = line_;
  skip_blanks();
  const std::size_t start = offset_;
  const Token::Kind kind = scan();
  return {kind, line_ != previous_line, text_.substr(start, offset_ - start), span_from(start)};
}

}  // namespace vyre::frontend
