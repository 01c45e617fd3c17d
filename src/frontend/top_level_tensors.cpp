// Tensor expressions. Each operation writes a new temporary, which an assignment then redirects.
#include <algorithm>

#include "frontend/sizes.h"
#include "frontend/top_level.h"
#include "support/overloaded.h"

namespace vyre::frontend {
namespace {

using Syntax = Expr::Kind;

std::optional<Scalar> element_type_of(const Term& term) {
  if (const Storage* storage = tensor_in(term)) return storage->type.element;
  const std::optional<Type> type = type_of(term.value);
  return type ? std::optional(type->scalar) : std::nullopt;
}

void require_bool(const Term& term) {
  if (element_type_of(term) != Scalar::Bool) throw mismatch(term, Scalar::Bool);
}

bool is_pure_instruction(std::string_view name) {
  const std::optional<Op> op = op_named(name);
  return op && is_pure(*op);
}

bool has_arity(std::span<const Definition* const> overloads, std::size_t count) {
  return std::any_of(overloads.begin(), overloads.end(), [&](const Definition* overload) {
    return overload->parameters.size() == count;
  });
}

}  // namespace

const Storage* tensor_in(const Term& term) {
  const auto* storage = term.as<StoragePtr>();
  return storage == nullptr ? nullptr : storage->get();
}

Body::Binder binder_for(GroupBuilder& group) {
  return [&group](BufferId id) { return group.array_of(id).id(); };
}

GraphBuilder TopLevel::graph(const Location& where) {
  GraphBuilder builder(program_, *steps_, names_, ops_);
  builder.origin = context_.origin_of(where);
  return builder;
}

// The temporary that the last step has just written.
Term TopLevel::result(BufferId buffer, const Location& where) {
  fresh_ = {buffer, steps_, steps_->size()};
  const Buffer& made = program_.buffers[buffer];
  return {
      std::make_shared<const Storage>(Storage{made.name, made.type, 1, buffer, {}, "let", where}),
      where};
}

bool TopLevel::is_fresh(const Term& term, std::size_t first_new) const {
  const Storage* storage = tensor_in(term);
  const std::size_t id = index_of(fresh_.buffer);
  return storage != nullptr && storage->buffer == fresh_.buffer && fresh_.steps == steps_ &&
         fresh_.step_count == steps_->size() && id >= first_new &&
         id + 1 == program_.buffers.size();
}

// A group names its memories after their buffers, and binds its result last.
void TopLevel::rename_last_result() {
  auto* group = std::get_if<Group>(&steps_->back().action);
  if (group == nullptr) return;
  group->body.memories[static_cast<MemoryId>(group->buffers.size() - 1)].name =
      program_.buffers[group->buffers.back()].name;
}

// Null if the last step is a Call.
std::vector<BufferId>* TopLevel::last_bindings() {
  if (auto* group = std::get_if<Group>(&steps_->back().action)) return &group->buffers;
  auto* launch = std::get_if<Launch>(&steps_->back().action);
  return launch == nullptr ? nullptr : &launch->buffers;
}

// Whether the expression uses no tensor, and so needs no step.
bool TopLevel::is_constant(const Expr& expr) const {
  switch (expr.kind) {
    case Syntax::Name: return !std::holds_alternative<StoragePtr>(context_.lookup(expr, *scope_));
    case Syntax::Member:
      if (expr.text == "length" || expr.text == "shape") return true;
      break;
    case Syntax::Call:
      if (!declarations_.find(expr.text).empty()) return false;
      if (expr.text != "dim" && !is_pure_instruction(expr.text)) return false;
      break;
    case Syntax::Keyword:
    case Syntax::Range:
    case Syntax::Tuple: return false;
    default: break;
  }
  return std::all_of(expr.operands.begin(), expr.operands.end(),
                     [&](const Expr* operand) { return is_constant(*operand); });
}

// `hint` is the type for numbers that no operand of the outermost operation decides.
Term TopLevel::evaluate(const Expr& expr, std::optional<Scalar> hint) {
  if (is_constant(expr)) return {constant_value(context_, expr, *scope_), expr.location};
  return operation(expr, hint);
}

// A choice between numbers takes its type from the operands beside it, so it is evaluated last.
std::vector<Term> TopLevel::evaluate_all(const Exprs& operands, std::optional<Scalar> hint) {
  std::vector<Term> terms(operands.size());
  for (const bool choices : {false, true}) {
    for (std::size_t k = 0; k < operands.size(); ++k) {
      const Expr& operand = *operands[k];
      const bool is_choice = operand.kind == Syntax::Conditional ||
                             (operand.kind == Syntax::Call && operand.text == "select");
      if (is_choice != choices) continue;
      terms[k] = evaluate(operand, is_choice ? hint : std::nullopt);
      const std::optional<Scalar> type = element_type_of(terms[k]);
      if (type && type != Scalar::Bool) hint = type;
    }
  }
  return terms;
}

Term TopLevel::operation(const Expr& expr, std::optional<Scalar> hint) {
  const Location& where = expr.location;
  const auto nested = context_.descend(where);
  const auto operands = [&] { return evaluate_all(expr.operands, hint); };
  switch (expr.kind) {
    case Syntax::Name: return {context_.lookup(expr, *scope_), where};
    case Syntax::Unary: {
      std::vector<Term> terms = operands();
      if (expr.text == "!") require_bool(terms[0]);
      return call_op(expr.text == "-" ? "neg" : "not", std::move(terms), {}, where);
    }
    case Syntax::Binary: {
      const BinaryOperator& row = *binary_operator(expr.text);
      const bool compares = info(row.op).form == Form::Compare;
      std::vector<Term> terms = evaluate_all(expr.operands, compares ? std::nullopt : hint);
      if (row.logical) std::for_each(terms.begin(), terms.end(), require_bool);
      return call_op(row.tensor_op, std::move(terms), {}, where);
    }
    case Syntax::Conditional: return call_op("select", operands(), {}, where, hint);
    case Syntax::Convert: {
      if (expr.type.is_vector()) throw error_at(where, "a tensor statement has no vectors");
      require_count(expr.text, 1, expr.operands.size(), where);
      std::vector<Term> terms = {evaluate(expr[0])};
      if (element_type_of(terms[0]) == expr.type.scalar) return terms[0];
      return call_op("cast", std::move(terms), {{"to", expr.type.scalar}}, where);
    }
    case Syntax::Call: return call(expr, hint);
    case Syntax::Index: return read(slice_of(expr), where);
    case Syntax::Tuple: {
      Tuple tuple;
      for (const Expr* item : expr.operands) tuple.items.push_back(snapshot(evaluate(*item)));
      return {std::move(tuple), where};
    }
    case Syntax::Member:
      throw error_at(where, "a tensor has .length, .shape[axis] and .flat[i], not .{}", expr.text);
    case Syntax::Keyword:
      throw error_at(where, "this call takes no argument called '{}'", expr.text);
    default: throw error_at(where, "expected a tensor or a scalar here");
  }
}

Term TopLevel::call(const Expr& expr, std::optional<Scalar> hint) {
  const std::string& name = expr.text;
  const auto defined = declarations_.find(name);
  const OpDef* op = ops_.find(name);
  if (!defined.empty()) {
    const Definition& first = *defined.front();
    if (first.kind == Definition::Kind::Op) return expand_op(first, expr);
    if (first.kind == Definition::Kind::Fn) {
      if (op == nullptr || has_arity(defined, expr.operands.size())) return map(expr);
    } else if (op == nullptr) {
      throw error_at(expr.location, "'{}' is a kernel, so it cannot be called", name)
          .with_remedy(fmt::format("write launch {}", name));
    }
  }
  const bool takes_type =
      std::any_of(expr.operands.begin(), expr.operands.end(),
                  [](const Expr* operand) { return operand->kind == Syntax::Type; });
  if ((takes_type && is_pure_instruction(name)) || (op == nullptr && name == "clamp"))
    return map(expr);
  if (op == nullptr) {
    std::vector<std::string_view> known = built_in_functions();
    if (std::find(known.begin(), known.end(), name) != known.end()) {
      throw error_at(expr.location, "'{}' cannot be used in a tensor statement", name);
    }
    known.clear();
    for (const auto& entry : ops_.all()) known.push_back(entry.first);
    for (const auto& entry : declarations_.definitions) known.push_back(entry.first);
    throw error_at(expr.location, "unknown op '{}'", name)
        .with_remedy(suggest(name, known, "vyre-build --list-ops shows the ops"));
  }

  Exprs operands;
  std::vector<Attribute> attributes;
  for (const Expr* argument : expr.operands) {
    if (argument->kind == Syntax::Keyword) {
      attributes.push_back(attribute_from(*op, *argument));
    } else if (operands.size() == op->operands.size() && !op->attributes.empty()) {
      throw error_at(argument->location, "'{}' takes {}", name, counted(operands.size(), "operand"))
          .with_remedy(fmt::format("name an attribute, as in {}=...", op->attributes[0].name));
    } else {
      operands.push_back(argument);
    }
  }
  return call_op(name, evaluate_all(operands, hint), std::move(attributes), expr.location, hint);
}

Attribute TopLevel::attribute_from(const OpDef& op, const Expr& keyword) {
  const auto is_it = [&](const AttributeSpec& spec) { return spec.name == keyword.text; };
  const auto spec = std::find_if(op.attributes.begin(), op.attributes.end(), is_it);
  if (spec == op.attributes.end()) {
    std::vector<std::string_view> known;
    std::string all;
    for (const AttributeSpec& other : op.attributes) {
      known.push_back(other.name);
      all += (all.empty() ? "it has " : ", ") + other.name;
    }
    throw error_at(keyword.location, "'{}' has no attribute '{}'", op.name, keyword.text)
        .with_remedy(suggest(keyword.text, known, all));
  }
  const Expr& given = keyword[0];
  const auto must_be = [&](std::string_view what) {
    return error_at(given.location, "'{}' of '{}' must be {}", spec->name, op.name, what);
  };
  const auto literal = [&](Scalar type, std::string_view what) {
    const std::optional<Literal> value =
        is_constant(given) ? folded(constant_value(context_, given, *scope_, type)) : std::nullopt;
    if (!value) throw must_be(what);
    return *value;
  };
  const auto from = Overloaded{
      [&](bool) -> AttributeValue { return literal(Scalar::Bool, "true or false").bits != 0; },
      [&](std::int64_t) -> AttributeValue {
        if (!try_size(context_, given, *scope_)) throw must_be("an integer");
        return constant_from(context_, given, *scope_, "an attribute");
      },
      [&](double) -> AttributeValue { return literal(Scalar::F64, "a number").as_double(); },
      [&](Scalar) -> AttributeValue {
        if (given.kind != Syntax::Type || given.type.is_vector()) throw must_be("a scalar type");
        return given.type.scalar;
      },
      [&](const Shape&) -> AttributeValue {
        if (given.kind != Syntax::List) throw must_be("a list in square brackets");
        Shape shape;
        for (const Expr* item : given.operands)
          shape.push_back(size_from(context_, *item, *scope_));
        return shape;
      }};
  return {spec->name, std::visit(from, spec->fallback)};
}

Operand TopLevel::operand_of(const Term& term, Scalar type_of_number) {
  if (const Storage* storage = tensor_in(term)) return *storage->buffer;
  const Scalar type = element_type_of(term).value_or(type_of_number);
  Term constant = {typed_constant(context_, term, type), term.location};
  if (const auto* literal = constant.as<Literal>()) return *literal;
  if (const auto* dim = constant.as<Dim>()) return *dim;
  const BufferId buffer = graph(term.location).temp({type});
  store(whole(*result(buffer, term.location).as<StoragePtr>()), std::move(constant), term.location);
  return buffer;
}

Term TopLevel::call_op(std::string_view name, std::vector<Term> terms,
                       std::vector<Attribute> attributes, const Location& where,
                       std::optional<Scalar> hint) {
  const std::optional<Op> instruction = op_named(name);
  const bool shifts = instruction && is_shift(*instruction) && terms.size() == 2;
  std::optional<Scalar> decided;
  for (const Term& term : terms) {
    const std::optional<Scalar> type = element_type_of(term);
    if (!decided && type != Scalar::Bool) decided = type;
  }
  const Scalar number_type = decided.value_or(hint.value_or(fallback_of(terms)));
  if (const std::optional<Scalar> count = shifts ? element_type_of(terms[1]) : std::nullopt;
      count && count != number_type && is_integer(*count) && is_integer(number_type)) {
    terms[1] = call_op("cast", {terms[1]}, {{"to", number_type}}, terms[1].location);
  }
  std::vector<Operand> operands;
  operands.reserve(terms.size());
  for (const Term& term : terms) operands.push_back(operand_of(term, number_type));
  count_step(where);
  const auto add_call = [&] {
    return graph(where).call(name, std::move(operands), std::move(attributes));
  };
  return result(located(where, add_call), where);
}

}  // namespace vyre::frontend
