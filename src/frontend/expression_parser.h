// The token cursor and the grammar of expressions and types, on which parser.cpp builds.
#pragma once

#include <functional>

#include "frontend/ast.h"
#include "frontend/lexer.h"

namespace vyre::frontend {

class ExpressionParser {
 public:
  explicit ExpressionParser(Module& module);

  const Expr* whole_expression();  // Nothing may follow it.

 protected:
  // Counts one level of nesting while it lives.
  class Nested {
   public:
    explicit Nested(ExpressionParser& parser);
    Nested(const Nested&) = delete;
    Nested& operator=(const Nested&) = delete;
    ~Nested() { --depth_; }

   private:
    std::uint32_t& depth_;
  };

  Token advance();
  bool accept(std::string_view spelling);
  // For a word that would start a new statement if it stood on the next line.
  bool accept_on_line(std::string_view spelling);
  Token expect(std::string_view spelling);
  Error expected(std::string_view what) const;
  void count_node() const;
  bool is_nested() const { return depth_ > 0; }

  // Items separated by commas, from after `opening` up to and including its partner.
  void list(const Token& opening, const std::function<void()>& item);
  Exprs parenthesised();
  Declarator name();
  std::string string();
  TypeSyntax type();
  const Expr* expression();
  const Expr* subscript();

  Module& module_;
  Token previous_;
  Token token_;
  Token next_;

 private:
  const Expr* make(Expr::Kind kind, const Location& location, std::string text = {},
                   Exprs operands = {}, Type type = {});
  std::optional<Type> type_here() const;
  Location through_previous(Location start) const;
  const Expr* binary(int lowest_precedence);
  const Expr* unary();
  const Expr* postfix();
  const Expr* primary();
  const Expr* word();
  const Expr* lane_id(Builtin first);
  Exprs arguments(bool quote_first);

  Lexer lexer_;
  std::uint32_t depth_ = 0;
};

}  // namespace vyre::frontend
