// The grammar of statements. One grammar serves the top level and the inside of kernels; lowering
// says which statements may stand where.
#include "frontend/parser.h"

#include <algorithm>

#include "frontend/expression_parser.h"
#include "frontend/limits.h"

namespace vyre::frontend {
namespace {

using Node = decltype(Stmt::node);

constexpr std::array<std::string_view, 26> kStatementWords = {
    "import", "dim",   "in",   "out",    "inout",    "temp",   "const",  "shared", "local",
    "let",    "var",   "if",   "for",    "while",    "loop",   "break",  "fn",     "kernel",
    "op",     "group", "swap", "launch", "continue", "return", "repeat", "type"};

const BinaryOperator* compound_assignment(const Token& token) {
  if (token.kind != Token::Kind::Symbol || !token.text.ends_with('=')) return nullptr;
  if (binary_operator(token.text) != nullptr) return nullptr;
  return binary_operator(token.text.substr(0, token.text.size() - 1));
}

// Adds a statement to a block, and keeps track of the ways in which control leaves both.
void append(Block& block, Stmt& stmt) {
  block.statements.push_back(&stmt);
  if (const auto* jump = std::get_if<JumpStmt>(&stmt.node)) {
    stmt.has_return = jump->op == Op::Return;
    block.has_break |= jump->op == Op::Break;
    block.ends |= stmt.has_return;
  } else if (const auto* branch = std::get_if<IfStmt>(&stmt.node)) {
    const Block none;
    const Block& otherwise = branch->otherwise ? *branch->otherwise : none;
    stmt.has_return = branch->then.has_return || otherwise.has_return;
    block.has_break |= branch->then.has_break || otherwise.has_break;
    block.ends |= branch->then.ends && otherwise.ends;
  } else if (const auto* counted_loop = std::get_if<ForStmt>(&stmt.node)) {
    stmt.has_return = counted_loop->body.has_return;
  } else if (const auto* loop = std::get_if<LoopStmt>(&stmt.node)) {
    stmt.has_return = loop->body.has_return;
    const bool endless = loop->condition == nullptr || (loop->condition->kind == Expr::Kind::Bool &&
                                                        loop->condition->text == "true");
    block.ends |= endless && !loop->body.has_break;
  }
  block.has_return |= stmt.has_return;
}

class Parser : ExpressionParser {
 public:
  Parser(Module& module, const Importer& importer)
      : ExpressionParser(module), importer_(importer) {}

  void file() {
    if (token_.is("source") && next_.kind == Token::Kind::String) {
      advance();
      module_.printed_from = &module_.file_names.emplace_back(string());
      mark_ = Mark{module_.printed_from};
    }
    statements(module_.top);
    if (token_.kind != Token::Kind::End)
      throw error_at(token_.location, "this '}}' closes nothing");
  }

 private:
  // Most keywords are also good names, as in `out[i] = 0`.
  bool at_keyword() const {
    if (token_.kind != Token::Kind::Word) return false;
    return is_reserved(token_.text) ||
           !(next_.is("=") || next_.is("[") || next_.is(".") || compound_assignment(next_));
  }

  bool at_statement_end() const {
    return token_.starts_line || token_.is(";") || token_.is("}") || token_.is("@") ||
           token_.kind == Token::Kind::End;
  }

  std::uint32_t mark_number() {
    const std::optional<Literal> number = parse_literal(Scalar::U32, token_.text);
    if (!number) throw expected("a line or column number");
    advance();
    return static_cast<std::uint32_t>(number->bits);
  }

  // A mark holds until the next one.
  void optional_mark() {
    if (!accept_on_line("@")) return;
    if (!mark_) {
      throw error_at(previous_.location, "'@' needs a 'source' line at the top of the file");
    }
    mark_->file = module_.printed_from;
    if (token_.kind == Token::Kind::String) {
      mark_->file = &module_.file_names.emplace_back(string());
      expect(":");
    }
    mark_->line = mark_number();
    mark_->column = accept(":") ? mark_number() : 0;
  }

