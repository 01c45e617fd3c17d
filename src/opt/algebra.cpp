#include "opt/algebra.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ir/evaluate.h"

namespace vyre {
namespace {

bool same(Val a, Val b) { return a.id() == b.id(); }

bool is_commutative(Op op) {
  constexpr std::array kCommutative = {Op::Add, Op::Mul, Op::MulHigh, Op::Min, Op::Max,
                                       Op::And, Op::Or,  Op::Xor,     Op::Eq,  Op::Ne};
  return std::find(kCommutative.begin(), kCommutative.end(), op) != kCommutative.end();
}

// The vector that these elements were all taken from, in order.
std::optional<Val> repacked(Vals elements) {
  for (std::size_t k = 0; k < elements.size(); ++k) {
    if (elements[k].op() != Op::Extract || elements[k].inst().immediate != k ||
        !same(elements[k].operand(0), elements[0].operand(0))) {
      return std::nullopt;
    }
  }
  const Val vector = elements[0].operand(0);
  return vector.type().width == elements.size() ? std::optional(vector) : std::nullopt;
}

// The source of a conversion that the next one undoes.
std::optional<Val> round_trip(Op op, Scalar type, Val a) {
  if (a.scalar() == type) return a;
  if (a.op() != op || a.operand(0).scalar() != type) return std::nullopt;
  const bool is_lossless =
      op == Op::Cast ? is_float(type) == is_float(a.scalar()) && bits_of(type) < bits_of(a.scalar())
                     : op == Op::RawBitcast || !is_float(a.scalar());
  return is_lossless ? std::optional(a.operand(0)) : std::nullopt;
}

}  // namespace

Val Algebra::make(Op op, Type type, std::uint64_t immediate, Vals operands) {
  const auto is_constant = [](const Val& value) { return value.op() == Op::Const; };
  if (is_commutative(op) && is_constant(operands[0]) && !is_constant(operands[1])) {
    return make(op, type, immediate, std::array{operands[1], operands[0]});
  }
  const bool is_scalar = op != Op::Pack && op != Op::Extract;
  if (is_scalar && std::all_of(operands.begin(), operands.end(), is_constant)) {
    if (const auto folded = fold(op, type.scalar, operands)) return *folded;
  }
  if (const auto reduced = reduce(op, type, immediate, operands)) return *reduced;

  std::optional<ValueId> earlier = known_.find(op, type, immediate, operands);
  if (!earlier && is_commutative(op)) {
    earlier = known_.find(op, type, immediate, std::array{operands[1], operands[0]});
  }
  if (earlier) return resolve(Val(b_, *earlier));

  std::optional<Range> range;
  if (is_scalar && !is_float(type.scalar)) {
    std::array<Range, 3> ranges;
    for (std::size_t k = 0; k < operands.size(); ++k) ranges[k] = known_.range(operands[k]);
    range = range_of(op, type.scalar, operands.back().scalar(),
                     std::span(ranges).first(operands.size()));
    if (range->is_single()) return b_.constant({type.scalar, range->low});
  }
  const Val value = b_.emit(op, operands, type, immediate);
  known_.remember(value);
  if (range) known_.set_range(value, *range);
  return value;
}

Val Algebra::make(Op op, Val a, Val b) { return make(op, a.type(), 0, std::array{a, b}); }

Val Algebra::resolve(Val value) {
  const Inst& inst = value.inst();
  if (inst.op == Op::Const || !inst.type.is_scalar() || is_float(inst.type.scalar)) return value;
  const Range range = known_.range(value);
  return range.is_single() ? b_.constant({value.scalar(), range.low}) : value;
}

bool Algebra::is_less(Val a, Val b) const {
  const std::array ranges = {known_.range(a), known_.range(b)};
  return range_of(Op::Lt, Scalar::Bool, a.scalar(), ranges).low == 1 ||
         known_order(Op::Lt, a, b).value_or(false);
}

// What the conditions around this place say about a comparison of integers.
std::optional<bool> Algebra::known_order(Op op, Val a, Val b) const {
  const auto truth_of = [&](Op compare, Val left, Val right) -> std::optional<bool> {
    const auto found = known_.find(compare, Scalar::Bool, 0, std::array{left, right});
    if (!found) return std::nullopt;
    const Range range = known_.range(Val(b_, *found));
    return range.is_single() ? std::optional(range.low == 1) : std::nullopt;
  };
  if (const auto direct = truth_of(op, a, b)) return direct;
  if (const auto opposite = truth_of(op == Op::Lt ? Op::Le : Op::Lt, b, a)) return !*opposite;
  if (op == Op::Lt && a.op() == Op::For && same(a.operand(1), b)) return true;
  return std::nullopt;
}

std::optional<Val> Algebra::fold(Op op, Scalar type, Vals x) {
  if (info(op).effect != Effect::None) return std::nullopt;
  std::array<Literal, 3> literals;
  for (std::size_t k = 0; k < x.size(); ++k) literals[k] = *x[k].literal();
  return b_.constant(evaluate(op, type, std::span(literals).first(x.size())));
}

std::optional<Val> Algebra::reduce(Op op, Type type, std::uint64_t immediate, Vals x) {
  switch (info(op).form) {
    case Form::Pack: return repacked(x);
    case Form::Extract:
      return x[0].op() == Op::Pack ? std::optional(x[0].operand(immediate)) : std::nullopt;
    case Form::Cast:
    case Form::Bitcast:
      // A float bitcast to its own type has only lost a NaN's bits, which cannot be observed.
      return round_trip(op, type.scalar, x[0]);
    case Form::Select: return reduce_select(x[0], x[1], x[2]);
    case Form::Unary:
      if ((op == Op::Neg || op == Op::Not) && x[0].op() == op) return x[0].operand(0);
      return std::nullopt;
    case Form::Binary:
    case Form::Compare: {
      const std::optional<Literal> constant = x[1].literal();
      if (is_float(x[0].scalar())) {
        return constant ? reduce_float(op, x[0], *constant) : std::nullopt;
      }
      if (const auto reduced = reduce_bits(op, x[0], x[1])) return reduced;
      return constant ? reduce_bits_by_constant(op, x[0], constant->bits) : std::nullopt;
    }
    default: return std::nullopt;
  }
}

std::optional<Val> Algebra::reduce_bits(Op op, Val a, Val b) {
  if (same(a, b)) {
    if (op == Op::And || op == Op::Or || op == Op::Min || op == Op::Max) return a;
    if (op == Op::Sub || op == Op::Xor) return b_.constant({a.scalar(), 0});
    if (info(op).form == Form::Compare) return b_.boolean(op == Op::Eq || op == Op::Le);
  }
  if (op == Op::Lt || op == Op::Le) {
    if (const auto truth = known_order(op, a, b)) return b_.boolean(*truth);
  }
  if (op == Op::Min || op == Op::Max) {
    const std::array ranges = {known_.range(a), known_.range(b)};
    const Range in_order = range_of(Op::Le, Scalar::Bool, a.scalar(), ranges);
    if (in_order.is_single()) return (in_order.low == 1) == (op == Op::Min) ? a : b;
  }
  // a - a / c * c is a % c, even for 0, and as such has a range.
  if (op == Op::Sub && b.op() == Op::Mul && b.operand(1).literal()) {
    const Val quotient = b.operand(0);
    const std::uint64_t c = b.operand(1).literal()->bits;
    const auto divides_by = [&](Op divide, std::uint64_t operand) {
      return quotient.op() == divide && same(quotient.operand(0), a) &&
             quotient.operand(1).literal() == Literal{a.scalar(), operand};
    };
    if (divides_by(Op::Div, c) || (is_unsigned(a.scalar()) && std::has_single_bit(c) &&
                                   divides_by(Op::Shr, std::countr_zero(c)))) {
      return make(Op::Rem, a, c);
    }
  }
  return std::nullopt;
}

std::optional<Val> Algebra::reduce_bits_by_constant(Op op, Val a, std::uint64_t c) {
  const Scalar type = a.scalar();
  const Range range = known_.range(a);
  const bool is_plain = range.is_nonnegative(type) && Range::of({type, c}).is_nonnegative(type);
  switch (op) {
    case Op::Add:
      if (c == 0) return a;
      if (a.op() == Op::Add && a.operand(1).literal()) {
        return make(Op::Add, a.operand(0), (a.operand(1).literal()->bits + c) & mask_of(type));
      }
      break;
    case Op::Sub:
    case Op::Or:
    case Op::Xor:
      if (c == 0) return a;
      break;
    case Op::Shl:
    case Op::Shr:
    case Op::Rotl:
    case Op::Rotr:
      if (c % bits_of(type) == 0) return a;
      break;
    case Op::Mul:
      if (c == 1) return a;
      break;
    case Op::Div:
      if (c == 1) return a;
      if (is_plain && std::has_single_bit(c)) return make(Op::Shr, a, std::countr_zero(c));
      break;
    case Op::Rem:
      if (is_plain && range.high < c) return a;
      if (is_plain && std::has_single_bit(c)) return make(Op::And, a, c - 1);
      break;
    case Op::And:
      if (std::bit_width(range.high) <= static_cast<std::uint64_t>(std::countr_one(c))) return a;
      break;
    default: break;
  }
  return std::nullopt;
}

// x + 0 is not x, as -0 + 0 is +0, and x * 0 is not 0.
std::optional<Val> Algebra::reduce_float(Op op, Val a, Literal c) {
  const double value = c.as_double();
  if (op == Op::Add && c.bits == sign_bit_of(c.type)) return a;
  if (op == Op::Sub && c.bits == 0) return a;
  if ((op == Op::Mul || op == Op::Div) && value == 1) return a;
  if (op == Op::Min && c == Literal::highest(c.type)) return a;
  if (op == Op::Max && c == Literal::lowest(c.type)) return a;
  if (int exponent = 0; op == Op::Div && std::abs(std::frexp(value, &exponent)) == 0.5) {
    const Literal reciprocal = Literal::from_double(c.type, 1 / value);
    if (reciprocal.as_double() * value == 1) return make(Op::Mul, a, b_.constant(reciprocal));
  }
  return std::nullopt;
}

std::optional<Val> Algebra::reduce_select(Val condition, Val a, Val b) {
  if (const auto known = condition.literal()) return known->bits != 0 ? a : b;
  if (same(a, b)) return a;
  if (condition.op() == Op::Not) {
    return make(Op::Select, a.type(), 0, std::array{condition.operand(0), b, a});
  }
  return std::nullopt;
}

}  // namespace vyre
