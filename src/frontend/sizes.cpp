#include "frontend/sizes.h"

#include <utility>

namespace vyre::frontend {
namespace {

using Kind = Expr::Kind;

std::optional<Dim> integer_from(std::string_view digits) {
  const std::optional<Literal> literal = parse_literal(Scalar::I64, digits);
  if (!literal) return std::nullopt;
  return literal->as_signed();
}

// What only constants can do. Their division rounds toward zero, as at run time.
std::optional<Dim> combine_constants(Op op, std::int64_t a, std::int64_t b) {
  switch (op) {
    case Op::And: return a & b;
    case Op::Or: return a | b;
    case Op::Xor: return a ^ b;
    case Op::Div: return b == 0 || b == -1 ? Dim(a) / b : Dim(a / b);
    case Op::Rem: return b == 0 || b == -1 ? Dim(a) % b : Dim(a % b);
    default: return std::nullopt;
  }
}

class SizeEvaluator {
 public:
  SizeEvaluator(Context& context, const Scope& scope) : context_(context), scope_(scope) {}

  bool allow_inputs = false;  // A u32 input becomes a dimension.
  bool allow_run_time = false;
  bool is_u32 = false;             // A dimension or a u32 constant took part.
  bool left_u32 = false;           // Some part was outside what u32 arithmetic computes exactly.
  const Expr* obstacle = nullptr;  // The first part that is no size.

  std::optional<Dim> of(const Expr& expr) {
    const auto nested = context_.descend(expr.location);
    std::optional<Dim> size = located(expr.location, [&] { return evaluate(expr); });
    if (!size && obstacle == nullptr) obstacle = &expr;
    left_u32 |= size && !std::in_range<std::uint32_t>(size->constant().value_or(0));
    return size;
  }

 private:
  std::optional<Dim> evaluate(const Expr& expr) {
    const std::size_t count = expr.operands.size();
    switch (expr.kind) {
      case Kind::Integer: return integer_from(expr.text);
      case Kind::Name: return named(context_.lookup(expr, scope_));
      case Kind::Unary: {
        const std::optional<Dim> operand = expr.text == "-" ? of(expr[0]) : std::nullopt;
        return operand ? std::optional(*operand * -1) : std::nullopt;
      }
      case Kind::Binary: {
        const BinaryOperator& row = *binary_operator(expr.text);
        return row.logical ? std::nullopt : combine(row.op, expr);
      }
      case Kind::Convert:
        is_u32 = true;
        return expr.type == Scalar::U32 && count == 1 ? of(expr[0]) : std::nullopt;
      case Kind::Call:
        if (expr.text == "dim" && count == 1) {
          is_u32 = true;
          return of(expr[0]);
        }
        if (count != 2 || (expr.text != "min" && expr.text != "max")) return std::nullopt;
        return combine(*op_named(expr.text), expr);
      case Kind::Member: return expr.text == "length" ? extent(expr[0], nullptr) : std::nullopt;
      case Kind::Index:
        if (count != 2 || expr[0].kind != Kind::Member || expr[0].text != "shape") break;
        return extent(expr[0][0], &expr[1]);
      default: break;
    }
    return std::nullopt;
  }

  std::optional<Dim> named(const Value& value) {
    if (const auto* untyped = std::get_if<UntypedPtr>(&value)) {
      const bool is_integer = (*untyped)->op == Op::Const && !is_float((*untyped)->fallback);
      return is_integer ? integer_from((*untyped)->digits) : std::nullopt;
    }
    is_u32 = true;
    if (const auto* dim = std::get_if<Dim>(&value)) return *dim;
    const auto* literal = std::get_if<Literal>(&value);
    if (literal != nullptr && literal->type == Scalar::U32) return literal->bits;
    const auto* storage = std::get_if<StoragePtr>(&value);
    if (storage == nullptr || (*storage)->type != TensorType{Scalar::U32} || (*storage)->memory) {
      return std::nullopt;
    }
    const BufferId id = *(*storage)->buffer;
    if (allow_run_time) return Dim::symbol(fmt::format("${}", index_of(id)));
    const bool is_input =
        allow_inputs && context_.size_of_input && context_.program.buffers[id].role == Role::In;
    return is_input ? std::optional(context_.size_of_input(id)) : std::nullopt;
  }

