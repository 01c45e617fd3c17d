#include "frontend/expression_parser.h"

#include <algorithm>

#include "frontend/limits.h"
#include "ir/names.h"

namespace vyre::frontend {
namespace {

using Kind = Expr::Kind;

Error too_deep(const Location& where) {
  return error_at(where, "this is nested more than {} levels deep", kMaxNesting)
      .with_remedy("give its parts names with 'let'");
}

std::optional<Kind> number_kind(const Token& token) {
  if (token.kind == Token::Kind::Integer) return Kind::Integer;
  if (token.kind == Token::Kind::Float || token.is("inf") || token.is("nan")) return Kind::Float;
  return std::nullopt;
}

// The text with each run of blanks as one space, so that line endings cannot show in it.
std::string on_one_line(std::string_view text) {
  std::string line;
  for (const char c : text) {
    const bool blank = c == ' ' || c == '\t' || c == '\r' || c == '\n';
    if (!blank || !line.ends_with(' ')) line += blank ? ' ' : c;
  }
  return line;
}

}  // namespace

ExpressionParser::Nested::Nested(ExpressionParser& parser) : depth_(parser.depth_) {
  if (depth_ == kMaxNesting) throw too_deep(parser.token_.location);
  ++depth_;
}

ExpressionParser::ExpressionParser(Module& module) : module_(module), lexer_(module.file) {
  token_ = lexer_.next();
  next_ = lexer_.next();
  previous_.location = token_.location;
}

Token ExpressionParser::advance() {
  previous_ = token_;
  token_ = next_;
  next_ = lexer_.next();
  return previous_;
}

bool ExpressionParser::accept(std::string_view spelling) {
  if (!token_.is(spelling)) return false;
  advance();
  return true;
}

bool ExpressionParser::accept_on_line(std::string_view spelling) {
  return !token_.starts_line && accept(spelling);
}

Token ExpressionParser::expect(std::string_view spelling) {
  if (!token_.is(spelling)) throw expected(fmt::format("'{}'", spelling));
  return advance();
}

Error ExpressionParser::expected(std::string_view what) const {
  constexpr std::size_t kLongestQuote = 40;
  const bool at_end = token_.kind == Token::Kind::End;
  if (previous_.kind == Token::Kind::End || (!at_end && !token_.starts_line)) {
    return error_at(token_.location, "expected {}, not '{}'", what,
                    token_.text.substr(0, kLongestQuote));
  }
  // What is missing belongs to the line before.
  Location after = previous_.location;
  after.column += std::exchange(after.length, 1);
  return error_at(after, "expected {} after '{}'", what, previous_.text.substr(0, kLongestQuote));
}

void ExpressionParser::count_node() const {
  if (module_.expressions.size() + module_.statements.size() < kMaxSyntaxNodes) return;
  throw error_at(token_.location, "the file has more than {} expressions and statements",
                 kMaxSyntaxNodes)
      .with_remedy("pass large data as an input");
}

void ExpressionParser::list(const Token& opening, const std::function<void()>& item) {
  const std::string_view closing = opening.is("(") ? ")" : "]";
  while (!accept(closing)) {
    item();
    if (accept(",") || token_.is(closing)) continue;
    Error error = expected(fmt::format("',' or '{}'", closing));
    if (error.position.line != opening.location.line) {
      error.notes.push_back({"the list starts here", opening.location.position()});
    }
    throw std::move(error);
  }
}

Exprs ExpressionParser::parenthesised() {
  Exprs items;
  list(expect("("), [&] { items.push_back(expression()); });
  return items;
}

Declarator ExpressionParser::name() {
  if (token_.kind == Token::Kind::Word && is_reserved(token_.text) && !token_.starts_line) {
    throw error_at(token_.location, "'{}' is a reserved word", token_.text)
        .with_remedy(fmt::format("choose another name, or write `{}`", token_.text));
  }
  if (type_here() && !token_.starts_line) {
    throw error_at(token_.location, "'{}' names a type", token_.text);
  }
  const bool is_word = token_.kind == Token::Kind::Word && !is_reserved(token_.text);
  if (!is_word && (token_.kind != Token::Kind::EscapedName || !is_identifier(token_.value()))) {
    throw expected("a name");
  }
  const Token token = advance();
  return {token.value(), token.location};
}

std::string ExpressionParser::string() {
  if (token_.kind != Token::Kind::String) throw expected("a string in double quotes");
  return advance().value();
}

std::optional<Type> ExpressionParser::type_here() const {
  if (token_.kind != Token::Kind::Word) return std::nullopt;
  const auto alias = module_.type_aliases.find(token_.text);
  return alias == module_.type_aliases.end() ? type_named(token_.text) : alias->second;
}

TypeSyntax ExpressionParser::type() {
  const std::optional<Type> element = type_here();
  if (!element) {
    throw expected("a type").with_remedy(
        "the types are bool, u8 to u64, i8 to i64, f16, bf16, f32, f64 and vectors like f32x4");
  }
  TypeSyntax syntax = {.element = *element, .location = advance().location};
  syntax.is_array = accept_on_line("[");
  if (syntax.is_array) list(Token(previous_), [&] { syntax.shape.push_back(expression()); });
  syntax.location = through_previous(syntax.location);
  return syntax;
}

Location ExpressionParser::through_previous(Location start) const {
  const Location& last = previous_.location;
  if (last.line == start.line) start.length = last.column + last.length - start.column;
  return start;
}

const Expr* ExpressionParser::make(Kind kind, const Location& location, std::string text,
                                   Exprs operands, Type type) {
  count_node();
  std::uint32_t height = 1;
  for (const Expr* operand : operands) {
    if (operand != nullptr) height = std::max(height, operand->height + 1);
  }
  if (height > kMaxNesting) throw too_deep(location);
  return &module_.expressions.emplace_back(
      Expr{kind, type, height, location, std::move(text), std::move(operands)});
}

const Expr* ExpressionParser::whole_expression() {
  const Expr* whole = expression();
  if (token_.kind != Token::Kind::End) throw expected("the end of the expression");
  return whole;
}

const Expr* ExpressionParser::expression() {
  const Nested nested(*this);
  const Expr* condition = binary(1);
  if (!token_.is("?")) return condition;
  const Location location = advance().location;
  const Expr* if_true = expression();
  expect(":");
  return make(Kind::Conditional, location, {}, {condition, if_true, expression()});
}

const Expr* ExpressionParser::binary(int lowest_precedence) {
  const Expr* left = unary();
  while (token_.kind == Token::Kind::Symbol) {
    const BinaryOperator* row = binary_operator(token_.text);
    if (row == nullptr || row->precedence < lowest_precedence) break;
    const Location location = advance().location;
    const Nested nested(*this);
    const Expr* right = binary(row->precedence + 1);
    left = make(Kind::Binary, location, std::string(row->symbol), {left, right});
  }
  return left;
}

const Expr* ExpressionParser::unary() {
  if (!token_.is("-") && !token_.is("!") && !token_.is("~")) return postfix();
  const Nested nested(*this);
  const Token sign = advance();
  if (const std::optional<Kind> kind = number_kind(token_); kind && sign.is("-")) {
    const std::string digits = advance().value();
    return make(*kind, through_previous(sign.location), digits == "nan" ? digits : "-" + digits);
  }
  return make(Kind::Unary, sign.location, sign.value(), {unary()});
}

const Expr* ExpressionParser::subscript() {
  const Location start = token_.location;
  if (accept(":")) return make(Kind::Range, start, {}, {nullptr, nullptr});
  const Expr* begin = token_.is("..") ? nullptr : expression();
  if (token_.is(":")) throw expected("',' or ']'").with_remedy("a slice is written begin..end");
  if (!accept("..")) return begin;
  const Expr* end = token_.is(",") || token_.is("]") || token_.is(")") ? nullptr : expression();
  return make(Kind::Range, through_previous(start), {}, {begin, end});
}

const Expr* ExpressionParser::postfix() {
  const Location start = token_.location;
  const Expr* base = primary();
  for (;;) {
    if (accept_on_line("[")) {
      Exprs operands = {base};
      list(Token(previous_), [&] { operands.push_back(subscript()); });
      base = make(Kind::Index, through_previous(start), {}, std::move(operands));
    } else if (accept(".")) {
      std::string member = name().name;
      base = make(Kind::Member, through_previous(start), std::move(member), {base});
    } else {
      return base;
    }
  }
}

// With `quote_first`, a lone argument is followed by its own text: the message of an assert.
Exprs ExpressionParser::arguments(bool quote_first) {
  Exprs items;
  const Token opening = expect("(");
  const Token first = token_;
  Token last = first;
  list(opening, [&] {
    if (next_.is("=")) {
      Declarator keyword = name();
      advance();
      items.push_back(make(Kind::Keyword, keyword.location, keyword.name, {expression()}));
    } else {
      items.push_back(expression());
    }
    last = previous_;
  });
  if (quote_first && items.size() == 1) {
    items.push_back(
        make(Kind::String, first.location, on_one_line({first.text.begin(), last.text.end()})));
  }
  return items;
}

const Expr* ExpressionParser::lane_id(Builtin first) {
  const Token family = advance();
  std::string spelling(family.text);
  if (first < Builtin::LocalIndex) {
    if (!accept(".") || !(token_.is("x") || token_.is("y") || token_.is("z"))) {
      throw error_at(family.location, "'{}' needs an axis", spelling)
          .with_remedy(fmt::format("write {0}.x, {0}.y or {0}.z", spelling));
    }
    spelling += "." + advance().value();
  }
  return make(Kind::Id, through_previous(family.location), std::move(spelling));
}

const Expr* ExpressionParser::word() {
  const Location start = token_.location;
  const bool is_called = next_.is("(") && !next_.starts_line;
  if (const std::optional<Type> type = type_here()) {
    std::string spelling = advance().value();
    if (!is_called) return make(Kind::Type, start, std::move(spelling), {}, *type);
    return make(Kind::Convert, start, std::move(spelling), parenthesised(), *type);
  }
  if (token_.kind == Token::Kind::Word && is_reserved(token_.text)) {
    if (token_.is("true") || token_.is("false")) return make(Kind::Bool, start, advance().value());
    if (accept("_")) return make(Kind::Unknown, start);
    if (const std::optional<Builtin> first = builtin_named(token_.text)) return lane_id(*first);
    throw expected("an expression");
  }
  const std::string text = advance().value();
  if (!is_called) return make(Kind::Name, start, text);
  return make(Kind::Call, start, text, arguments(text == "assert"));
}

const Expr* ExpressionParser::primary() {
  const Location start = token_.location;
  if (const std::optional<Kind> kind = number_kind(token_)) {
    return make(*kind, start, advance().value());
  }
  if (token_.kind == Token::Kind::String) return make(Kind::String, start, string());
  if (token_.kind == Token::Kind::Word || token_.kind == Token::Kind::EscapedName) return word();
  if (token_.is("(") && !next_.is(")")) {
    Exprs items = parenthesised();
    if (items.size() == 1) return items.front();
    return make(Kind::Tuple, through_previous(start), {}, std::move(items));
  }
  if (!token_.is("[")) throw expected("an expression");
  Exprs items;
  list(advance(), [&] { items.push_back(expression()); });
  return make(Kind::List, through_previous(start), {}, std::move(items));
}

}  // namespace vyre::frontend