  void statements(Block& block) {
    while (!token_.is("}") && token_.kind != Token::Kind::End) {
      if (accept(";")) continue;
      if (token_.is("region") && (next_.kind == Token::Kind::String || next_.is("/"))) {
        region(block);
        continue;
      }
      if (token_.is("type") && next_.kind == Token::Kind::Word) {
        type_alias();
        continue;
      }
      if (!block.statements.empty() &&
          std::holds_alternative<JumpStmt>(block.statements.back()->node)) {
        throw error_at(token_.location, "this statement can never run")
            .with_note("control leaves here", block.statements.back()->location.position());
      }
      append(block, statement());
      if (!at_statement_end()) {
        throw expected("the end of the statement")
            .with_remedy(foreign_remedy(token_.text, "start a new line, or write ';'"));
      }
    }
  }

  // `owner` takes the mark that follows the opening brace.
  void braces(Block& block, Stmt* owner) {
    const Nested nested(*this);
    const Token opening = expect("{");
    optional_mark();
    if (owner != nullptr) owner->mark = mark_;
    statements(block);
    if (!accept("}")) throw error_at(opening.location, "this '{{' is never closed");
  }

  Block block(Stmt* owner) {
    Block body;
    braces(body, owner);
    return body;
  }

  void region(Block& block) {
    advance();
    const RegionPath* outer = region_;
    if (accept("/")) region_ = &module_.regions.emplace_back();
    for (bool more = !token_.is("{"); more; more = accept("/")) {
      region_ = &module_.regions.emplace_back(RegionPath{region_, string()});
    }
    braces(block, nullptr);
    region_ = outer;
  }

  Stmt& statement() {
    count_node();
    Stmt& stmt = module_.statements.emplace_back();
    stmt.location = token_.location;
    stmt.region = region_;
    stmt.node = at_keyword() ? keyword_statement(stmt) : assignment_or_call();
    if (!stmt.mark) {
      optional_mark();
      stmt.mark = mark_;
    }
    return stmt;
  }

  Node keyword_statement(Stmt& stmt) {
    if (accept("let")) return binding(BindStmt::Kind::Let);
    if (accept("var")) return binding(BindStmt::Kind::Var);
    if (accept("const")) return binding(BindStmt::Kind::Const);
    if (accept("if")) return branch(stmt);
    if (accept("for")) return counted_loop(stmt);
    if (accept("while")) return LoopStmt{expression(), block(&stmt)};
    if (accept("loop")) return LoopStmt{nullptr, block(&stmt)};
    if (accept("break")) return JumpStmt{Op::Break};
    if (accept("continue")) return JumpStmt{Op::Continue};
    if (accept("return")) return JumpStmt{Op::Return, at_statement_end() ? nullptr : expression()};
    if (accept("repeat")) return repeat(stmt);
    if (accept("group")) return group(stmt);
    if (token_.is("else")) throw error_at(token_.location, "this 'else' follows no 'if'");
    // The rest are followed by a name, so a user's function may share their spelling.
    if (next_.is("(")) return assignment_or_call();
    for (const Role role : {Role::In, Role::Out, Role::InOut, Role::Temp}) {
      if (accept(name_of(role))) return buffer(role, typed_name());
    }
    if (accept("shared")) return array(Space::Shared);
    if (accept("local")) return array(Space::Local);
    if (accept("import")) return import_file();
    if (accept("dim")) return DimStmt{names()};
    if (accept("launch")) return launch();
    if (accept("swap")) return swap();
    if (accept("fn")) return definition(Definition::Kind::Fn, stmt);
    if (accept("kernel")) return definition(Definition::Kind::Kernel, stmt);
    if (accept("op")) return definition(Definition::Kind::Op, stmt);
    return assignment_or_call();
  }

