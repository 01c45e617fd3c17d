// Launches, groups and the control flow between steps.
#include <algorithm>

#include "frontend/limits.h"
#include "frontend/sizes.h"
#include "frontend/top_level.h"
#include "support/overloaded.h"

namespace vyre::frontend {
namespace {

using Syntax = Expr::Kind;

// A condition on dimensions as `left < right`, or as its opposite.
struct Comparison {
  Dim left;
  Dim right;
  bool holds_if_less = true;
};

std::optional<Comparison> comparison_from(Context& context, const Expr& expr, const Scope& scope) {
  const BinaryOperator* row = expr.kind == Syntax::Binary ? binary_operator(expr.text) : nullptr;
  if (row == nullptr || info(row->op).form != Form::Compare) return std::nullopt;
  Dim a = size_from(context, expr[0], scope);
  Dim b = size_from(context, expr[1], scope);
  if (row->swapped) std::swap(a, b);
  if (row->op == Op::Lt) return Comparison{a, b, true};
  if (row->op == Op::Le) return Comparison{b, a, false};
  return Comparison{min(a, b), max(a, b), row->op == Op::Ne};
}

std::vector<BufferId> results_written_by(const Program& program, const Steps& steps) {
  std::set<BufferId> written;
  for_each_step(steps, [&](const Step& step) {
    for_each_use(program, step, [&](BufferId id, Usage usage) {
      if (usage.written && program.buffers[id].role != Role::Temp) written.insert(id);
    });
  });
  return {written.begin(), written.end()};
}

void require_form(const Declarator& parameter, const Term& argument) {
  const TypeSyntax& wanted = *parameter.type;
  const Storage* storage = tensor_in(argument);
  if (storage != nullptr && has_form(*storage, wanted)) return;
  throw error_at(argument.location, "'{}' must be {} with {}, not {}", parameter.name,
                 to_string(wanted.element), counted(wanted.shape.size(), "axis", "axes"),
                 describe(argument.value))
      .with_note("the parameter is declared here", parameter.location.position());
}

}  // namespace

void TopLevel::statements(const Block& block) {
  for (const Stmt* stmt : block.statements) {
    if (returned_) return;
    const auto nested = context_.descend(stmt->location);
    const Override at_site(context_.site, context_.site_of(*stmt));
    statement(*stmt);
  }
}

void TopLevel::scoped(const Block& block) {
  Scope inner(scope_);
  const Override in_scope(scope_, &inner);
  statements(block);
}

Steps TopLevel::nested_steps(const Block& block) {
  Steps steps;
  const Override into(steps_, &steps);
  const Override outer_result(fresh_, {});
  scoped(block);
  return steps;
}

void TopLevel::statement(const Stmt& stmt) {
  const Location& where = stmt.location;
  std::visit(
      Overloaded{[&](const ImportStmt& node) {
                   if (node.module != nullptr) statements(node.module->top);
                 },
                 [&](const DimStmt& node) {
                   for (const Declarator& name : node.names)
                     declare_dimension(name.name, name.location);
                 },
                 [&](const BufferStmt& node) { lower(node); },
                 [&](const BindStmt& node) {
                   node.kind == BindStmt::Kind::Const ? lower_constant(node) : lower_binding(node);
                 },
                 [&](const CallStmt& node) {
                   if (std::holds_alternative<std::monostate>(evaluate(*node.call).value)) return;
                   throw error_at(where, "the result of '{}' is not used", node.call->text)
                       .with_remedy("assign it, or name it with 'let'");
                 },
                 [&](const ForStmt& node) { lower(node); },
                 [&](const SwapStmt& node) {
                   add_step(Swap{named_buffer(*node.first, true), named_buffer(*node.second, true)},
                            where);
                 },
                 [&](const Definition& node) {
                   if (!is_global())
                     throw error_at(where, "'{}' must be defined at the top level", node.name);
                 },
                 [&](const ArrayStmt&) {
                   throw error_at(where, "a shared or local array is declared inside a kernel")
                       .with_remedy("between steps, declare a 'temp'");
                 },
                 [&](const LoopStmt&) {
                   throw error_at(where, "this loop can only be inside a kernel or a fn")
                       .with_remedy("between steps, write repeat count { }");
                 },
                 [&](const auto& node) { lower(node, where); }},
      stmt.node);
}

void TopLevel::count_step(const Location& where) {
  if (++step_count_ <= kMaxSteps) return;
  throw error_at(where, "the Program has more than {} steps", kMaxSteps)
      .with_remedy("'for' is unrolled between steps, but 'repeat' is not");
}

void TopLevel::add_step(decltype(Step::action) action, const Location& where) {
  count_step(where);
  steps_->push_back({std::move(action), context_.origin_of(where)});
}

BufferId TopLevel::named_buffer(const Expr& expr, bool for_writing) {
  const Term term = {expr.kind == Syntax::Name ? context_.lookup(expr, *scope_) : Value()};
  const Storage* storage = tensor_in(term);
  if (storage == nullptr) throw error_at(expr.location, "expected the name of a buffer");
  if (for_writing) storage->require_writable(expr.location);
  return *storage->buffer;
}

// 1 where the condition holds, and 0 elsewhere.
Dim TopLevel::truth_of(const Expr& condition) {
  if (const auto test = comparison_from(context_, condition, *scope_)) {
    const Dim is_less = min(max(test->right - test->left, 0), 1);
    return test->holds_if_less ? is_less : 1 - is_less;
  }
  if (condition.kind == Syntax::Unary && condition.text == "!") return 1 - truth_of(condition[0]);
  if (condition.kind == Syntax::Binary && binary_operator(condition.text)->logical) {
    const Dim left = truth_of(condition[0]);
    const Dim right = truth_of(condition[1]);
    return condition.text == "&&" ? min(left, right) : max(left, right);
  }
  if (is_constant(condition)) {
    const Value constant = constant_value(context_, condition, *scope_, Scalar::Bool);
    if (const auto* literal = std::get_if<Literal>(&constant)) return literal->bits;
  }
  throw error_at(condition.location, "a condition between steps can only compare sizes")
      .with_remedy("choose between values with select, or test them in a kernel");
}

void TopLevel::lower(const IfStmt& stmt, const Location& where) {
  const Expr& condition = *stmt.condition;
  const Comparison test = located(condition.location, [&] {
    const std::optional<Comparison> plain = comparison_from(context_, condition, *scope_);
    return plain ? *plain : Comparison{0, truth_of(condition)};
  });
  const Block nothing;
  const Block* if_less = &stmt.then;
  const Block* otherwise = stmt.otherwise ? &*stmt.otherwise : &nothing;
  if (!test.holds_if_less) std::swap(if_less, otherwise);
  if (!context_.is_verbatim()) {
    const Dim difference = located(condition.location, [&] { return test.left - test.right; });
    if (difference.constant()) return scoped(*difference.constant() < 0 ? *if_less : *otherwise);
  }
  add_step(Branch{test.left, test.right, nested_steps(*if_less), nested_steps(*otherwise)}, where);
}

void TopLevel::lower(const ForStmt& stmt) {
  const auto bound = [&](const Expr& expr) {
    try {
      return constant_from(context_, expr, *scope_, "the bound of a 'for' between steps");
    } catch (Error& error) {
      if (!error.remedy.empty()) error.remedy += "; 'repeat' takes any dimension";
      throw;
    }
  };
  const std::int64_t begin = bound(*stmt.begin);
  const std::int64_t end = bound(*stmt.end);
  if (end > begin && static_cast<std::uint64_t>(end) - static_cast<std::uint64_t>(begin) >
                         static_cast<std::uint64_t>(kMaxUnrolling)) {
    throw error_at(stmt.end->location, "a 'for' between steps is unrolled, at most {} times",
                   kMaxUnrolling)
        .with_remedy("write repeat count { }, or a loop inside a kernel");
  }
  for (std::int64_t round = begin; round < end; ++round) {
    const auto nested = context_.descend(stmt.end->location);
    Scope counter(scope_);
    counter.bind(stmt.counter, number(std::to_string(round), false));
    const Override in_scope(scope_, &counter);
    scoped(stmt.body);
  }
}

// A buffer of the parameter's form, or a constant of its type.
Term TopLevel::argument_for(const Declarator& parameter, const Expr& expr) {
  if (!parameter.type) return evaluate(expr);
  const TypeSyntax& wanted = *parameter.type;
  if (!wanted.is_array && wanted.element == Scalar::U32) {
    if (auto size = try_size_value(context_, expr, *scope_, true)) return {*size, expr.location};
  }
  Term argument = evaluate(expr, wanted.element.scalar);
  if (tensor_in(argument) == nullptr && !wanted.is_array) {
    argument.value = typed_constant(context_, argument, wanted.element);
  } else {
    require_form(parameter, {argument.value, expr.location});
  }
  return argument;
}

void TopLevel::lower(const LaunchStmt& stmt, const Location& where) {
  const Declarator& name = stmt.kernel;
  const auto found = declarations_.find(name.name, Definition::Kind::Kernel);
  if (found.empty()) {
    std::vector<std::string_view> known;
    for (const auto& [other, definitions] : declarations_.definitions) {
      if (definitions.front()->kind == Definition::Kind::Kernel) known.push_back(other);
    }
    throw error_at(name.location, "there is no kernel '{}'", name.name)
        .with_remedy(suggest(name.name, known));
  }
  const Definition& kernel = *found.front();
  require_count(name.name, kernel.parameters.size(), stmt.arguments.size(), name.location);
  std::vector<Term> arguments;
  arguments.reserve(stmt.arguments.size());
  std::vector<std::pair<Slice, Term>> copies;  // Of the slices that may be written.
  for (const Declarator& parameter : kernel.parameters) {
    const Expr& given = *stmt.arguments[arguments.size()];
    if (given.kind != Syntax::Index || !parameter.type->is_array) {
      arguments.push_back(argument_for(parameter, given));
      continue;
    }
    const Slice slice = slice_of(given);
    Storage copy = *tensor_in(read(slice, given.location));
    copy.name = slice.storage->name;
    copy.frozen_by = slice.storage->frozen_by;
    copy.declared = slice.storage->declared;
    program_.buffers[*copy.buffer].name = names_.take(copy.name + "_slice");
    rename_last_result();
    arguments.push_back({std::make_shared<const Storage>(std::move(copy)), given.location});
    require_form(parameter, arguments.back());
    copies.emplace_back(slice, arguments.back());
  }

  Launch launch = {.kind = stmt.kind};
  if (stmt.kind == Launch::Kind::Indirect) {
    launch.grid_buffer = named_buffer(*stmt.size[0]);
  } else if (stmt.kind != Launch::Kind::Inferred) {
    if (stmt.size.empty() || stmt.size.size() > launch.size.size()) {
      throw error_at(where, "a launch has 1 to 3 axes, not {}", stmt.size.size());
    }
    for (std::size_t axis = 0; axis < stmt.size.size(); ++axis) {
      launch.size[axis] = size_from(context_, *stmt.size[axis], *scope_);
    }
  }
  kernels_.bind(launch, kernel, arguments, name.location);
  add_step(std::move(launch), where);
  if (!copies.empty()) copy_back(copies, where);
}

// Stores the slices that the last step has written.
void TopLevel::copy_back(std::span<const std::pair<Slice, Term>> copies, const Location& where) {
  std::set<BufferId> written;
  for_each_use(program_, steps_->back(), [&](BufferId id, Usage usage) {
    if (usage.written) written.insert(id);
  });
  for (const auto& [slice, copy] : copies) {
    if (!written.contains(*tensor_in(copy)->buffer)) continue;
    if (!written.insert(*slice.storage->buffer).second) {
      throw error_at(copy.location,
                     "this launch writes '{}' both through this slice and in another way",
                     slice.storage->name)
          .with_remedy("pass the whole buffer, and an offset");
    }
    store(slice, copy, where);
  }
}

void TopLevel::lower(const RepeatStmt& stmt, const Location& where) {
  const Expr& count = *stmt.count;
  if (count.kind == Syntax::Name && scope_->find(count.text) == nullptr &&
      !context_.later_names.contains(count.text)) {
    throw error_at(count.location, "unknown name '{}'", count.text)
        .with_remedy(suggest(
            count.text, scope_->visible_names(),
            fmt::format("declare it with 'in {0}: u32' for -i, or 'dim {0}' for -D", count.text)));
  }
  Repeat repeat = {size_from(context_, *stmt.count, *scope_), {}, nested_steps(stmt.body)};
  if (stmt.until_unchanged) {
    for (const Expr* name : *stmt.until_unchanged) {
      repeat.until_unchanged.push_back(named_buffer(*name));
    }
    if (repeat.until_unchanged.empty()) {
      repeat.until_unchanged = results_written_by(program_, repeat.body);
    }
    if (repeat.until_unchanged.empty()) {
      throw error_at(where, "this loop writes no output, so there is nothing to watch")
          .with_remedy("name the buffers, as in until unchanged(u)");
    }
  }
  add_step(std::move(repeat), where);
}

void TopLevel::lower(const GroupStmt& stmt, const Location& where) {
  Shape domain;
  for (const Expr* extent : stmt.domain) domain.push_back(size_from(context_, *extent, *scope_));
  GroupBuilder group(program_, std::move(domain), stmt.reduced_axis);
  for (const Declarator& name : stmt.buffers) {
    const BufferId id = named_buffer({.location = name.location, .text = name.name});
    const MemoryId memory = group.array_of(id).id();
    if (name.label) group.memory(memory).name = *name.label;
  }
  Scope axes(scope_);
  for (std::uint32_t axis = 0; axis < stmt.axes.size(); ++axis) {
    if (axes.find_here(stmt.axes[axis].name) != nullptr) {
      throw error_at(stmt.axes[axis].location, "two axes are called '{}'", stmt.axes[axis].name);
    }
    axes.bind(stmt.axes[axis], group.index(axis));
  }
  Body(context_, group, Body::Kind::Group, axes, binder_for(group)).run(stmt.body);
  add_step(group.finish_group(), where);
}

void TopLevel::lower(const JumpStmt& stmt, const Location& where) {
  if (stmt.op != Op::Return || op_steps_ == nullptr) {
    throw error_at(where, "'{}' cannot be used between steps", info(stmt.op).spelling);
  }
  if (steps_ != op_steps_) {
    throw error_at(where,
                   "an op cannot return from a 'repeat', or from an 'if' that the run decides")
        .with_remedy("assign to a 'var', and return that");
  }
  returned_ = stmt.value == nullptr ? Term() : evaluate(*stmt.value);
}

}  // namespace vyre::frontend
