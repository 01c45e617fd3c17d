#include "frontend/value.h"

#include <cmath>

namespace vyre::frontend {

void Storage::require_writable(const Location& use) const {
  if (frozen_by.empty()) return;
  const std::string_view remedy = frozen_by == "in"    ? "declare it 'inout', or write elsewhere"
                                  : frozen_by == "let" ? "declare it with 'var'"
                                                       : "write to a copy of it";
  throw error_at(use, "'{}' is declared '{}', so it cannot be written", name, frozen_by)
      .with_note("it is declared here", declared.position())
      .with_remedy(std::string(remedy));
}

UntypedPtr number(std::string digits, bool is_float) {
  const Scalar integer = digits.starts_with('-') ? Scalar::I32 : Scalar::U32;
  return std::make_shared<const Untyped>(
      Untyped{.digits = std::move(digits), .fallback = is_float ? Scalar::F32 : integer});
}

Literal literal_of(const Untyped& number, Scalar type, const Location& use) {
  if (type == Scalar::Bool) {
    throw error_at(use, "expected bool, not the number {}", number.digits)
        .with_remedy("write true or false, or a comparison");
  }
  if (is_float(number.fallback) && !is_float(type)) {
    throw error_at(use, "expected {}, not the float {}", name_of(type), number.digits)
        .with_remedy("types never convert implicitly; cast one side, as in f32(v)");
  }
  const std::optional<Literal> literal = parse_literal(type, number.digits);
  if (literal && (!std::isinf(literal->as_double()) || number.digits.ends_with("inf"))) {
    return *literal;
  }
  std::string remedy = "use a wider type, or write inf";
  if (!is_float(type)) {
    remedy = fmt::format("{} holds {} to {}", name_of(type), to_string(Literal::lowest(type)),
                         to_string(Literal::highest(type)));
  }
  throw error_at(use, "{} is out of range for {}", number.digits, name_of(type))
      .with_remedy(std::move(remedy));
}

Scalar fallback_of(Terms terms) {
  static_assert(Scalar::U32 < Scalar::I32 && Scalar::I32 < Scalar::F32);
  Scalar widest = Scalar::U32;
  for (const Term& term : terms) {
    if (const auto* untyped = term.as<UntypedPtr>())
      widest = std::max(widest, (*untyped)->fallback);
  }
  return widest;
}

std::optional<Type> type_of(const Value& value) {
  const auto of_all = [](const std::vector<Val>& parts) {
    return Type(parts.front().scalar(), static_cast<std::uint32_t>(parts.size()));
  };
  if (const auto* placed = std::get_if<Val>(&value)) return placed->type();
  if (const auto* literal = std::get_if<Literal>(&value)) return literal->type;
  if (const auto* formula = std::get_if<Formula>(&value)) return formula->type;
  if (const auto* vector = std::get_if<Vector>(&value)) return of_all(vector->elements);
  if (const auto* cells = std::get_if<Cells>(&value)) return of_all(cells->variables);
  if (const auto* element = std::get_if<Element>(&value)) {
    return Type(element->storage->type.element, element->width);
  }
  if (std::holds_alternative<Dim>(value)) return Scalar::U32;
  return std::nullopt;
}

std::string describe(const Value& value) {
  if (const std::optional<Type> type = type_of(value)) return to_string(*type);
  if (const auto* untyped = std::get_if<UntypedPtr>(&value)) {
    return is_float((*untyped)->fallback) ? "a float literal" : "an integer literal";
  }
  if (const auto* storage = std::get_if<StoragePtr>(&value)) return to_string((*storage)->type);
  if (const auto* tuple = std::get_if<Tuple>(&value)) {
    return "a tuple of " + counted(tuple->items.size(), "value");
  }
  return "a call that gives no value";
}

Error mismatch(const Term& term, Type expected) {
  Error error =
      error_at(term.location, "expected {}, not {}", to_string(expected), describe(term.value));
  const std::optional<Type> actual = type_of(term.value);
  if (actual && actual->width == expected.width) {
    error.remedy = expected == Scalar::Bool
                       ? "compare it, as in v != 0"
                       : fmt::format("types never convert implicitly; cast it, as in {}(v)",
                                     to_string(expected));
  }
  return error;
}

void Scope::bind(std::string_view name, Entry entry) {
  if (!name.empty()) entries_.insert_or_assign(name, std::move(entry));
}

const Scope::Entry* Scope::find_here(std::string_view name) const {
  const auto found = entries_.find(name);
  return found == entries_.end() ? nullptr : &found->second;
}

const Scope::Entry* Scope::find(std::string_view name) const {
  for (const Scope* scope = this; scope != nullptr; scope = scope->parent_) {
    if (const Entry* entry = scope->find_here(name)) return entry;
  }
  return nullptr;
}

std::vector<std::string_view> Scope::visible_names() const {
  std::vector<std::string_view> names;
  for (const Scope* scope = this; scope != nullptr; scope = scope->parent_) {
    for (const auto& entry : scope->entries_) names.push_back(entry.first);
  }
  return names;
}

}  // namespace vyre::frontend
