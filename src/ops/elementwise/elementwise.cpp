// The scalar instructions as ops on broadcast tensors.

#include "ops/dialects.h"

namespace vyre::ops {
namespace {

// The operands of the op that an instruction gives rise to, if it does.
std::vector<std::string> operand_names(const OpInfo& row) {
  if (!is_pure(row.op)) return {};
  if (row.op == Op::Atan2) return {"y", "x"};
  if (row.form == Form::Unary) return {"x"};
  if (row.form == Form::Binary || row.form == Form::Compare) return {"a", "b"};
  if (row.form == Form::Ternary) return {"a", "b", "c"};
  if (row.form == Form::Select) return {"condition", "a", "b"};
  return {};
}

std::string_view summary_of(Op op) {
  constexpr std::pair<Op, std::string_view> kSummaries[] = {
      {Op::Add, "a + b"},
      {Op::Sub, "a - b"},
      {Op::Mul, "a * b"},
      {Op::Div, "a / b; integers round toward zero"},
      {Op::Rem, "a % b, with the sign of a"},
      {Op::MulHigh, "the upper half of the full integer product"},
      {Op::Min, "the lesser of a and b; NaN propagates"},
      {Op::Max, "the greater of a and b; NaN propagates"},
      {Op::Neg, "-x"},
      {Op::Abs, "the magnitude of x"},
      {Op::And, "a & b"},
      {Op::Or, "a | b"},
      {Op::Xor, "a ^ b"},
      {Op::Not, "x with every bit inverted"},
      {Op::Shl, "a << b"},
      {Op::Shr, "a >> b; arithmetic for signed types"},
      {Op::Rotl, "a rotated left by b bits"},
      {Op::Rotr, "a rotated right by b bits"},
      {Op::Popcount, "the number of set bits"},
      {Op::Clz, "the number of leading zero bits"},
      {Op::Ctz, "the number of trailing zero bits"},
      {Op::ReverseBits, "the bits of x in reverse order"},
      {Op::Eq, "a == b"},
      {Op::Ne, "a != b"},
      {Op::Lt, "a < b"},
      {Op::Le, "a <= b"},
      {Op::Select, "a where the condition holds, and b elsewhere"},
      {Op::Fma, "a * b + c, rounded once"},
      {Op::Sqrt, "the square root"},
      {Op::Floor, "x rounded down to a whole number"},
      {Op::Ceil, "x rounded up to a whole number"},
      {Op::Trunc, "x rounded toward zero to a whole number"},
      {Op::Round, "the nearest whole number; ties go to even"},
      {Op::CopySign, "the magnitude of a with the sign of b"},
      {Op::Exp, "e to the power x"},
      {Op::Exp2, "2 to the power x"},
      {Op::Expm1, "exp(x) - 1, accurate near 0"},
      {Op::Log, "the natural logarithm"},
      {Op::Log2, "the logarithm to base 2"},
      {Op::Log1p, "log(1 + x), accurate near 0"},
      {Op::Pow, "a to the power b"},
      {Op::Sin, "the sine of x radians"},
      {Op::Cos, "the cosine of x radians"},
      {Op::Tan, "the tangent of x radians"},
      {Op::Asin, "the inverse sine"},
      {Op::Acos, "the inverse cosine"},
      {Op::Atan, "the inverse tangent"},
      {Op::Atan2, "the angle of the point (x, y)"},
      {Op::Sinh, "the hyperbolic sine"},
      {Op::Cosh, "the hyperbolic cosine"},
      {Op::Tanh, "the hyperbolic tangent"},
      {Op::Erf, "the error function"},
      {Op::Rsqrt, "1 / sqrt(x)"}};
  for (const auto& [row, summary] : kSummaries) {
    if (row == op) return summary;
  }
  return "the instruction of this name, on every element";
}

Scalar element_type_of(Op op, Operands operands, Type declared = {}) {
  std::vector<Type> elements;
  for (const TensorType& operand : operands) elements.emplace_back(operand.element);
  return result_type(op, elements, declared).scalar;
}

OpDef instruction_op(Op op, std::vector<std::string> operands) {
  return elementwise(
      std::string(info(op).spelling), std::string(summary_of(op)), std::move(operands),
      [op](Operands types) { return element_type_of(op, types); },
      [op](Builder& b, Vals elements) { return b.emit(op, elements); });
}

// A comparison that is an instruction with its operands exchanged.
OpDef mirrored_op(std::string_view name, std::string summary, Op mirror) {
  const auto element_type = [name](Operands types) {
    require_number(name, types[0]);
    if (types[0].element == types[1].element) return Scalar::Bool;
    throw bad_input("'{}' needs operands of one type, but has {} and {}", name,
                    name_of(types[0].element), name_of(types[1].element))
        .with_remedy(fmt::format("types never convert implicitly; cast one, as in {}(v)",
                                 name_of(types[0].element)));
  };
  return elementwise(std::string(name), std::move(summary), {"a", "b"}, element_type,
                     [mirror](Builder& b, Vals v) { return b.emit(mirror, {v[1], v[0]}); });
}

OpDef conversion_op(Op op, std::string summary, Val (*convert)(Scalar, Val)) {
  return {.name = std::string(info(op).spelling),
          .summary = std::move(summary),
          .operands = {"x"},
          .attributes = {{"to", Scalar::F32, true}},
          .infer =
              [op](Operands types, Attributes attributes) {
                const Scalar to = attribute<Scalar>(attributes, "to");
                return TensorType{element_type_of(op, types, to), types[0].shape};
              },
          .expand =
              [convert](GraphBuilder& graph, const Call& call) {
                const Scalar to = attribute<Scalar>(call.attributes, "to");
                const auto body = [&](Builder&, Vals v) { return convert(to, v[0]); };
                graph.map(call.operands, body, call.result);
              }};
}

}  // namespace

OpDef elementwise(std::string name, std::string summary, std::vector<std::string> operands,
                  std::function<Scalar(Operands)> element_type, GraphBuilder::ScalarBody body) {
  return {.name = std::move(name),
          .summary = std::move(summary),
          .operands = std::move(operands),
          .infer =
              [element_type = std::move(element_type)](Operands types, Attributes) {
                const Scalar element = element_type(types);
                return TensorType{element, broadcast(types)};
              },
          .expand = [body = std::move(body)](
                        GraphBuilder& graph,
                        const Call& call) { graph.map(call.operands, body, call.result); }};
}

void add_elementwise_ops(OpRegistry& ops) {
  for (const OpInfo& row : kOps) {
    std::vector<std::string> operands = operand_names(row);
    if (!operands.empty()) ops.add(instruction_op(row.op, std::move(operands)));
  }
  ops.add(mirrored_op("gt", "a > b", Op::Lt));
  ops.add(mirrored_op("ge", "a >= b", Op::Le));
  ops.add(elementwise(
      "copy", "x itself", {"x"}, [](Operands types) { return types[0].element; },
      [](Builder&, Vals v) { return v[0]; }));
  ops.add(conversion_op(Op::Cast, "x converted to another type", cast));
  ops.add(conversion_op(Op::Bitcast, "the bits of x as another type of the same size", bitcast));
}

}  // namespace vyre::ops
