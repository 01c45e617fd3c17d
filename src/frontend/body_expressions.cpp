// Operators, and the places that can be read and written.
#include <algorithm>

#include "frontend/body.h"
#include "frontend/sizes.h"

namespace vyre::frontend {
namespace {

using Syntax = Expr::Kind;

void require_bool(const Term& term) {
  const std::optional<Type> type = type_of(term.value);
  if (!type || type->scalar != Scalar::Bool) throw mismatch(term, Scalar::Bool);
}

bool is_member(const Expr& expr, std::string_view name) {
  return expr.kind == Syntax::Member && expr.text == name;
}

std::vector<Term> pair_of(Term first, Term second) {
  std::vector<Term> both;
  both.reserve(2);
  both.push_back(std::move(first));
  both.push_back(std::move(second));
  return both;
}

}  // namespace

Term Body::evaluate(const Expr& expr) { return read({locate(expr), expr.location}); }

// Evaluates all but the final read, so that the result can also be assigned to or indexed.
Value Body::locate(const Expr& expr) {
  const auto nested = context_.descend(expr.location);
  switch (expr.kind) {
    case Syntax::Integer:
    case Syntax::Float: return number(expr.text, expr.kind == Syntax::Float);
    case Syntax::Bool: return *parse_literal(Scalar::Bool, expr.text);
    case Syntax::Name: return named(expr);
    case Syntax::Id: {
      if (kind_ != Kind::Kernel) {
        throw error_at(expr.location, "'{}' can only be used in a kernel", expr.text);
      }
      const auto* spelling =
          std::find(kBuiltinSpellings.begin(), kBuiltinSpellings.end(), expr.text);
      return builder_.builtin(static_cast<Builtin>(spelling - kBuiltinSpellings.begin()));
    }
    case Syntax::Unary: return unary(expr);
    case Syntax::Binary: return binary(expr);
    case Syntax::Conditional: return conditional(expr);
    case Syntax::Call: return call(expr);
    case Syntax::Convert: return construct(expr);
    case Syntax::Index: return index(expr);
    case Syntax::Member: return member(expr);
    case Syntax::Tuple: {
      Tuple tuple;
      for (const Expr* item : expr.operands) tuple.items.push_back(evaluate(*item));
      return tuple;
    }
    case Syntax::Type:
      throw error_at(expr.location, "expected a value, not the type {}", expr.text)
          .with_remedy(fmt::format("a cast is written {}(v)", expr.text));
    case Syntax::Keyword:
      throw error_at(expr.location, "this call takes no argument called '{}'", expr.text);
    case Syntax::Range:
      throw error_at(expr.location, "only a tensor statement can take a slice")
          .with_remedy("index one element at a time");
    case Syntax::List:
      throw error_at(expr.location, "a list can only fill an array that is declared with its type")
          .with_remedy("declare one, as in const t: f32[2] = [1, 2]");
    case Syntax::String:
    case Syntax::Unknown: break;
  }
  throw error_at(expr.location, "expected a value here");
}

Value Body::named(const Expr& name) {
  const Value& value = context_.lookup(name, *scope_);
  // A `const` in a kernel is lowered apart, and so cannot use what that kernel computes.
  const Val* placed = std::get_if<Val>(&value);
  if (const auto* cells = std::get_if<Cells>(&value)) placed = cells->variables.data();
  if (const auto* vector = std::get_if<Vector>(&value)) placed = vector->elements.data();
  if (placed == nullptr || &placed->builder() == &builder_) return value;
  context_.give_up_if_checking();
  throw error_at(name.location, "'{}' is not a constant", name.text)
      .with_remedy("name the result with 'let'");
}

Term Body::read(Term term) {
  if (const auto* cells = term.as<Cells>()) {
    std::vector<Val> parts = cells->variables;
    for (Val& part : parts) part = emit(Op::Get, {part}, term.location);
    term.value = scalar_or_vector(std::move(parts));
  } else if (const auto* element = term.as<Element>()) {
    term.value = load(*element, element->width, term.location);
  } else if (const auto* storage = term.as<StoragePtr>(); storage && (*storage)->rank() == 0) {
    term.value = load({*storage, {}, (*storage)->width}, (*storage)->width, term.location);
  }
  return term;
}

void Body::write(const Term& place, const Term& value, const Location& where) {
  if (const auto* cells = place.as<Cells>()) {
    const std::vector<Val> parts = elements_as(value, *type_of(place.value));
    for (std::size_t k = 0; k < parts.size(); ++k) {
      emit(Op::Set, {cells->variables[k], parts[k]}, where);
    }
    return;
  }
  const Element& element = *place.as<Element>();
  // A vector that is stored to one element goes on into those that follow.
  const std::uint32_t given = type_of(value.value).value_or(Scalar::Bool).width;
  const bool spreads = element.width == 1 && !element.indices.empty();
  const Type type(element.storage->type.element, spreads ? given : element.width);
  if (const auto* packed = value.as<Val>(); packed != nullptr && packed->type() == type) {
    access(Op::Store, element, {packed, 1}, where);
    return;
  }
  const std::vector<Val> parts = elements_as(value, type);
  const Val stored = type.is_scalar() ? parts[0] : emit(Op::Pack, parts, where);
  access(Op::Store, element, {&stored, 1}, where);
}

Val Body::access(Op op, const Element& element, Vals values, const Location& where, Access manner) {
  const Storage& storage = *element.storage;
  if (writes_memory(op)) storage.require_writable(where);
  if (storage.memory ? storage.owner != &builder_ : !binder_) {
    context_.give_up_if_checking();
    throw error_at(where, "a constant cannot use the elements of '{}'", storage.name)
        .with_remedy("name the value with 'let'");
  }
  manner.memory = storage.memory ? *storage.memory : binder_(*storage.buffer);
  manner.flat = element.flat;
  std::vector<Val> operands = element.indices;
  if (!element.flat) operands.resize(storage.type.shape.size(), builder_.u32(0));
  operands.insert(operands.end(), values.begin(), values.end());
  return emit(op, operands, where, {storage.type.element, element.width}, manner.immediate());
}

Value Body::load(const Element& element, std::uint32_t width, const Location& where) {
  Element wide = element;
  wide.width = width;
  const Val loaded = access(Op::Load, wide, {}, where);
  if (probed_effects_ != nullptr) return scalar_or_vector(std::vector(width, loaded));
  return loaded;
}

Element Body::element_from(const Expr& expr, std::string_view user) {
  Term place = {locate(expr), expr.location};
  if (auto* element = std::get_if<Element>(&place.value)) return std::move(*element);
  const auto* storage = place.as<StoragePtr>();
  if (storage != nullptr && (*storage)->rank() == 0) return {*storage, {}, (*storage)->width};
  throw error_at(expr.location, "{} needs an element of a buffer or an array, not {}", user,
                 describe(place.value))
      .with_remedy("pick one, as in x[i]");
}

Value Body::index(const Expr& expr) {
  if (is_member(expr[0], "shape")) return size_from(context_, expr, *scope_);
  const bool flat = is_member(expr[0], "flat");
  const Expr& subject = flat ? expr[0][0] : expr[0];
  const Term base = {locate(subject), subject.location};
  const std::size_t count = expr.operands.size() - 1;
  const auto* storage = base.as<StoragePtr>();
  const bool is_vector_scalar = storage && (*storage)->rank() == 0 && (*storage)->width > 1;

  if (storage == nullptr) {
    if (flat || count != 1 || !type_of(base.value).value_or(Type()).is_vector()) {
      throw error_at(expr.location, "only an array or a vector has elements, and this is {}",
                     describe(base.value));
    }
    if (!try_size(context_, expr[1], *scope_)) {
      context_.give_up_if_checking();
      throw error_at(expr[1].location, "the index of a vector must be a constant")
          .with_remedy("use a local array for an index that varies");
    }
    const std::int64_t position =
        constant_from(context_, expr[1], *scope_, "the index of a vector");
    return component(base, position, expr.location);
  }

  const std::size_t axes = flat ? 1 : (*storage)->type.shape.size();
  const bool whole_vector = !flat && (*storage)->width > 1 && count + 1 == axes;
  if (count != axes && !whole_vector) {
    const std::size_t expected = flat || is_vector_scalar ? 1 : (*storage)->rank();
    throw error_at(expr.location, "'{}' is {}, so it takes {}, not {}", (*storage)->name,
                   to_string((*storage)->type), counted(expected, "index", "indices"), count)
        .with_remedy(expected > 1 ? "write x[i, j], or x.flat[k] for one row-major index" : "");
  }
  Element element = {*storage, {}, whole_vector ? (*storage)->width : 1, flat};
  for (std::size_t k = 1; k <= count; ++k) {
    element.indices.push_back(scalar_as(evaluate(expr[k]), Scalar::U32));
  }
  return element;
}

Value Body::member(const Expr& expr) {
  Term base = {locate(expr[0]), expr[0].location};
  constexpr std::string_view kLetters = "xyzw";
  const bool is_swizzle = expr.text.size() <= kLetters.size() &&
                          expr.text.find_first_not_of(kLetters) == std::string::npos;
  if (const auto* storage = base.as<StoragePtr>()) {
    if (expr.text == "length") {
      const std::optional<BufferId> length = context_.length_of(**storage);
      if (!length || kind_ != Kind::Kernel) return size_from(context_, expr, *scope_);
      const Buffer& buffer = context_.program.buffers[*length];
      return std::make_shared<const Storage>(Storage{buffer.name, buffer.type, 1, length});
    }
    if ((*storage)->rank() > 0 || (*storage)->width == 1 || !is_swizzle) {
      throw error_at(expr.location, "an array has .length, .shape[axis] and .flat[i], not .{}",
                     expr.text);
    }
    base.value = Element{*storage, {}, (*storage)->width};
  }
  if (!type_of(base.value).value_or(Type()).is_vector() || !is_swizzle) {
    throw error_at(expr.location, "{} has no .{}", describe(base.value), expr.text)
        .with_remedy("a vector has .x, .y, .z and .w");
  }
  const auto pick = [&](char letter) {
    return component(base, static_cast<std::int64_t>(kLetters.find(letter)), expr.location);
  };
  if (expr.text.size() == 1) return pick(expr.text[0]);
  base = read(std::move(base));
  Vector picked;
  for (const char letter : expr.text)
    picked.elements.push_back(elements({pick(letter), expr.location})[0]);
  return picked;
}

Value Body::component(const Term& vector, std::int64_t position, const Location& where) {
  const Type type = *type_of(vector.value);
  if (position < 0 || position >= type.width) {
    throw error_at(where, "{} has no element {}", to_string(type), position);
  }
  const auto k = static_cast<std::uint32_t>(position);
  if (const auto* cells = vector.as<Cells>()) return Cells{{cells->variables[k]}};
  if (const auto* packed = vector.as<Val>()) return emit(Op::Extract, {packed, 1}, where, {}, k);
  if (const auto* whole = vector.as<Element>()) {
    Element element = {whole->storage, whole->indices};
    element.indices.push_back(builder_.u32(k));
    return element;
  }
  return elements(vector)[k];
}

Value Body::unary(const Expr& expr) {
  Term operand = evaluate(expr[0]);
  if (expr.text == "!") require_bool(operand);
  return instruction(expr.text == "-" ? Op::Neg : Op::Not, {std::move(operand)}, expr.location);
}

// A dry run of `expr`. It gives nothing within another, where evaluating everything does no harm.
std::optional<Term> Body::probe_effects(const Expr& expr, bool& has_effects) {
  if (probed_effects_ != nullptr) return std::nullopt;
  const Override probing(probed_effects_, &has_effects);
  return evaluate(expr);
}

Value Body::binary(const Expr& expr) {
  const BinaryOperator& row = *binary_operator(expr.text);
  const Location& where = expr.location;
  Term left = evaluate(expr[0]);
  bool has_effects = false;
  if (row.logical) {
    require_bool(left);
    if (type_of(left.value)->is_scalar()) probe_effects(expr[1], has_effects);
  }
  if (!has_effects) {
    Term right = evaluate(expr[1]);
    if (row.logical) require_bool(right);
    if (row.swapped) std::swap(left, right);
    return instruction(row.op, pair_of(std::move(left), std::move(right)), where);
  }
  const Val decided = scalar_as(left, Scalar::Bool);
  const Term result = {declare_cells({decided}, where), where};
  emit(Op::If, {row.op == Op::And ? decided : emit(Op::Not, {decided}, where)}, where);
  write(result, evaluate(expr[1]), where);
  emit(Op::End, {}, where);
  return read(result).value;
}

Value Body::conditional(const Expr& expr) {
  const Location& where = expr.location;
  std::vector<Term> operands = {evaluate(expr[0])};
  require_bool(operands[0]);
  bool has_effects = false;
  const std::optional<Term> if_true = probe_effects(expr[1], has_effects);
  const std::optional<Term> if_false = probe_effects(expr[2], has_effects);
  if (!has_effects || type_of(operands[0].value)->is_vector()) {
    operands.push_back(evaluate(expr[1]));
    operands.push_back(evaluate(expr[2]));
    return instruction(Op::Select, std::move(operands), where);
  }
  const Type type =
      type_of(if_true->value)
          .value_or(type_of(if_false->value).value_or(fallback_of(pair_of(*if_true, *if_false))));
  const Term result = {zeroed_cells(type, where), where};
  emit(Op::If, {scalar_as(operands[0], Scalar::Bool)}, where);
  write(result, evaluate(expr[1]), where);
  emit(Op::Else, {}, where);
  write(result, evaluate(expr[2]), where);
  emit(Op::End, {}, where);
  return read(result).value;
}

}  // namespace vyre::frontend