  Node assignment_or_call() {
    const Token first = token_;
    const bool is_word = first.kind == Token::Kind::Word || first.kind == Token::Kind::EscapedName;
    if (!is_word && !first.is("(")) {
      throw error_at(first.location, "a statement cannot start with '{}'",
                     first.text.substr(0, 20));
    }
    const std::string_view after_first(first.text.end(), module_.file.text.end());
    if (after_first.starts_with("++") || after_first.starts_with("--")) {
      throw error_at(next_.location, "there is no '{0}{0}' operator", next_.text)
          .with_remedy(fmt::format("write {} {}= 1", first.text, next_.text));
    }
    const Expr* target = expression();
    if (token_.is("=") || compound_assignment(token_)) {
      const BinaryOperator* combine = compound_assignment(advance());
      return AssignStmt{target, combine, expression()};
    }
    if (target->kind == Expr::Kind::Call) return CallStmt{target};
    if (target->kind != Expr::Kind::Name && target->kind != Expr::Kind::Type) {
      throw error_at(target->location, "the value of this expression is not used")
          .with_remedy("assign it, or name it with 'let'");
    }
    if (first.is("assert") || first.is("print")) {
      throw expected("'('").with_remedy(fmt::format("write {}(...)", first.text));
    }
    throw error_at(first.location, "'{}' does not start a statement", first.text)
        .with_remedy(
            suggest(first.text, kStatementWords,
                    "declare a value with 'let' or 'var', and a buffer with 'in' or 'out'"));
  }

  void require_top_level() const {
    if (!is_nested()) return;
    throw error_at(previous_.location, "'{}' must be at the top level", previous_.text);
  }

  void add_alias(const std::string& alias, Type meaning, const Location& where) {
    const Type known = module_.type_aliases.try_emplace(alias, meaning).first->second;
    if (known != meaning) throw error_at(where, "'{}' already means {}", alias, to_string(known));
  }

  void type_alias() {
    advance();
    require_top_level();
    const Declarator alias = name();
    expect("=");
    const TypeSyntax meaning = type();
    if (meaning.is_array) throw error_at(meaning.location, "'type' names only scalars and vectors");
    add_alias(alias.name, meaning.element, alias.location);
  }

  ImportStmt import_file() {
    require_top_level();
    const Location where = token_.location;
    const Import imported = importer_(string(), where);
    for (const auto& [alias, meaning] : imported.module->type_aliases) {
      add_alias(alias, meaning, where);
    }
    return {imported.is_new ? imported.module : nullptr};
  }

  std::vector<Declarator> names() {
    std::vector<Declarator> all = {name()};
    while (accept(",")) all.push_back(name());
    return all;
  }

  Declarator name_or_blank() {
    return accept("_") ? Declarator{.location = previous_.location} : name();
  }

  Declarator labelled(Declarator declarator) {
    if (accept_on_line("as")) declarator.label = string();
    return declarator;
  }

  Declarator typed_name() {
    Declarator declarator = name();
    if (!accept(":")) throw expected("':' and a type");
    declarator.type = type();
    return declarator;
  }

  Declarator maybe_typed(Declarator declarator) {
    if (accept(":")) declarator.type = type();
    return declarator;
  }

  Node binding(BindStmt::Kind kind) {
    BindStmt bind = {kind};
    if (token_.is("(") && !next_.is(")") && kind != BindStmt::Kind::Const) {
      list(advance(), [&] { bind.names.push_back(maybe_typed(name_or_blank())); });
    } else {
      bind.names.push_back(maybe_typed(name_or_blank()));
    }
    const Declarator& first = bind.names.front();
    const bool is_typed = bind.names.size() == 1 && first.type;
    if (is_typed && first.type->is_array && kind == BindStmt::Kind::Const) {
      return buffer(Role::Const, first);
    }
    if (is_typed && kind == BindStmt::Kind::Var && !token_.is("=")) return bind;
    expect("=");
    bind.value = expression();
    return bind;
  }

