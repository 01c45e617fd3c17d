// Instructions on values that may be untyped, or vectors.
#include <algorithm>

#include "frontend/body.h"
#include "frontend/limits.h"
#include "frontend/sizes.h"
#include "ir/evaluate.h"

namespace vyre::frontend {
namespace {

// The operands that have one type, which is also that of an untyped result.
Terms alike_operands(Op op, Terms operands) {
  if (op == Op::Select) return operands.subspan(1);
  return is_shift(op) || info(op).form == Form::Shuffle ? operands.first(1) : operands;
}

bool is_untyped(const Term& term) { return term.as<UntypedPtr>() != nullptr; }

// The instruction as an untyped value, if only numbers decide its type.
UntypedPtr try_defer(Op op, std::vector<Term>& operands, const Location& where) {
  const Terms alike = alike_operands(op, operands);
  if (!is_pure(op) || info(op).form == Form::Compare || op == Op::Pack ||
      !std::all_of(alike.begin(), alike.end(), is_untyped)) {
    return nullptr;
  }
  Untyped node = {.op = op, .fallback = fallback_of(alike)};
  if (op == Op::Neg) node.fallback = std::max(node.fallback, Scalar::I32);
  if (info(op).domain == Domain::Float) node.fallback = Scalar::F32;
  for (const Term& operand : operands) {
    if (const auto* untyped = operand.as<UntypedPtr>()) {
      node.height = std::max(node.height, (*untyped)->height + 1);
      node.is_constant &= (*untyped)->is_constant;
    } else if (type_of(operand.value).value_or(Type()).is_scalar()) {
      node.is_constant &= operand.as<Val>() == nullptr;
    } else {
      return nullptr;
    }
  }
  if (node.height > kMaxNesting) {
    throw error_at(where, "this constant is nested more than {} levels deep", kMaxNesting);
  }
  node.operands = std::move(operands);
  return std::make_shared<const Untyped>(std::move(node));
}

// Whether it matters if the instruction runs when its result is not wanted.
bool has_effect(Op op, std::size_t operand_count) {
  if (op == Op::Load) return operand_count > 0;  // A run-time scalar is never out of bounds.
  return !is_pure(op) && info(op).effect != Effect::Variable && op != Op::If && op != Op::Else &&
         op != Op::End;
}

Value finish_constant(Builder& builder, const std::vector<Val>& elements) {
  if (elements.size() == 1 && elements[0].literal()) return *elements[0].literal();
  if (elements.size() == 1 && elements[0].op() == Op::Dim) {
    return builder.function().dims[elements[0].inst().immediate];
  }
  const Type type(elements[0].scalar(), static_cast<std::uint32_t>(elements.size()));
  builder.emit(Op::Yield, elements);
  return Formula{std::make_shared<const Function>(builder.finish()), type};
}

}  // namespace

Value scalar_or_vector(std::vector<Val> elements) {
  if (elements.size() == 1) return elements.front();
  return Vector{std::move(elements)};
}

Val Body::emit(Op op, Vals operands, const Location& where, Type declared,
               std::uint64_t immediate) {
  return located(where, [&] {
    if (probed_effects_ == nullptr) {
      builder_.origin = context_.origin_of(where);
      return builder_.emit(op, operands, declared, immediate);
    }
    *probed_effects_ |= has_effect(op, operands.size());
    std::vector<Type> types;
    for (const Val& operand : operands) types.push_back(operand.type());
    return stand_in(result_type(op, types, declared).scalar);
  });
}

std::vector<Val> Body::instantiate(const Formula& formula, const Location& use) {
  const auto nested = context_.descend(use, formula.routine->body.size());
  if (probed_effects_ != nullptr)
    return std::vector(formula.type.width, stand_in(formula.type.scalar));
  builder_.origin = context_.origin_of(use);
  return builder_.call(*formula.routine, {});
}

std::vector<Val> Body::elements(const Term& term, std::optional<Scalar> type) {
  if (const auto* placed = term.as<Val>()) {
    const std::uint32_t width = placed->type().width;
    if (width == 1) return {*placed};
    std::vector<Val> parts;
    parts.reserve(width);
    for (std::uint32_t k = 0; k < width; ++k) {
      parts.push_back(emit(Op::Extract, {placed, 1}, term.location, {}, k));
    }
    return parts;
  }
  if (const auto* untyped = term.as<UntypedPtr>()) {
    const Untyped& node = **untyped;
    const Scalar chosen = type.value_or(node.fallback);
    if (node.op == Op::Const) return {builder_.constant(literal_of(node, chosen, term.location))};
    const auto nested = context_.descend(term.location, node.operands.size());
    return elementwise(node.op, node.operands, chosen, term.location);
  }
  if (const auto* literal = term.as<Literal>()) return {builder_.constant(*literal)};
  if (const auto* dim = term.as<Dim>()) return {builder_.dim(*dim)};
  if (const auto* formula = term.as<Formula>()) return instantiate(*formula, term.location);
  if (const auto* vector = term.as<Vector>()) return vector->elements;

  Error error = error_at(term.location, "expected a value, not {}", describe(term.value));
  if (term.as<Tuple>() != nullptr) error.remedy = "take it apart, as in let (a, b) = ...";
  if (const auto* storage = term.as<StoragePtr>()) {
    error.remedy = fmt::format("pick an element, as in {}[i]", (*storage)->name);
  }
  throw std::move(error);
}

std::vector<Val> Body::elements_as(const Term& term, Type type) {
  const std::optional<Type> actual = type_of(term.value);
  if (actual && *actual != type) throw mismatch(term, type);
  std::vector<Val> parts = elements(term, type.scalar);
  parts.resize(type.width, Val(parts.front()));  // A number fills a vector.
  return parts;
}

// What a name is bound to. Constants stay as they are, so that they can still serve as sizes.
Value Body::typed(const Term& term, std::optional<Type> type) {
  const std::optional<Type> actual = type_of(term.value);
  if (actual && *actual == type.value_or(*actual)) return term.value;
  std::vector<Val> parts = type ? elements_as(term, *type) : elements(term);
  const auto* untyped = term.as<UntypedPtr>();
  if (untyped != nullptr && (*untyped)->op == Op::Const && parts.size() == 1) {
    return *parts[0].literal();
  }
  return scalar_or_vector(std::move(parts));
}

Value Body::instruction(Op op, std::vector<Term> operands, const Location& where) {
  if (UntypedPtr deferred = try_defer(op, operands, where)) return deferred;
  const Terms alike = alike_operands(op, operands);
  const auto first_typed = std::find_if_not(alike.begin(), alike.end(), is_untyped);
  const std::optional<Type> type =
      first_typed == alike.end() ? std::nullopt : type_of(first_typed->value);
  return scalar_or_vector(
      elementwise(op, operands, type ? type->scalar : fallback_of(alike), where));
}

// `type` is for the untyped operands. A scalar beside a vector applies to each element.
std::vector<Val> Body::elementwise(Op op, Terms operands, Scalar type, const Location& where) {
  std::vector<std::vector<Val>> parts;
  parts.reserve(operands.size());
  std::size_t width = 1;
  for (const Term& operand : operands) {
    const bool is_condition = op == Op::Select && parts.empty();
    const bool is_lane = info(op).form == Form::Shuffle && !parts.empty();
    const bool is_count = is_shift(op) && !parts.empty();
    const Scalar wanted = is_condition || op == Op::Ballot ? Scalar::Bool
                          : is_lane                        ? Scalar::U32
                                                           : type;
    std::vector<Val>& values = parts.emplace_back(elements(operand, wanted));
    if (is_count && is_integer(type) && is_integer(values[0].scalar()) &&
        values[0].scalar() != type) {
      for (Val& count : values) count = emit(Op::Cast, {&count, 1}, operand.location, type);
    }
    if (values.size() != 1 && width != 1 && values.size() != width) {
      throw error_at(where, "one vector has {} elements, and the other {}", width, values.size());
    }
    width = std::max(width, values.size());
  }

  std::vector<Val> results(width);
  std::vector<Val> row(parts.size());
  for (std::size_t k = 0; k < width; ++k) {
    for (std::size_t p = 0; p < parts.size(); ++p) row[p] = parts[p][parts[p].size() == 1 ? 0 : k];
    results[k] = emit(op, row, where);
  }
  return results;
}

// Cast, Bitcast or RawBitcast of each element.
Value Body::convert(Op op, Type target, const Term& operand, const Location& where) {
  std::optional<Scalar> source;
  if (const auto* untyped = operand.as<UntypedPtr>(); untyped != nullptr && op != Op::Cast) {
    const Scalar fallback = (*untyped)->fallback;
    for (const Scalar type : kScalars) {
      const bool same_kind = is_float(type) == is_float(fallback) &&
                             is_signed(type) == is_signed(fallback) && type != Scalar::Bool;
      if (!source && same_kind && size_of(type) == size_of(target.scalar)) source = type;
    }
  }
  std::vector<Val> parts = elements(operand, source);
  if (parts.size() != target.width) {
    throw error_at(where, "cannot convert {} to {}", describe(operand.value), to_string(target));
  }
  for (Val& part : parts) part = emit(op, {&part, 1}, where, target.scalar);
  return scalar_or_vector(std::move(parts));
}

Cells Body::declare_cells(const std::vector<Val>& first, const Location& where) {
  Cells cells;
  for (const Val& value : first) cells.variables.push_back(emit(Op::Var, {value}, where));
  return cells;
}

Cells Body::zeroed_cells(Type type, const Location& where) {
  return declare_cells(std::vector(type.width, builder_.constant({type.scalar, 0})), where);
}

Value constant_value(Context& context, const Expr& expr, const Scope& scope,
                     std::optional<Type> type) {
  Builder builder;
  Body body(context, builder, Body::Kind::Routine, scope);
  Term term = body.evaluate(expr);
  if (type) return finish_constant(builder, body.elements_as(term, *type));
  const auto* untyped = term.as<UntypedPtr>();
  if ((untyped != nullptr && (*untyped)->is_constant) || term.as<Literal>() != nullptr ||
      term.as<Dim>() != nullptr) {
    return std::move(term.value);
  }
  return finish_constant(builder, body.elements(term));
}

Value declared_constant(Context& context, const BindStmt& stmt, const Scope& scope) {
  const std::optional<TypeSyntax>& syntax = stmt.names.front().type;
  const std::optional<Type> type = syntax ? std::optional(syntax->element) : std::nullopt;
  if (!type || type == Scalar::U32) {
    if (auto size = try_size_value(context, *stmt.value, scope, type.has_value())) return *size;
  }
  return constant_value(context, *stmt.value, scope, type);
}

std::optional<Literal> folded(const Value& constant) {
  if (const auto* literal = std::get_if<Literal>(&constant)) return *literal;
  const auto* formula = std::get_if<Formula>(&constant);
  if (formula == nullptr) return std::nullopt;
  const Function& routine = *formula->routine;
  Table<ValueId, Literal> values;
  for (const Inst& inst : routine.body) {
    std::vector<Literal> operands;
    for (const ValueId operand : routine.operands(inst)) operands.push_back(values[operand]);
    if (inst.op == Op::Yield) return operands.front();
    const bool is_plain = info(inst.op).effect == Effect::None && inst.type.is_scalar();
    if (!is_plain || inst.op == Op::Dim) break;
    values.add(inst.op == Op::Const ? Literal{inst.type.scalar, inst.immediate}
                                    : evaluate(inst.op, inst.type.scalar, operands));
  }
  return std::nullopt;
}

Value typed_constant(Context& context, const Term& constant, Type type) {
  if (type_of(constant.value) == type) return constant.value;
  Builder builder;
  Body body(context, builder, Body::Kind::Routine, context.declarations.globals);
  return finish_constant(builder, body.elements_as(constant, type));
}

}  // namespace vyre::frontend
