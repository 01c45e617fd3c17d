// Type-checks and lowers what stands outside kernels: declarations, tensor statements and steps.
#pragma once

#include <set>
#include <unordered_set>

#include "frontend/body.h"
#include "frontend/frontend.h"
#include "frontend/kernels.h"
#include "ir/graph_builder.h"

namespace vyre::frontend {

class TopLevel {
 public:
  TopLevel(Declarations& declarations, Context& context, const OpRegistry& ops,
           const Definitions& definitions);

  // Lowers a file and its imports into the context's Program.
  void run(const Module& main);
  // Checks what nothing used, and completes the Program.
  void finish(const Module& main);

 private:
  // One subscript of a slice. Without an extent it picks one index, and the axis is dropped.
  struct Subscript {
    Operand begin;
    std::optional<Dim> extent;
  };
  struct Slice {
    StoragePtr storage;
    std::vector<Subscript> subscripts;
    bool flat = false;
    bool is_whole = false;

    Shape shape() const;
    Array array(GroupBuilder& group) const;
    std::vector<Val> indices(GroupBuilder& group) const;
  };
  // The latest result, which no name has yet, and which only the last step has written.
  struct Fresh {
    BufferId buffer{};
    const Steps* steps = nullptr;
    std::size_t step_count = 0;
  };

  // top_level_declarations.cpp
  void collect(const Module& module);
  bool is_global() const { return scope_ == &declarations_.globals; }
  void declare(const std::string& name, const Location& where, Value value,
               Scope::Meaning meaning = Scope::Meaning::Declared);
  std::string claim(const std::string& name);
  const std::string* take_definition(const std::string& name);
  void declare_dimension(const std::string& name, const Location& where);
  void declare_dimensions_in(const Expr& expr);
  Dim size_of_input(BufferId input);
  TensorType buffer_type(const BufferStmt& stmt);
  Bytes data_from(const Expr& data, const TensorType& type);
  void lower(const BufferStmt& stmt);
  void lower_constant(const BindStmt& stmt);
  void lower_binding(const BindStmt& stmt);
  void bind_tensor(const Declarator& name, Term value, bool is_variable, std::size_t first_new);

  // top_level_steps.cpp
  void statements(const Block& block);
  void scoped(const Block& block);
  Steps nested_steps(const Block& block);
  void statement(const Stmt& stmt);
  void add_step(decltype(Step::action) action, const Location& where);
  void count_step(const Location& where);
  BufferId named_buffer(const Expr& expr, bool for_writing = false);
  Term argument_for(const Declarator& parameter, const Expr& expr);
  Dim truth_of(const Expr& condition);
  void lower(const IfStmt& stmt, const Location& where);
  void lower(const ForStmt& stmt);
  void lower(const LaunchStmt& stmt, const Location& where);
  void copy_back(std::span<const std::pair<Slice, Term>> copies, const Location& where);
  void lower(const RepeatStmt& stmt, const Location& where);
  void lower(const GroupStmt& stmt, const Location& where);
  void lower(const JumpStmt& stmt, const Location& where);

  // top_level_tensors.cpp
  GraphBuilder graph(const Location& where);
  Term result(BufferId buffer, const Location& where);
  bool is_fresh(const Term& term, std::size_t first_new) const;
  void rename_last_result();
  std::vector<BufferId>* last_bindings();
  bool is_constant(const Expr& expr) const;
  Term evaluate(const Expr& expr, std::optional<Scalar> hint = {});
  std::vector<Term> evaluate_all(const Exprs& operands, std::optional<Scalar> hint);
  Term operation(const Expr& expr, std::optional<Scalar> hint);
  Term call(const Expr& expr, std::optional<Scalar> hint);
  Term call_op(std::string_view name, std::vector<Term> terms, std::vector<Attribute> attributes,
               const Location& where, std::optional<Scalar> hint = {});
  Attribute attribute_from(const OpDef& op, const Expr& keyword);
  Operand operand_of(const Term& term, Scalar type_of_number);

  // top_level_calls.cpp
  Term map(const Expr& call);
  Term map_in_kernel(const Expr& call, std::vector<Term> arguments, const Shape& shape);
  Term expand_op(const Definition& op, const Expr& call);
  Term checked_result(const Definition& op, Term value);

  // top_level_slices.cpp
  static Slice whole(const StoragePtr& storage);
  Slice slice_of(const Expr& expr);
  Operand offset_from(const Expr& expr);
  Subscript subscript_from(const Expr& expr, const Dim& axis_extent);
  Term read(const Slice& slice, const Location& where);
  Term snapshot(Term term);
  void store(const Slice& slice, Term value, const Location& where);
  void assign(const Slice& slice, const Term& value, std::size_t first_new, const Location& where);
  void lower(const AssignStmt& stmt, const Location& where);

  Declarations& declarations_;
  Context& context_;
  Program& program_;
  const OpRegistry& ops_;
  const Definitions& definitions_;
  std::set<std::string_view> used_definitions_;
  FreshNames names_;
  std::unordered_set<std::string> claimed_;
  Kernels kernels_;

  Scope* scope_;
  Steps* steps_;
  std::size_t step_count_ = 0;
  Fresh fresh_;
  const Steps* op_steps_ = nullptr;  // The list in which the `op` being expanded began.
  std::optional<Term> returned_;     // By that op.
};

// The buffer that a term is, or null.
const Storage* tensor_in(const Term& term);
// What a function in a group needs to use buffers.
Body::Binder binder_for(GroupBuilder& group);

}  // namespace vyre::frontend