  BufferStmt buffer(Role role, Declarator declarator) {
    BufferStmt declared = {role, std::move(declarator)};
    for (;;) {
      if (accept_on_line("from")) {
        declared.tensor_name = string();
      } else if (accept_on_line("decides")) {
        declared.decides = names();
      } else if (accept_on_line("range")) {
        expect("(");
        declared.range = subscript();
        expect(")");
      } else {
        break;
      }
    }
    if (role == Role::Const) {
      expect("=");
      declared.data = expression();
    } else if (token_.is("=")) {
      throw error_at(token_.location, "only a 'const' buffer is declared with a value")
          .with_remedy(is_writable(role) ? "assign to it in a statement of its own" : "");
    }
    return declared;
  }

  ArrayStmt array(Space space) {
    ArrayStmt declared = {space, labelled(typed_name())};
    if (space == Space::Local && accept("=")) declared.data = expression();
    return declared;
  }

  IfStmt branch(Stmt& stmt) {
    IfStmt parsed = {expression(), block(&stmt)};
    if (!accept("else")) return parsed;
    if (token_.is("if")) {
      const Nested nested(*this);
      append(parsed.otherwise.emplace(), statement());
    } else {
      parsed.otherwise = block(nullptr);
    }
    return parsed;
  }

  ForStmt counted_loop(Stmt& stmt) {
    if (token_.is("(")) throw expected("a name").with_remedy("write for i in begin..end { }");
    ForStmt parsed = {name_or_blank()};
    expect("in");
    parsed.begin = expression();
    if (!accept("..")) throw expected("'..'").with_remedy("write for i in begin..end { }");
    parsed.end = expression();
    parsed.body = block(&stmt);
    return parsed;
  }

  LaunchStmt launch() {
    LaunchStmt parsed = {name()};
    if (token_.is("(") && !token_.starts_line) parsed.arguments = parenthesised();
    if (accept_on_line("over")) {
      parsed.kind = Launch::Kind::Over;
      const Expr* size = expression();
      parsed.size = size->kind == Expr::Kind::Tuple ? size->operands : Exprs{size};
    } else if (accept_on_line("grid")) {
      parsed.kind = Launch::Kind::Grid;
      parsed.size = parenthesised();
    } else if (accept_on_line("indirect")) {
      parsed.kind = Launch::Kind::Indirect;
      expect("(");
      parsed.size = {expression()};
      expect(")");
    } else if (!at_statement_end()) {
      throw expected("'over', 'grid' or 'indirect'");
    }
    return parsed;
  }

  void optional_until(RepeatStmt& parsed) {
    if (parsed.until_unchanged || !token_.is("until")) return;
    if (token_.starts_line && !next_.is("unchanged")) return;
    advance();
    expect("unchanged");
    parsed.until_unchanged = token_.is("(") && !token_.starts_line ? parenthesised() : Exprs();
  }

  RepeatStmt repeat(Stmt& stmt) {
    if (token_.is("{") || (token_.is("until") && next_.is("unchanged"))) {
      throw expected("a count").with_remedy("every 'repeat' has a bound, as in repeat 100 { }");
    }
    RepeatStmt parsed = {expression()};
    optional_until(parsed);
    parsed.body = block(&stmt);
    optional_until(parsed);
    return parsed;
  }

  SwapStmt swap() {
    const Expr* first = expression();
    expect(",");
    return {first, expression()};
  }

  GroupStmt group(Stmt& stmt) {
    GroupStmt parsed;
    list(expect("("), [&] {
      if (!next_.is(":") && accept("reduce")) {
        if (parsed.reduced_axis)
          throw error_at(previous_.location, "a group reduces only one axis");
        parsed.reduced_axis = static_cast<std::uint32_t>(parsed.axes.size());
      }
      parsed.axes.push_back(name_or_blank());
      expect(":");
      parsed.domain.push_back(expression());
    });
    if (accept("with")) list(expect("("), [&] { parsed.buffers.push_back(labelled(name())); });
    parsed.body = block(&stmt);
    return parsed;
  }

