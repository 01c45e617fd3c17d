// The syntax tree. It is not changed after parsing: each use of a definition lowers it afresh.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "frontend/location.h"
#include "frontend/spelling.h"
#include "ir/program.h"

namespace vyre::frontend {

struct Expr {
  enum class Kind : std::uint8_t {
    Integer,      // text, with its sign
    Float,        // text, with its sign
    Bool,         // text
    String,       // text
    Name,         // text
    Id,           // text: an entry of kBuiltinSpellings
    Type,         // type
    Unknown,      // _
    Unary,        // text operand
    Binary,       // operand text operand
    Conditional,  // operand ? operand : operand
    Call,         // text(operands)
    Convert,      // type(operands)
    Keyword,      // text=operand, among the arguments of a call
    Index,        // operand[operands]
    Member,       // operand.text
    Range,        // operand..operand in a subscript; null for an open end
    Tuple,        // (operands)
    List,         // [operands]
  };

  Kind kind = Kind::Name;
  Type type;
  std::uint32_t height = 1;
  Location location;
  std::string text;
  std::vector<const Expr*> operands;

  const Expr& operator[](std::size_t position) const { return *operands[position]; }
};

using Exprs = std::vector<const Expr*>;

struct TypeSyntax {
  Type element;
  bool is_array = false;  // It has brackets, even empty ones.
  Exprs shape;
  Location location;
};

// A name where it is declared.
struct Declarator {
  std::string name;  // Empty for `_`.
  Location location;
  std::optional<TypeSyntax> type;
  std::optional<std::string> label;  // `as "..."`: a memory's name in the IR, if it differs.
  const Expr* fallback = nullptr;    // The default of an op's parameter.
  bool is_read_only = false;         // A kernel's parameter marked `in`.
};

// Region blocks are not scopes, so the parser dissolves them and gives each statement its path.
struct RegionPath {
  const RegionPath* parent = nullptr;
  std::optional<std::string> name;  // None for the leading `/`, which goes back to the root.
};

// The origin that printed source states with `@`.
struct Mark {
  const std::string* file = nullptr;
  std::uint32_t line = 0;
  std::uint32_t column = 0;
};

struct Module;
struct Stmt;

struct Block {
  std::vector<const Stmt*> statements;
  bool has_return = false;
  bool has_break = false;  // Out of the enclosing loop.
  bool ends = false;       // Control never reaches its end other than to return.
};

struct ImportStmt {
  const Module* module = nullptr;  // Null if it was imported before.
};

struct DimStmt {
  std::vector<Declarator> names;
};

struct BufferStmt {
  Role role = Role::Temp;
  Declarator declarator;
  const Expr* data = nullptr;
  std::string tensor_name;
  const Expr* range = nullptr;
  std::vector<Declarator> decides;
};

struct ArrayStmt {
  Space space = Space::Local;
  Declarator declarator;
  const Expr* data = nullptr;
};

struct BindStmt {
  enum class Kind : std::uint8_t { Let, Var, Const };

  Kind kind = Kind::Let;
  std::vector<Declarator> names;  // Several take a tuple apart.
  const Expr* value = nullptr;    // Null for a `var` that starts as zero.
};

struct AssignStmt {
  const Expr* target = nullptr;
  const BinaryOperator* combine = nullptr;  // Of a compound assignment.
  const Expr* value = nullptr;
};

struct CallStmt {
  const Expr* call = nullptr;
};

struct IfStmt {
  const Expr* condition = nullptr;
  Block then;
  std::optional<Block> otherwise;
};

struct ForStmt {
  Declarator counter;
  const Expr* begin = nullptr;
  const Expr* end = nullptr;
  Block body;
};

struct LoopStmt {
  const Expr* condition = nullptr;  // Of a `while`.
  Block body;
};

struct JumpStmt {
  Op op = Op::Return;
  const Expr* value = nullptr;
};

struct LaunchStmt {
  Declarator kernel;
  Exprs arguments;
  Launch::Kind kind = Launch::Kind::Inferred;
  Exprs size;  // Or the buffer of an indirect launch.
};

struct RepeatStmt {
  const Expr* count = nullptr;
  std::optional<Exprs> until_unchanged;
  Block body;
};

struct SwapStmt {
  const Expr* first = nullptr;
  const Expr* second = nullptr;
};

struct GroupStmt {
  std::vector<Declarator> axes;
  Exprs domain;
  std::optional<std::uint32_t> reduced_axis;
  std::vector<Declarator> buffers;  // `with (...)`: bound first, in this order.
  Block body;
};

struct Definition {
  enum class Kind : std::uint8_t { Fn, Kernel, Op };

  Kind kind = Kind::Fn;
  std::string name;
  Location location;
  std::vector<Declarator> parameters;
  std::vector<Type> results;               // Of a fn.
  std::vector<TypeSyntax> tensor_results;  // Of an op, if it declares them.
  Exprs workgroup;
  Block body;
};

struct Stmt {
  std::variant<ImportStmt, DimStmt, BufferStmt, ArrayStmt, BindStmt, AssignStmt, CallStmt, IfStmt,
               ForStmt, LoopStmt, JumpStmt, LaunchStmt, RepeatStmt, SwapStmt, GroupStmt, Definition>
      node;
  Location location;
  const RegionPath* region = nullptr;
  std::optional<Mark> mark;  // On every statement of a file that has a `source` line.
  bool has_return = false;
};

// One parsed file. Its parts point at each other, so it stays where it was made.
struct Module {
  SourceFile file;
  Bytes contents;                             // Of an imported file.
  const std::string* printed_from = nullptr;  // The name on its `source` line.
  Block top;
  std::map<std::string, Type, std::less<>> type_aliases;  // Its own, and those of its imports.

  std::deque<Expr> expressions;
  std::deque<Stmt> statements;
  std::deque<RegionPath> regions;
  std::deque<std::string> file_names;
};

}  // namespace vyre::frontend