  std::optional<Dim> extent(const Expr& name, const Expr* axis) {
    if (name.kind != Kind::Name) return std::nullopt;
    const auto* storage = std::get_if<StoragePtr>(&context_.lookup(name, scope_));
    if (storage == nullptr) return std::nullopt;
    const Shape& shape = (*storage)->type.shape;
    const std::int64_t rank = std::ssize(shape);
    const std::int64_t k = axis == nullptr ? 0 : constant_from(context_, *axis, scope_, "an axis");
    if (k < -rank || k >= rank) {
      throw bad_input("'{}' is {}, which has no axis {}", name.text, to_string((*storage)->type),
                      k);
    }
    is_u32 = true;
    return shape[k < 0 ? k + rank : k];
  }

  std::optional<Dim> combine(Op op, const Expr& expr) {
    const std::optional<Dim> a = of(expr[0]);
    const std::optional<Dim> b = a ? of(expr[1]) : std::nullopt;
    if (!b) return std::nullopt;
    if (a->constant() && b->constant()) {
      if (auto result = combine_constants(op, *a->constant(), *b->constant())) return result;
    }
    switch (op) {
      case Op::Add: return *a + *b;
      case Op::Sub: return *a - *b;
      case Op::Mul: return *a * *b;
      case Op::Div: return *a / *b;
      case Op::Rem: return *a % *b;
      case Op::Min: return min(*a, *b);
      case Op::Max: return max(*a, *b);
      case Op::Shl:
      case Op::Shr: {
        const std::int64_t count = b->constant().value_or(-1);
        if (count < 0 || count > 62) return std::nullopt;
        left_u32 |= count >= 32;
        const Dim power = std::int64_t{1} << count;
        return op == Op::Shl ? *a * power : *a / power;
      }
      default: return std::nullopt;
    }
  }

