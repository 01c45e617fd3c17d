#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "frontend/location.h"

namespace vyre::frontend {

struct Token {
  enum class Kind : std::uint8_t { Word, EscapedName, Integer, Float, String, Symbol, End };

  Kind kind = Kind::End;
  bool starts_line = false;
  std::string_view text;  // As written, with any quotes.
  Location location;

  // Whether this is the given keyword or symbol.
  bool is(std::string_view spelling) const {
    return (kind == Kind::Word || kind == Kind::Symbol) && text == spelling;
  }
  // Without quotes, escapes or digit separators.
  std::string value() const;
};

class Lexer {
 public:
  explicit Lexer(const SourceFile& file) : file_(file), text_(file.text) {}

  Token next();

 private:
  char peek(std::size_t ahead = 0) const;
  Location span_from(std::size_t start) const;
  void step();
  void skip_blanks();
  void skip_block_comment();
  void skip_while(bool (*belongs)(char));
  Token::Kind scan();
  Token::Kind scan_number();
  void scan_quoted(char quote);
  void scan_symbol();

  const SourceFile& file_;
  std::string_view text_;
  std::size_t offset_ = 0;
  std::size_t line_start_ = 0;
  std::uint32_t line_ = 1;
};

}  // namespace vyre::frontend
