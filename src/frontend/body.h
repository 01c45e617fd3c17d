// Type-checks and lowers the inside of a kernel, a group or a routine, with every `fn` inlined.
//
// Instructions come out in the order in which the source spells them, and nothing is folded or
// shared, which is what lets printed source build back to the same Program.
#pragma once

#include <functional>

#include "frontend/context.h"

namespace vyre::frontend {

class Body {
 public:
  enum class Kind : std::uint8_t { Kernel, Group, Routine };
  // Gives the memory for a buffer that the code names. A routine has none.
  using Binder = std::function<MemoryId(BufferId)>;

  Body(Context& context, Builder& builder, Kind kind, const Scope& scope, Binder binder = {})
      : context_(context),
        builder_(builder),
        kind_(kind),
        binder_(std::move(binder)),
        outer_(&scope),
        scope_(&outer_) {}

  void run(const Block& block);
  Term evaluate(const Expr& expr);
  // Applies the `fn` or the instruction that `call` names to other arguments than its own.
  Value apply(const Expr& call, std::vector<Term> arguments);
  Value inline_call(const Definition& function, std::vector<Term> arguments, const Location& use);

  // The IR values of a scalar or a vector. An untyped one takes `type`, or else its fallback.
  std::vector<Val> elements(const Term& term, std::optional<Scalar> type = {});
  // The same for a term that must have `type`.
  std::vector<Val> elements_as(const Term& term, Type type);

 private:
  using Statements = std::span<const Stmt* const>;
  using Continuation = std::function<void()>;

  // The `fn` being inlined.
  struct Frame {
    const Definition* function = nullptr;
    std::uint32_t loops = 0;  // Around the current statement, within this function.
    // Where a `return` leaves each result: in variables, unless there is only the final one.
    std::vector<Cells> result_cells;
    std::vector<Term> results;
    std::optional<Val> has_returned;  // A variable, only where branches alone cannot skip the rest.
  };

  // body_values.cpp: instructions on typed and untyped values.
  Val emit(Op op, Vals operands, const Location& where, Type declared = {},
           std::uint64_t immediate = 0);
  Val emit(Op op, std::initializer_list<Val> operands, const Location& where) {
    return emit(op, Vals(operands.begin(), operands.size()), where);
  }
  Val stand_in(Scalar type) { return builder_.constant({type, 0}); }
  Val scalar_as(const Term& term, Scalar type) { return elements_as(term, type).front(); }
  Value typed(const Term& term, std::optional<Type> type);
  std::vector<Val> instantiate(const Formula& formula, const Location& use);
  Value instruction(Op op, std::vector<Term> operands, const Location& where);
  std::vector<Val> elementwise(Op op, Terms operands, Scalar type, const Location& where);
  Value convert(Op op, Type target, const Term& operand, const Location& where);
  Cells declare_cells(const std::vector<Val>& first, const Location& where);
  Cells zeroed_cells(Type type, const Location& where);

  // body_expressions.cpp
  Value locate(const Expr& expr);
  Value named(const Expr& name);
  Term read(Term term);
  void write(const Term& place, const Term& value, const Location& where);
  Value unary(const Expr& expr);
  Value binary(const Expr& expr);
  Value conditional(const Expr& expr);
  std::optional<Term> probe_effects(const Expr& expr, bool& has_effects);
  Value index(const Expr& expr);
  Value member(const Expr& expr);
  Value component(const Term& vector, std::int64_t position, const Location& where);
  Element element_from(const Expr& expr, std::string_view user);
  Val access(Op op, const Element& element, Vals values, const Location& where, Access manner = {});
  Value load(const Element& element, std::uint32_t width, const Location& where);

  // body_calls.cpp
  Value call(const Expr& expr);
  Value construct(const Expr& expr);
  Value atomic(Op op, const Expr& expr);
  Value report(Op op, const Expr& expr);
  Value subgroup_reduction(Op combiner, const Term& operand, const Location& where);
  std::optional<Value> special_call(const Expr& expr);

  // body_library.cpp: functions that are not one instruction. Nothing if `name` is not one of them.
  std::optional<Value> derived_call(const std::string& name, Terms arguments,
                                    const Location& where);
  std::optional<Value> op_call(const std::string& name, Terms arguments, const Location& where);

  // body_statements.cpp
  void statements(Statements list, const Continuation& next);
  void scoped(const Block& block, const Continuation& next = {});
  void statement(const Stmt& stmt);
  void returning_statement(const Stmt& stmt, const Continuation& rest);
  void branch(const IfStmt& stmt, const Location& where, const Continuation& rest = {});
  void loop_body(const Block& block, const Location& where);
  void lower(const BindStmt& stmt, const Location& where);
  void lower(const AssignStmt& stmt, const Location& where);
  void lower(const CallStmt& stmt);
  void lower(const ForStmt& stmt, const Location& where);
  void lower(const LoopStmt& stmt, const Location& where);
  void lower(const JumpStmt& stmt, const Location& where);
  void give_results(const Expr* value, const Location& where);
  void declare_array(Space space, const Declarator& name, const Expr* data,
                     std::string_view frozen_by = {});

  Context& context_;
  Builder& builder_;
  Kind kind_;
  Binder binder_;
  Scope outer_;
  Scope* scope_;
  Frame frame_;
  std::uint32_t loops_ = 0;  // Around the current statement, callers included.
  // Set during a dry run, which emits nothing but learns types, and whether there are effects.
  bool* probed_effects_ = nullptr;
};

inline constexpr std::array<std::string_view, 5> kDerivedFunctions = {
    "clamp", "subgroup_any", "subgroup_all", "subgroup_shuffle_up", "subgroup_shuffle_down"};

// The `fn` that a call with these arguments means, or null if none fits.
const Definition* choose_overload(std::span<const Definition* const> overloads, Terms arguments,
                                  const Location& use);
// Whether some overload takes an array at this position.
bool takes_array(std::span<const Definition* const> overloads, std::size_t position);
// The names that a body can call without defining them.
std::vector<std::string_view> built_in_functions();

// The parts of a term, for one name each.
std::vector<Term> take_apart(Term term, std::size_t count);
Value scalar_or_vector(std::vector<Val> elements);

// An expression of literals and dimensions as a value that belongs to no function: untyped, a
// Literal, a Dim or a Formula.
Value constant_value(Context& context, const Expr& expr, const Scope& scope,
                     std::optional<Type> type = {});
// The value that a `const` statement declares. Integer arithmetic in it is exact.
Value declared_constant(Context& context, const BindStmt& stmt, const Scope& scope);
// The value of a constant, if plain instructions compute it from literals.
std::optional<Literal> folded(const Value& constant);
// Gives a constant a type.
Value typed_constant(Context& context, const Term& constant, Type type);

}  // namespace vyre::frontend