  Context& context_;
  const Scope& scope_;
};

void flatten_into(Exprs& elements, const Expr& list, std::span<const Dim> shape) {
  if (shape.empty()) {
    elements.push_back(&list);
    return;
  }
  if (list.kind != Kind::List || shape.front() != list.operands.size()) {
    throw error_at(list.location, "expected a list of {} items", to_string(shape.front()));
  }
  for (const Expr* item : list.operands) flatten_into(elements, *item, shape.subspan(1));
}

}  // namespace

Dim size_from(Context& context, const Expr& expr, const Scope& scope) {
  SizeEvaluator evaluator(context, scope);
  evaluator.allow_inputs = true;
  if (std::optional<Dim> size = evaluator.of(expr)) return std::move(*size);
  context.give_up_if_checking();
  const Expr& obstacle = *evaluator.obstacle;
  if (obstacle.kind == Kind::Unknown) {
    throw error_at(obstacle.location, "'_' can only be the first extent of an 'out' or a 'temp'");
  }
  const std::string subject = obstacle.kind == Kind::Name ? "'" + obstacle.text + "'" : "this";
  throw error_at(obstacle.location, "{} is not a size that is known before the run", subject)
      .with_remedy(
          "a size is made of integers, u32 constants and inputs, and dimensions, with + - * / %, "
          "min and max");
}

std::int64_t constant_from(Context& context, const Expr& expr, const Scope& scope,
                           std::string_view what) {
  const Dim size = size_from(context, expr, scope);
  if (size.constant()) return *size.constant();
  context.give_up_if_checking();
  std::set<std::string> symbols;
  size.collect_symbols(symbols);
  const Dimension* dimension = context.program.find_dimension(*symbols.begin());
  if (dimension != nullptr && dimension->length) {
    throw error_at(expr.location, "{} must be a constant, but this is known only in a run", what)
        .with_remedy("write a number or a 'const'");
  }
  throw error_at(expr.location, "{} must be a constant, but this depends on '{}'", what,
                 *symbols.begin())
      .with_remedy(fmt::format("write a number, or fix it with -D {}=N", *symbols.begin()));
}

std::optional<Dim> try_size(Context& context, const Expr& expr, const Scope& scope) {
  return SizeEvaluator(context, scope).of(expr);
}

std::optional<Dim> try_run_time_size(Context& context, const Expr& expr, const Scope& scope) {
  SizeEvaluator evaluator(context, scope);
  evaluator.allow_run_time = true;
  return evaluator.of(expr);
}

std::optional<Value> try_size_value(Context& context, const Expr& expr, const Scope& scope,
                                    bool as_u32) {
  if (expr.kind == Kind::Integer) return std::nullopt;  // It is a value already, and may be -0.
  SizeEvaluator evaluator(context, scope);
  std::optional<Dim> size;
  try {
    size = evaluator.of(expr);
  } catch (const Error&) {
    return std::nullopt;  // Overflow and division by zero have a meaning for values.
  }
  if (!size) return std::nullopt;
  if (!as_u32 && !evaluator.is_u32) return number(to_string(*size), false);
  if (evaluator.left_u32) return std::nullopt;
  return value_of(*size);
}

Value value_of(const Dim& dim) {
  if (!std::in_range<std::uint32_t>(dim.constant().value_or(-1))) return dim;
  return Literal::from_integer(Scalar::U32, *dim.constant());
}

TensorType tensor_type_from(Context& context, const TypeSyntax& syntax, const Scope& scope) {
  TensorType type = {syntax.element.scalar};
  for (const Expr* extent : syntax.shape) type.shape.push_back(size_from(context, *extent, scope));
  if (syntax.element.is_vector()) type.shape.emplace_back(syntax.element.width);
  if (type.shape.size() > kMaxRank) {
    throw error_at(syntax.location, "a shape has at most {} axes", kMaxRank);
  }
  return type;
}

Exprs flatten(const Expr& list, const Shape& shape) {
  const bool is_flat =
      list.kind == Kind::List && (list.operands.empty() || list[0].kind != Kind::List);
  const Shape one_axis = {located(list.location, [&] { return element_count(shape); })};
  Exprs elements;
  flatten_into(elements, list, is_flat ? one_axis : shape);
  return elements;
}

bool has_form(const Storage& storage, const TypeSyntax& syntax) {
  return storage.type.element == syntax.element.scalar &&
         storage.type.shape.size() == syntax.shape.size() + (syntax.element.is_vector() ? 1 : 0);
}

void bind_extents(Context& context, const Definition& definition, Terms arguments, Scope& scope) {
  const auto for_each_array = [&](const auto& visit) {
    for (std::size_t k = 0; k < arguments.size(); ++k) {
      const Declarator& parameter = definition.parameters[k];
      const auto* storage = arguments[k].as<StoragePtr>();
      if (storage != nullptr && parameter.type) visit(parameter, **storage, arguments[k].location);
    }
  };
  for_each_array([&](const Declarator& parameter, const Storage& storage, const Location&) {
    for (std::size_t axis = 0; axis < parameter.type->shape.size(); ++axis) {
      const Expr& extent = *parameter.type->shape[axis];
      if (extent.kind != Kind::Name || scope.find_here(extent.text) != nullptr) continue;
      // A constant is a requirement. Any other name is new, even if a dimension has it.
      const Scope::Entry* outer = scope.find(extent.text);
      if (outer != nullptr && outer->meaning == Scope::Meaning::Constant) continue;
      scope.bind(extent.text, {storage.type.shape[axis], extent.location});
    }
  });
  for_each_array([&](const Declarator& parameter, const Storage& storage, const Location& use) {
    TensorType expected = storage.type;
    for (std::size_t axis = 0; axis < parameter.type->shape.size(); ++axis) {
      const Expr& extent = *parameter.type->shape[axis];
      if (extent.kind != Kind::Unknown) expected.shape[axis] = size_from(context, extent, scope);
    }
    if (parameter.type->element.is_vector()) expected.shape.back() = parameter.type->element.width;
    if (expected == storage.type) return;
    context.give_up_if_checking();
    throw error_at(use, "'{}' needs {} for '{}', not {}", definition.name, to_string(expected),
                   parameter.name, to_string(storage.type))
        .with_note("the parameter is declared here", parameter.location.position());
  });
}

}  // namespace vyre::frontend