  Type result_type() {
    const TypeSyntax syntax = type();
    if (syntax.is_array) {
      throw error_at(syntax.location, "a function cannot return an array")
          .with_remedy("take the array as a parameter, and write to it");
    }
    return syntax.element;
  }

  Declarator parameter(Definition::Kind kind) {
    if (kind == Definition::Kind::Op) {
      Declarator parsed = labelled(maybe_typed(name()));
      if (accept("=")) parsed.fallback = expression();
      return parsed;
    }
    const bool has_role = kind == Definition::Kind::Kernel && !next_.is(":");
    const bool is_read_only = has_role && accept("in");
    if (has_role && !is_read_only && (token_.is("out") || token_.is("inout"))) advance();
    Declarator parsed = labelled(typed_name());
    parsed.is_read_only = is_read_only;
    return parsed;
  }

  // An op from scalars to scalars is a fn, and so applies to each element.
  void op_results(Definition& op) {
    const auto result = [&] { op.tensor_results.push_back(type()); };
    token_.is("(") ? list(advance(), result) : result();
    const auto is_scalar = [](const TypeSyntax& syntax) { return !syntax.is_array; };
    const auto takes_scalar = [&](const Declarator& each) {
      return each.type && is_scalar(*each.type) && each.fallback == nullptr;
    };
    if (op.parameters.empty() ||
        !std::all_of(op.parameters.begin(), op.parameters.end(), takes_scalar) ||
        !std::all_of(op.tensor_results.begin(), op.tensor_results.end(), is_scalar)) {
      return;
    }
    op.kind = Definition::Kind::Fn;
    for (const TypeSyntax& syntax : op.tensor_results) op.results.push_back(syntax.element);
  }

  Definition definition(Definition::Kind kind, Stmt& stmt) {
    Declarator head = name();
    Definition parsed = {kind, std::move(head.name), head.location};
    if (kind != Definition::Kind::Kernel || token_.is("(")) {
      list(expect("("), [&] { parsed.parameters.push_back(parameter(kind)); });
    }
    if (kind == Definition::Kind::Kernel && accept("workgroup")) parsed.workgroup = parenthesised();
    if (kind == Definition::Kind::Fn && accept("->")) {
      const auto result = [&] { parsed.results.push_back(result_type()); };
      token_.is("(") ? list(advance(), result) : result();
    }
    if (kind == Definition::Kind::Op && accept("->")) op_results(parsed);
    // The body of a `fn` or an `op` is in the region of its caller.
    const RegionPath* outer = region_;
    if (kind != Definition::Kind::Kernel) region_ = nullptr;
    parsed.body = block(&stmt);
    region_ = outer;
    return parsed;
  }

  const Importer& importer_;
  const RegionPath* region_ = nullptr;
  std::optional<Mark> mark_;
};

void prepare(SourceFile& file) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (file.text.starts_with(kByteOrderMark)) file.text.remove_prefix(kByteOrderMark.size());
  if (file.text.size() > kMaxSourceBytes) {
    throw error_at({&file}, "the source is larger than {} MiB", kMaxSourceBytes >> 20);
  }
  if (file.text.starts_with("\xff\xfe") || file.text.starts_with("\xfe\xff")) {
    throw bad_input("the source is UTF-16").at({file.path}).with_remedy("save it as UTF-8");
  }
}

}  // namespace

void parse_module(Module& module, const Importer& importer) {
  prepare(module.file);
  Parser(module, importer).file();
}

const Expr& parse_expression(Module& module) {
  prepare(module.file);
  return *ExpressionParser(module).whole_expression();
}

}  // namespace vyre::frontend
