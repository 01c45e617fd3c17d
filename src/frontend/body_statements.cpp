// Statements, and the structured control flow that stands in for an inlined `return`.
#include "frontend/body.h"
#include "frontend/sizes.h"
#include "support/overloaded.h"

namespace vyre::frontend {

std::vector<Term> take_apart(Term term, std::size_t count) {
  if (count == 1) return {std::move(term)};
  auto* tuple = std::get_if<Tuple>(&term.value);
  if (tuple == nullptr || tuple->items.size() != count) {
    throw error_at(term.location, "expected a tuple of {} values, not {}", count,
                   describe(term.value));
  }
  return std::move(tuple->items);
}

void Body::run(const Block& block) { statements(block.statements, {}); }

void Body::scoped(const Block& block, const Continuation& next) {
  Scope inner(scope_);
  const Override in_scope(scope_, &inner);
  statements(block.statements, next);
}

// Lowers `list`, and then `next` at the point where control falls off its end.
void Body::statements(Statements list, const Continuation& next) {
  for (; !list.empty(); list = list.subspan(1)) {
    const Stmt& stmt = *list.front();
    const auto nested = context_.descend(stmt.location);
    const Override at_site(context_.site, context_.site_of(stmt));
    if (frame_.function == nullptr || !stmt.has_return) {
      statement(stmt);
    } else if (std::holds_alternative<JumpStmt>(stmt.node)) {
      statement(stmt);
      return;
    } else if (frame_.loops > 0) {
      statement(stmt);
      // A `return` in a loop is a `break`, which leaves only the innermost one.
      if (!std::holds_alternative<IfStmt>(stmt.node)) {
        emit(Op::If, {emit(Op::Get, {*frame_.has_returned}, stmt.location)}, stmt.location);
        emit(Op::Break, {}, stmt.location);
        emit(Op::End, {}, stmt.location);
      }
    } else {
      const Continuation rest = [&, scope = scope_] {
        const Override in_scope(scope_, scope);
        statements(list.subspan(1), next);
      };
      returning_statement(stmt, list.size() > 1 || next ? rest : Continuation());
      return;
    }
  }
  if (next) next();
}

// A branch or a loop with a `return` in it, and the `rest` that this must skip.
void Body::returning_statement(const Stmt& stmt, const Continuation& rest) {
  const Location& where = stmt.location;
  if (const auto* choice = std::get_if<IfStmt>(&stmt.node)) {
    const bool one_way_on = choice->then.ends || (choice->otherwise && choice->otherwise->ends);
    if (one_way_on || !rest) return branch(*choice, where, rest);
  }
  const Val flag =
      frame_.has_returned ? *frame_.has_returned : emit(Op::Var, {builder_.boolean(false)}, where);
  {
    const Override flagged(frame_.has_returned, flag);
    statement(stmt);
  }
  if (!rest) return;
  emit(Op::If, {emit(Op::Not, {emit(Op::Get, {flag}, where)}, where)}, where);
  rest();
  emit(Op::End, {}, where);
}

// `rest` goes at the end of the arm that does not return.
void Body::branch(const IfStmt& stmt, const Location& where, const Continuation& rest) {
  emit(Op::If, {scalar_as(evaluate(*stmt.condition), Scalar::Bool)}, where);
  scoped(stmt.then, stmt.then.ends ? Continuation() : rest);
  if (stmt.otherwise) {
    emit(Op::Else, {}, where);
    scoped(*stmt.otherwise, stmt.otherwise->ends ? Continuation() : rest);
  } else if (rest) {
    emit(Op::Else, {}, where);
    rest();
  }
  emit(Op::End, {}, where);
}

void Body::statement(const Stmt& stmt) {
  const Location& where = stmt.location;
  const auto misplaced = [&] {
    return error_at(where, "this statement cannot be inside a kernel, a fn or a group")
        .with_remedy("move it to the top level");
  };
  std::visit(Overloaded{[&](const BindStmt& node) { lower(node, where); },
                        [&](const AssignStmt& node) { lower(node, where); },
                        [&](const CallStmt& node) { lower(node); },
                        [&](const IfStmt& node) { branch(node, where); },
                        [&](const ForStmt& node) { lower(node, where); },
                        [&](const LoopStmt& node) { lower(node, where); },
                        [&](const JumpStmt& node) { lower(node, where); },
                        [&](const ArrayStmt& node) {
                          declare_array(node.space, node.declarator, node.data);
                        },
                        [&](const BufferStmt& node) {
                          if (node.role != Role::Const) throw misplaced();
                          declare_array(Space::Local, node.declarator, node.data, "const");
                        },
                        [&](const auto&) { throw misplaced(); }},
             stmt.node);
}

void Body::declare_array(Space space, const Declarator& name, const Expr* data,
                         std::string_view frozen_by) {
  const Location& where = name.location;
  if (space == Space::Shared && kind_ != Kind::Kernel) {
    throw error_at(where, "only a kernel can have a shared array");
  }
  for (const Expr* extent : name.type->shape) {
    const Dim size = constant_from(context_, *extent, *scope_, "the size of an array");
    located(extent->location, [&] { return size.evaluate({}); });
  }
  const TensorType type = tensor_type_from(context_, *name.type, *scope_);
  const MemoryId memory = probed_effects_ != nullptr ? MemoryId{} : located(where, [&] {
    return builder_.declare({name.label.value_or(name.name), space, type}).id();
  });
  Storage storage = {name.name, type, name.type->element.width, {}, memory, {}, where, &builder_};
  const auto writable = std::make_shared<const Storage>(storage);
  const auto store = [&](Val position, Val value) {
    access(Op::Store, {writable, {position}, 1, true}, {&value, 1}, where);
  };

  if (data != nullptr) {
    std::uint32_t position = 0;
    for (const Expr* item : flatten(*data, type.shape)) {
      store(builder_.u32(position++), scalar_as(evaluate(*item), type.element));
    }
  } else if (space == Space::Local && loops_ > 0) {
    const Val count = located(where, [&] { return builder_.dim(element_count(type.shape)); });
    store(emit(Op::For, {builder_.u32(0), count}, where), builder_.constant({type.element, 0}));
    emit(Op::End, {}, where);
  }
  storage.frozen_by = frozen_by;
  scope_->bind(name, std::make_shared<const Storage>(std::move(storage)));
}

void Body::lower(const BindStmt& stmt, const Location& where) {
  const Declarator& first = stmt.names.front();
  const auto declared_type = [](const Declarator& name) -> std::optional<Type> {
    if (!name.type) return std::nullopt;
    if (!name.type->is_array) return name.type->element;
    throw error_at(name.type->location, "an array is declared with 'local' or 'shared'");
  };
  if (stmt.kind == BindStmt::Kind::Const) {
    return scope_->bind(first, declared_constant(context_, stmt, *scope_));
  }
  if (stmt.names.size() == 1 && first.type) {
    const std::string_view frozen_by = stmt.kind == BindStmt::Kind::Let ? "let" : "";
    if (first.type->is_array) return declare_array(Space::Local, first, stmt.value, frozen_by);
    if (stmt.value == nullptr) return scope_->bind(first, zeroed_cells(first.type->element, where));
  }

  const std::vector<Term> values = take_apart(evaluate(*stmt.value), stmt.names.size());
  for (std::size_t k = 0; k < values.size(); ++k) {
    const Declarator& name = stmt.names[k];
    const std::optional<Type> type = declared_type(name);
    if (stmt.kind == BindStmt::Kind::Var) {
      const std::vector<Val> start = type ? elements_as(values[k], *type) : elements(values[k]);
      scope_->bind(name, declare_cells(start, where));
    } else {
      const bool is_alias = !type && values[k].as<StoragePtr>() != nullptr;
      scope_->bind(name, is_alias ? values[k].value : typed(values[k], type));
    }
  }
}

void Body::lower(const AssignStmt& stmt, const Location& where) {
  const auto place_of = [&](const Expr& target) -> Term {
    Term place = {locate(target), target.location};
    if (place.as<Cells>() != nullptr || place.as<Element>() != nullptr) return place;
    if (place.as<StoragePtr>() != nullptr) {
      return {element_from(target, "an assignment"), target.location};
    }
    const Expr* root = &target;
    while (root->kind == Expr::Kind::Member || root->kind == Expr::Kind::Index) root = &(*root)[0];
    if (target.kind == Expr::Kind::Member && place.as<Vector>() != nullptr) {
      throw error_at(target.location, "several elements of a vector cannot be assigned at once")
          .with_remedy("assign each, or the whole vector");
    }
    if (root->kind != Expr::Kind::Name) throw error_at(target.location, "this cannot be assigned");
    throw error_at(target.location, "'{}' is not a variable, so it cannot be assigned", root->text)
        .with_note("it is declared here", scope_->find(root->text)->declared.position())
        .with_remedy("declare a variable with 'var'");
  };

  const bool is_tuple = stmt.target->kind == Expr::Kind::Tuple && stmt.combine == nullptr;
  std::vector<Term> places;
  for (const Expr* target : is_tuple ? stmt.target->operands : Exprs{stmt.target}) {
    places.push_back(place_of(*target));
  }
  if (stmt.combine == nullptr) {
    const std::vector<Term> values = take_apart(evaluate(*stmt.value), places.size());
    for (std::size_t k = 0; k < places.size(); ++k) write(places[k], values[k], where);
    return;
  }
  const Term old = read(places[0]);
  const Term change = evaluate(*stmt.value);
  const std::optional<Type> type = type_of(change.value);
  if (type && type->scalar != type_of(old.value)->scalar && !is_shift(stmt.combine->op) &&
      stmt.target->kind == Expr::Kind::Name && places[0].as<Cells>() != nullptr) {
    throw mismatch(change, *type_of(old.value))
        .with_note("the variable is declared here",
                   scope_->find(stmt.target->text)->declared.position())
        .with_remedy(fmt::format("cast the value, or declare 'var {}: {}'", stmt.target->text,
                                 to_string(*type)));
  }
  const Term combined = {instruction(stmt.combine->op, {old, change}, where), stmt.value->location};
  if (type_of(combined.value) != type_of(old.value)) throw mismatch(combined, *type_of(old.value));
  write(places[0], combined, where);
}

void Body::lower(const CallStmt& stmt) {
  const Expr& called = *stmt.call;
  const bool has_result = !std::holds_alternative<std::monostate>(locate(called));
  const std::optional<Op> op = op_named(called.text);
  if (!has_result || called.text == "atomic_sub" || (op && info(*op).effect == Effect::Atomic) ||
      !context_.declarations.find(called.text).empty()) {
    return;
  }
  throw error_at(called.location, "the result of '{}' is not used", called.text)
      .with_remedy("assign it, or name it with 'let'");
}

void Body::loop_body(const Block& block, const Location& where) {
  const Override in_loop(loops_, loops_ + 1);
  const Override in_own_loop(frame_.loops, frame_.loops + 1);
  scoped(block);
  emit(Op::End, {}, where);
}

void Body::lower(const ForStmt& stmt, const Location& where) {
  const std::array<Term, 2> bounds = {evaluate(*stmt.begin), evaluate(*stmt.end)};
  const Scalar type = type_of(bounds[0].value)
                          .value_or(type_of(bounds[1].value).value_or(fallback_of(bounds)))
                          .scalar;
  Scope counter(scope_);
  counter.bind(stmt.counter,
               emit(Op::For, {scalar_as(bounds[0], type), scalar_as(bounds[1], type)}, where));
  const Override in_scope(scope_, &counter);
  loop_body(stmt.body, where);
}

void Body::lower(const LoopStmt& stmt, const Location& where) {
  emit(Op::Loop, {}, where);
  if (stmt.condition != nullptr) {
    const Override in_loop(loops_, loops_ + 1);
    const Location& test = stmt.condition->location;
    emit(Op::If, {emit(Op::Not, {scalar_as(evaluate(*stmt.condition), Scalar::Bool)}, test)}, test);
    emit(Op::Break, {}, test);
    emit(Op::End, {}, test);
  }
  loop_body(stmt.body, where);
}

void Body::lower(const JumpStmt& stmt, const Location& where) {
  if (stmt.op != Op::Return && frame_.loops == 0) {
    throw error_at(where, "'{}' is not inside a loop", info(stmt.op).spelling);
  }
  if (stmt.op != Op::Return || frame_.function == nullptr) {
    if (stmt.value != nullptr) {
      throw error_at(stmt.value->location, "only a fn or an op returns a value")
          .with_remedy("store it in a buffer");
    }
    emit(stmt.op, {}, where);
    return;
  }
  give_results(stmt.value, where);
  if (frame_.has_returned) emit(Op::Set, {*frame_.has_returned, builder_.boolean(true)}, where);
  if (frame_.loops > 0) emit(Op::Break, {}, where);
}

void Body::give_results(const Expr* value, const Location& where) {
  const Definition& function = *frame_.function;
  if ((value == nullptr) != function.results.empty()) {
    throw error_at(where, "'{}' returns {}", function.name,
                   function.results.empty() ? "nothing" : counted(function.results.size(), "value"))
        .with_remedy(value == nullptr ? ""
                                      : "declare the result's type, as in fn f(x: f32) -> f32");
  }
  if (value == nullptr) return;
  const std::vector<Term> values = take_apart(evaluate(*value), function.results.size());
  for (std::size_t k = 0; k < values.size(); ++k) {
    if (frame_.result_cells.empty()) {
      frame_.results.push_back({typed(values[k], function.results[k]), where});
    } else {
      write({frame_.result_cells[k], where}, values[k], where);
    }
  }
}

}  // namespace vyre::frontend
