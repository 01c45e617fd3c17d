#include "testing/random/expressions.h"

#include <fmt/format.h>

namespace vyre::testing {
namespace {

Scalar same_size_as(Random& random, Scalar type) {
  while (true) {
    const Scalar other = random.pick(kScalars);
    if (bits_of(other) == bits_of(type)) return other;
  }
}

}  // namespace

Signature random_signature(Random& random, Scalar type, const std::vector<Scalar>& types,
                           int& library_budget) {
  // The optimiser has most to say about a few instructions, and casts join the types.
  const auto common = {Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Lt, Op::Cast, Op::Cast, Op::Select};
  while (true) {
    const OpInfo row = random.one_in(3) ? info(random.pick(common)) : random.pick(kOps);
    if (!is_pure(row.op) || !admits(row.domain, type) || row.op == Op::RawBitcast) continue;
    if (row.effect == Effect::Library && library_budget-- <= 0) continue;
    switch (row.form) {
      case Form::Unary: return {row.op, {type}, type};
      case Form::Binary: return {row.op, {type, type}, type};
      case Form::Ternary: return {row.op, {type, type, type}, type};
      case Form::Compare: return {row.op, {type, type}, Scalar::Bool};
      case Form::Select: return {row.op, {Scalar::Bool, type, type}, type};
      case Form::Cast: return {row.op, {type}, random.pick(types)};
      case Form::Bitcast: return {row.op, {type}, same_size_as(random, type)};
      default: break;
    }
  }
}

std::string spell_call(const Signature& signature, const std::vector<std::string>& operands) {
  const std::string_view result = name_of(signature.result);
  if (signature.op == Op::Cast) return fmt::format("{}({})", result, operands[0]);
  if (signature.op == Op::Bitcast) return fmt::format("bitcast({}, {})", result, operands[0]);
  return fmt::format("{}({})", info(signature.op).spelling, fmt::join(operands, ", "));
}

std::string random_literal(Random& random, Scalar type) {
  // Half are the values that algebraic rules are written for.
  const Literal value = random.one_in(2)
                            ? random.pick(edge_values(type))
                            : Literal::from_integer(type, random.pick({0, 0, 1, 1, -1, 2, 4, 16}));
  std::string digits = to_string(value);
  if (is_float(type) && digits.find_first_of(".en") == std::string::npos) digits += ".0";
  return fmt::format("{}({})", name_of(type), digits);
}

std::string random_seed(Random& random) { return std::to_string(random.below(100000)); }

}  // namespace vyre::testing
