// Calls: of a `fn`, of an instruction by its spelling, and of a type.
#include <algorithm>

#include "frontend/body.h"
#include "frontend/sizes.h"

namespace vyre::frontend {
namespace {

using Syntax = Expr::Kind;

constexpr std::array<std::pair<std::string_view, Op>, 3> kSubgroupReductions = {
    {{"subgroup_sum", Op::Add}, {"subgroup_min", Op::Min}, {"subgroup_max", Op::Max}}};

// The others are leaves, or have syntax of their own.
bool is_callable(const OpInfo& row) {
  return row.form != Form::Leaf && row.op != Op::Extract && row.effect != Effect::Variable &&
         row.effect != Effect::Control && row.effect != Effect::Read && row.effect != Effect::Write;
}

std::optional<Op> callable_named(std::string_view name) {
  const std::optional<Op> op = op_named(name);
  return op && is_callable(info(*op)) ? op : std::nullopt;
}

std::size_t arity_of(Form form) {
  switch (form) {
    case Form::Marker: return 0;
    case Form::Binary:
    case Form::Compare:
    case Form::Shuffle: return 2;
    case Form::Ternary:
    case Form::Select: return 3;
    default: return 1;
  }
}

std::size_t option_from(const Expr& keyword, std::span<const std::string_view> options) {
  const Expr& word = keyword[0];
  const auto found = std::find(options.begin(), options.end(), word.text);
  if (word.kind == Syntax::Name && found != options.end()) return found - options.begin();
  std::string all;
  for (const std::string_view option : options) all += fmt::format(", {}", option);
  throw error_at(word.location, "'{}' must be one of {}", keyword.text, all.substr(2));
}

// How well a `fn` fits: nothing if it does not, and otherwise the number of literals that would
// not have the type that they take by themselves.
std::optional<int> cost_of(const Definition& function, Terms arguments) {
  if (function.parameters.size() != arguments.size()) return std::nullopt;
  int cost = 0;
  for (std::size_t k = 0; k < arguments.size(); ++k) {
    const TypeSyntax& wanted = *function.parameters[k].type;
    const auto* storage = arguments[k].as<StoragePtr>();
    const auto* untyped = arguments[k].as<UntypedPtr>();
    if (storage != nullptr) {
      if (!has_form(**storage, wanted)) return std::nullopt;
    } else if (untyped != nullptr && !wanted.is_array) {
      const Scalar fallback = (*untyped)->fallback;
      const bool changes_kind = is_float(fallback) != is_float(wanted.element.scalar);
      if (wanted.element.scalar == Scalar::Bool || (changes_kind && is_float(fallback))) return {};
      const Scalar natural = changes_kind ? Scalar::F32 : fallback;
      cost += (changes_kind ? 2 : 0) + (wanted.element == natural ? 0 : 1);
    } else if (wanted.is_array || type_of(arguments[k].value) != wanted.element) {
      return std::nullopt;
    }
  }
  return cost;
}

Error no_overload(std::span<const Definition* const> overloads, Terms arguments,
                  const Location& use) {
  constexpr std::size_t kMaxShown = 4;
  std::string given;
  for (const Term& argument : arguments)
    given += (given.empty() ? "" : ", ") + describe(argument.value);
  Error error = error_at(use, "'{}' cannot take ({})", overloads.front()->name, given)
                    .with_remedy("types never convert implicitly; cast, as in f32(v)");
  for (const Definition* overload : overloads.first(std::min(overloads.size(), kMaxShown))) {
    error.notes.push_back({"it is defined here", overload->location.position()});
  }
  return error;
}

}  // namespace

std::vector<std::string_view> built_in_functions() {
  std::vector<std::string_view> names = {"dim", "load2", "load4", "load8", "load16", "atomic_sub"};
  names.insert(names.end(), kDerivedFunctions.begin(), kDerivedFunctions.end());
  for (const auto& reduction : kSubgroupReductions) names.push_back(reduction.first);
  for (const OpInfo& row : kOps) {
    if (is_callable(row) && row.op != Op::RawBitcast) names.push_back(row.spelling);
  }
  return names;
}

bool takes_array(std::span<const Definition* const> overloads, std::size_t position) {
  return std::any_of(overloads.begin(), overloads.end(), [&](const Definition* overload) {
    return position < overload->parameters.size() && overload->parameters[position].type->is_array;
  });
}

const Definition* choose_overload(std::span<const Definition* const> overloads, Terms arguments,
                                  const Location& use) {
  const Definition* best = nullptr;
  const Definition* rival = nullptr;
  int best_cost = 0;
  for (const Definition* overload : overloads) {
    const std::optional<int> cost = cost_of(*overload, arguments);
    if (!cost || (best != nullptr && *cost > best_cost)) continue;
    rival = best != nullptr && *cost == best_cost ? best : nullptr;
    best = overload;
    best_cost = *cost;
  }
  if (rival == nullptr) return best;
  throw error_at(use, "this call fits more than one '{}'", best->name)
      .with_note("one is defined here", rival->location.position())
      .with_note("another is defined here", best->location.position())
      .with_remedy("give the literals types, as in u64(1)");
}

Value Body::call(const Expr& expr) {
  const auto overloads = context_.declarations.find(expr.text, Definition::Kind::Fn);
  if (overloads.empty()) {
    if (std::optional<Value> result = special_call(expr)) return std::move(*result);
  }
  std::vector<Term> arguments;
  arguments.reserve(expr.operands.size());
  for (const Expr* operand : expr.operands) {
    Term argument = operand->kind == Syntax::Type ? Term() : Term{locate(*operand)};
    argument.location = operand->location;
    const bool by_reference =
        argument.as<StoragePtr>() != nullptr && takes_array(overloads, arguments.size());
    arguments.push_back(by_reference ? std::move(argument) : read(std::move(argument)));
  }
  return apply(expr, std::move(arguments));
}

// The calls whose arguments are not all values.
std::optional<Value> Body::special_call(const Expr& expr) {
  const std::size_t count = expr.operands.size();
  if (expr.text == "dim") {
    require_count(expr.text, 1, count, expr.location);
    return size_from(context_, expr[0], *scope_);
  }
  if (const std::optional<std::uint32_t> width = width_suffix(expr.text, "load")) {
    require_count(expr.text, 1, count, expr.location);
    return load(element_from(expr[0], "a wide load"), *width, expr.location);
  }
  if (expr.text == "atomic_sub") return atomic(Op::AtomicAdd, expr);
  const std::optional<Op> op = callable_named(expr.text);
  if (op && info(*op).effect == Effect::Atomic) return atomic(*op, expr);
  if (op && info(*op).effect == Effect::Report) return report(*op, expr);
  return std::nullopt;
}

Value Body::apply(const Expr& call, std::vector<Term> arguments) {
  const std::string& name = call.text;
  const Location& where = call.location;
  const auto overloads = context_.declarations.find(name, Definition::Kind::Fn);
  if (const Definition* function = choose_overload(overloads, arguments, where)) {
    return inline_call(*function, std::move(arguments), where);
  }
  for (const auto& [spelling, combiner] : kSubgroupReductions) {
    if (name != spelling) continue;
    require_count(name, 1, arguments.size(), where);
    return subgroup_reduction(combiner, arguments[0], where);
  }

  const std::optional<Op> op = callable_named(name);
  const Effect effect = op ? info(*op).effect : Effect::None;
  if (!op || effect == Effect::Atomic || effect == Effect::Report ||
      (op == Op::RawBitcast && !context_.trusted)) {
    if (overloads.size() == 1) {
      require_count(name, overloads[0]->parameters.size(), arguments.size(), where);
    }
    if (!overloads.empty()) throw no_overload(overloads, arguments, where);
    if (std::optional<Value> result = derived_call(name, arguments, where))
      return std::move(*result);
    if (std::optional<Value> result = op_call(name, arguments, where)) return std::move(*result);
    if (!context_.declarations.find(name).empty() || (context_.ops && context_.ops->find(name))) {
      throw error_at(where, "'{}' is not a fn, so it can only be used between steps", name);
    }
    std::vector<std::string_view> known = built_in_functions();
    for (const auto& definition : context_.declarations.definitions)
      known.push_back(definition.first);
    throw error_at(where, "unknown function '{}'", name).with_remedy(suggest(name, known));
  }

  const Form form = info(*op).form;
  if (form == Form::Cast || form == Form::Bitcast) {
    if (arguments.size() != 2 || call[0].kind != Syntax::Type) {
      throw error_at(where, "'{0}' takes a type and a value, as in {0}(u32, v)", name);
    }
    return convert(*op, call[0].type, arguments[1], where);
  }
  for (const Expr* operand : call.operands) {
    if (operand->kind == Syntax::Type) locate(*operand);  // Throws.
  }
  if (op == Op::Pack) {
    std::vector<Val> parts;
    parts.reserve(arguments.size());
    for (const Term& argument : arguments) {
      parts.push_back(parts.empty() ? elements(argument)[0]
                                    : scalar_as(argument, parts[0].scalar()));
    }
    const Val packed = emit(Op::Pack, parts, where);
    return probed_effects_ == nullptr ? Value(packed) : Value(Vector{parts});
  }
  require_count(name, arity_of(form), arguments.size(), where);
  if (form != Form::Marker) return instruction(*op, std::move(arguments), where);
  emit(*op, {}, where);
  return {};
}

// `f32(v)` and `f32x4(a, b, c, d)`.
Value Body::construct(const Expr& expr) {
  const Type target = expr.type;
  std::vector<Term> arguments;
  arguments.reserve(expr.operands.size());
  for (const Expr* operand : expr.operands) arguments.push_back(evaluate(*operand));
  if (target.is_scalar()) require_count(expr.text, 1, arguments.size(), expr.location);

  if (arguments.size() == 1) {
    const Term& only = arguments[0];
    // The cast is the context of a number, and of arithmetic on numbers of its own kind.
    if (const auto* untyped = only.as<UntypedPtr>()) {
      const bool is_whole = !is_float((*untyped)->fallback);
      const bool adapts = is_float(target.scalar) ? !is_whole || (*untyped)->op == Op::Const
                                                  : is_whole && target.scalar != Scalar::Bool;
      if (adapts) return typed(only, target);
    }
    const Type source = type_of(only.value).value_or(Scalar::Bool);
    if (type_of(only.value) == target) return only.value;
    if (target.is_vector() && type_of(only.value) == Type(target.scalar)) {
      return Vector{std::vector(target.width, elements(only)[0])};
    }
    if (source.width == target.width) return convert(Op::Cast, target, only, expr.location);
  }

  Vector vector;
  for (const Term& argument : arguments) {
    const Type part(target.scalar, type_of(argument.value).value_or(Scalar::Bool).width);
    for (const Val& element : elements_as(argument, part)) vector.elements.push_back(element);
  }
  if (vector.elements.size() != target.width) {
    throw error_at(expr.location, "{} takes {}, not {}", expr.text,
                   counted(target.width, "element"), vector.elements.size());
  }
  return vector;
}

Value Body::atomic(Op op, const Expr& expr) {
  Access manner;
  Exprs positional;
  for (const Expr* operand : expr.operands) {
    if (operand->kind != Syntax::Keyword) {
      positional.push_back(operand);
    } else if (operand->text == "order") {
      manner.ordering = static_cast<Ordering>(option_from(*operand, kOrderings));
    } else if (operand->text == "scope") {
      manner.scope = static_cast<AtomicScope>(option_from(*operand, kAtomicScopes));
    } else {
      throw error_at(operand->location,
                     "an atomic takes order= and scope=, not {}=", operand->text);
    }
  }
  require_count(expr.text, 1 + value_operand_count(op), positional.size(), expr.location);
  const Element element = element_from(*positional[0], "an atomic");
  if (element.width > 1) throw error_at(positional[0]->location, "an atomic cannot take a vector");
  std::vector<Val> values;
  for (const Expr* operand : std::span(positional).subspan(1)) {
    values.push_back(scalar_as(evaluate(*operand), element.storage->type.element));
  }
  if (expr.text == "atomic_sub") values[0] = emit(Op::Neg, {values[0]}, expr.location);
  const Val old = access(op, element, values, expr.location, manner);
  return op == Op::AtomicStore ? Value() : Value(old);
}

Value Body::report(Op op, const Expr& expr) {
  const std::size_t count = expr.operands.size();
  if (op == Op::Print && count > 0 && expr[0].kind != Syntax::String) {
    std::vector<Val> values;
    std::string format;
    for (const Expr* operand : expr.operands) {
      for (const Val& element : elements(evaluate(*operand))) {
        values.push_back(element);
        format += format.empty() ? "{}" : " {}";
      }
    }
    emit(op, values, expr.location, {}, builder_.text(format));
    return {};
  }
  const std::size_t text = op == Op::Assert ? 1 : 0;
  if (count <= text || expr[text].kind != Syntax::String || (op == Op::Assert && count != 2)) {
    throw error_at(expr.location, "'{}' is written {}", expr.text,
                   op == Op::Assert ? R"(assert(condition) or assert(condition, "text"))"
                                    : R"(print("i = {}", i))");
  }
  std::vector<Val> operands;
  if (op == Op::Assert) operands.push_back(scalar_as(evaluate(expr[0]), Scalar::Bool));
  for (std::size_t k = text + 1; k < count; ++k) {
    for (const Val& element : elements(evaluate(expr[k]))) operands.push_back(element);
  }
  emit(op, operands, expr.location, {}, builder_.text(expr[text].text));
  return {};
}

Value Body::subgroup_reduction(Op combiner, const Term& operand, const Location& where) {
  std::vector<Val> parts = elements(operand);
  if (parts[0].scalar() == Scalar::Bool) {
    throw error_at(operand.location, "expected a number, not bool")
        .with_remedy("use subgroup_ballot for conditions");
  }
  if (probed_effects_ != nullptr) {
    *probed_effects_ = true;
  } else {
    builder_.origin = context_.origin_of(where);
    for (Val& part : parts) part = subgroup_fold(combiner, part);
  }
  return scalar_or_vector(std::move(parts));
}

Value Body::inline_call(const Definition& function, std::vector<Term> arguments,
                        const Location& use) {
  Scope scope(&context_.declarations.globals);
  for (std::size_t k = 0; k < arguments.size(); ++k) {
    const Declarator& parameter = function.parameters[k];
    if (!parameter.type->is_array) {
      arguments[k].value = typed(read(arguments[k]), parameter.type->element);
      scope.bind(parameter, arguments[k].value);
      continue;
    }
    Storage view = **arguments[k].as<StoragePtr>();
    view.width = parameter.type->element.width;
    scope.bind(parameter, std::make_shared<const Storage>(std::move(view)));
  }
  bind_extents(context_, function, arguments, scope);

  return context_.expand(function, use, [&]() -> Value {
    if (!function.results.empty() && !function.body.ends) {
      throw error_at(function.location, "'{}' can reach its end without a 'return'", function.name);
    }
    const Override in_scope(scope_, &scope);
    const Override in_frame(frame_, {&function});
    const Statements body = function.body.statements;
    const bool returns_early = std::any_of(body.begin(), body.end(), [](const Stmt* stmt) {
      return !std::holds_alternative<JumpStmt>(stmt->node) && stmt->has_return;
    });
    // A function that ends in an endless loop has results, but no `return` to give them.
    if (returns_early || !function.body.has_return) {
      for (const Type type : function.results) {
        frame_.result_cells.push_back(zeroed_cells(type, function.location));
      }
    }
    statements(body, {});
    for (const Cells& cells : frame_.result_cells) {
      frame_.results.push_back(read({cells, function.location}));
    }
    for (Term& result : frame_.results) result.location = use;
    if (frame_.results.size() > 1) return Tuple{std::move(frame_.results)};
    return frame_.results.empty() ? Value() : std::move(frame_.results[0].value);
  });
}

}  // namespace vyre::frontend
