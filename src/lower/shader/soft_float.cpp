#include "lower/shader/soft_float.h"

#include <cmath>

namespace vyre::shader {
namespace {

// The exponent given to zero, so that it is the smaller of any two numbers.
constexpr int kZeroExponent = -100000;

// The value is significand * 2^exponent. Where bits have been dropped, the significand's lowest
// bit is set to say so, and lies well below the bit that decides the rounding.
struct Number {
  Val negative;
  Val significand;
  Val exponent;  // i32
  Val infinite;
  Val nan;

  Val is_zero() const { return significand == 0; }
};

// An unsigned integer of two words.
struct Wide {
  Val high;
  Val low;
};

int width_of(Val word) { return static_cast<int>(bits_of(word.scalar())); }
Val i32(Val a) { return cast(Scalar::I32, a); }
Val leading_zeros(Val word) { return apply(Op::Clz, {word | 1}); }
Val bit(Scalar type, Val condition) {
  return select(condition, condition.builder().constant({type, 1}), 0);
}
Val sticky(Val dropped) { return min(dropped, 1); }

// Shifts right by any i32 count that is not negative.
Val shift_down(Val word, Val count) {
  const Val places = cast(word.scalar(), min(count, width_of(word) - 1));
  const Val kept = word >> places;
  return kept | sticky(word ^ (kept << places));
}

Wide shift_down(const Wide& a, Val count) {
  const int width = width_of(a.low);
  const Val far = count >= width;
  const Val high = select(far, 0, a.high);
  const Val low = select(far, a.high | sticky(a.low), a.low);
  const Val rest = select(far, count - width, count);
  const Val places = cast(high.scalar(), min(rest, width - 1));
  return {high >> places, (high << 1 << (width - 1 - places)) | shift_down(low, rest)};
}

Wide pick(Val condition, const Wide& a, const Wide& b) {
  return {select(condition, a.high, b.high), select(condition, a.low, b.low)};
}

Wide negate_if(Val condition, const Wide& a) {
  return pick(condition, {~a.high + bit(a.low.scalar(), a.low == 0), -a.low}, a);
}

// The significand fills `word` from its top bit.
Number decode(Val x, Scalar word) {
  const FloatFormat format(x.scalar());
  const std::uint64_t sign = sign_bit_of(x.scalar());
  const Val bits = cast(word, bits_in(x));
  const Val magnitude = bits & (sign - 1);
  const Val field = max(magnitude >> format.fraction_bits, 1);
  const Val significand = magnitude - ((field - 1) << format.fraction_bits);
  const Val places = leading_zeros(significand);
  const Val exponent = i32(field - places) - (format.bias + format.fraction_bits);
  return {.negative = bits >= sign,
          .significand = significand << places,
          .exponent = select(magnitude == 0, kZeroExponent, exponent),
          .infinite = magnitude == format.infinity(),
          .nan = magnitude > format.infinity()};
}

// Rounds to nearest-even.
Val encode(Scalar type, const Number& a) {
  const FloatFormat format(type);
  const Scalar word = a.significand.scalar();
  const int top = width_of(a.significand) - 1;
  const Val places = leading_zeros(a.significand);
  const Val exponent = min(a.exponent + (top - i32(places)), format.bias + 1);
  const Val held = max(exponent, format.least_normal_exponent());
  const Val quarters =
      shift_down(a.significand << places, held - exponent + (top - format.fraction_bits - 2));
  const Val rounded = (quarters + 1 + ((quarters >> 2) & 1)) >> 2;
  // The leading bit of `rounded`, and any carry out of it, count towards the exponent.
  const Val field = cast(word, held - format.least_normal_exponent());
  Val bits = min((field << format.fraction_bits) + rounded, format.infinity());
  bits = select(a.infinite, format.infinity(), select(a.is_zero(), 0, bits));
  bits = select(a.negative, bits | sign_bit_of(type), bits);
  bits = select(a.nan, Literal::nan(type).bits, bits);
  return raw_bitcast(type, cast(unsigned_of(type), bits));
}

// The sum's special cases, and the sign that it has if it is zero.
Number special_sum(const Number& a, const Number& b) {
  const Val infinite = a.infinite || b.infinite;
  return {.negative = select(infinite, select(a.infinite, a.negative, b.negative),
                             a.negative && b.negative),
          .infinite = infinite,
          .nan = a.nan || b.nan || (a.infinite && b.infinite && (a.negative ^ b.negative))};
}

Number add(const Number& a, const Number& b) {
  const Val a_leads =
      a.exponent > b.exponent || (a.exponent == b.exponent && a.significand >= b.significand);
  const Val large = select(a_leads, a.significand, b.significand) >> 1;
  const Val small =
      shift_down(select(a_leads, b.significand, a.significand), abs(a.exponent - b.exponent) + 1);
  Number sum = special_sum(a, b);
  sum.significand = select(a.negative ^ b.negative, large - small, large + small);
  sum.exponent = max(a.exponent, b.exponent) + 1;
  sum.negative = select(sum.is_zero(), sum.negative, select(a_leads, a.negative, b.negative));
  return sum;
}

// The product, with only the upper word of its significand.
Number upper_product(const Number& a, const Number& b) {
  return {.negative = a.negative ^ b.negative,
          .significand = apply(Op::MulHigh, {a.significand, b.significand}),
          .exponent = a.exponent + b.exponent + width_of(a.significand),
          .infinite = a.infinite || b.infinite,
          .nan = a.nan || b.nan || (a.infinite && b.is_zero()) || (b.infinite && a.is_zero())};
}

Number multiply(const Number& a, const Number& b) {
  Number product = upper_product(a, b);
  product.significand = product.significand | sticky(a.significand * b.significand);
  return product;
}

Number multiply_add(const Number& a, const Number& b, const Number& c) {
  const Scalar word = a.significand.scalar();
  const int width = width_of(a.significand);
  // Two bits of headroom, for a carry and a sign. The bits that they push out are all zero.
  Number lowered = a;
  lowered.significand = a.significand >> 2;
  lowered.exponent = a.exponent + 2;
  const Number p = upper_product(lowered, b);
  const Wide product = {p.significand, lowered.significand * b.significand};
  const Wide addend = {c.significand >> 2, c.significand.builder().constant({word, 0})};
  const Val addend_exponent = c.exponent + 2;

  const Val product_leads = p.exponent > addend_exponent;
  const Wide x = pick(product_leads, product, addend);
  const Wide y = negate_if(p.negative ^ c.negative, shift_down(pick(product_leads, addend, product),
                                                               abs(p.exponent - addend_exponent)));
  const Val low = x.low + y.low;
  const Val high = x.high + y.high + bit(word, low < x.low);
  const Val flipped = high >= sign_bit_of(word);
  const Wide total = negate_if(flipped, {high, low});

  // Keep the top word's worth of bits.
  const Val places = leading_zeros(total.high);
  Number sum = special_sum(p, c);
  sum.significand = (total.high << places) | (total.low >> 1 >> (width - 1 - places)) |
                    sticky(total.low << places);
  sum.exponent = max(p.exponent, addend_exponent) - i32(places);
  sum.negative = select(sum.is_zero() || sum.infinite, sum.negative,
                        select(product_leads, p.negative, c.negative) ^ flipped);
  return sum;
}

// One step of long division: takes `amount` from `rest` if it fits, and notes that in `digits`.
void next_digit(const Variable& digits, const Variable& rest, Val amount) {
  const Val fits = rest.get() >= amount;
  rest.set(select(fits, rest.get() - amount, rest.get()));
  digits.set((digits.get() << 1) | bit(amount.scalar(), fits));
}

Number divide(const Number& a, const Number& b, int digit_count) {
  Builder& builder = a.significand.builder();
  const Variable rest = builder.variable(a.significand >> 1);
  const Variable digits = builder.variable(builder.constant({a.significand.scalar(), 0}));
  const Val divisor = b.significand >> 1;
  builder.for_range(0, digit_count, [&](Val) {
    next_digit(digits, rest, divisor);
    rest.set(rest.get() << 1);
  });
  return {.negative = a.negative ^ b.negative,
          .significand = select(b.infinite, 0, (digits.get() << 1) | sticky(rest.get())),
          .exponent = a.exponent - b.exponent - digit_count,
          .infinite = a.infinite || b.is_zero(),
          .nan = a.nan || b.nan || (a.infinite && b.infinite) || (a.is_zero() && b.is_zero())};
}

Number square_root(const Number& a, int digit_count) {
  Builder& builder = a.significand.builder();
  const Scalar word = a.significand.scalar();
  const int width = width_of(a.significand);
  const Val odd = a.exponent & 1;
  const Variable unread = builder.variable(a.significand >> cast(word, odd));
  const Variable rest = builder.variable(builder.constant({word, 0}));
  const Variable digits = builder.variable(builder.constant({word, 0}));
  builder.for_range(0, digit_count, [&](Val) {
    rest.set((rest.get() << 2) | (unread.get() >> (width - 2)));
    unread.set(unread.get() << 2);
    next_digit(digits, rest, (digits.get() << 2) | 1);
  });
  return {.negative = a.negative,
          .significand = (digits.get() << 1) | sticky(rest.get()),
          .exponent = ((a.exponent + odd) >> 1) + (width / 2 - digit_count - 1),
          .infinite = a.infinite,
          .nan = a.nan || (a.negative && !a.is_zero())};
}

Val compare(Op op, Val a, Val b) {
  const Scalar type = a.scalar();
  const auto magnitude = [&](Val x) { return bits_in(x) & (sign_bit_of(type) - 1); };
  const auto rank = [&](Val x) {
    const Val size = cast(type == Scalar::F64 ? Scalar::I64 : Scalar::I32, magnitude(x));
    return select(bits_in(x) >= sign_bit_of(type), -size, size);
  };
  const Val ordered = max(magnitude(a), magnitude(b)) <= FloatFormat(type).infinity();
  const Val holds = apply(op, {rank(a), rank(b)});
  return op == Op::Ne ? holds || !ordered : holds && ordered;
}

Val round_to_integral(Op op, Val x) {
  const FloatFormat format(x.scalar());
  const Val sign = bits_in(x) & sign_bit_of(x.scalar());
  const Val magnitude = bits_in(x) ^ sign;
  const Val zero = x.builder().constant({sign.scalar(), 0});
  // From 1 upwards, `fraction` masks the bits below the point.
  const Val exponent = min((magnitude >> format.fraction_bits) - format.bias, format.fraction_bits);
  const Val fraction = format.fraction_mask() >> exponent;
  Val increment = zero;
  Val reaches_one = x.builder().boolean(false);
  if (op == Op::Round) {
    const Val odd = (magnitude >> (format.fraction_bits - exponent)) & fraction & 1;
    increment = (fraction >> 1) + odd;
    reaches_one = magnitude > format.power(-1);
  } else if (op != Op::Trunc) {
    const Val outwards = op == Op::Floor ? sign != 0 : sign == 0;
    increment = select(outwards, fraction, 0);
    reaches_one = outwards && magnitude != 0;
  }
  const Val rounded =
      select(magnitude < format.power(0), select(reaches_one, format.power(0), zero),
             (magnitude + increment) & ~fraction);
  return raw_bitcast(x.scalar(), rounded | sign);
}

Val convert(Scalar to, Val x) {
  Builder& builder = x.builder();
  const Scalar from = x.scalar();
  const Scalar word = std::max(size_of(to), size_of(from)) == 8 ? Scalar::U64 : Scalar::U32;
  if (!is_float(from)) {
    return encode(to, {.negative = x < 0,
                       .significand = cast(word, cast(unsigned_of(from), abs(x))),
                       .exponent = builder.constant({Scalar::I32, 0}),
                       .infinite = builder.boolean(false),
                       .nan = builder.boolean(false)});
  }
  const Number a = decode(x, word);
  if (is_float(to)) return encode(to, a);
  const int width = width_of(a.significand);
  const Val places = cast(word, -a.exponent) & (width - 1);
  const Val whole = select(a.exponent > -width, a.significand >> places, 0);
  return cast(to, select(a.negative, -whole, whole));
}

Val in_integers(const FloatCall& call, Vals x) {
  const Scalar type = call.result;
  const auto number = [&](std::size_t k) { return decode(x[k], unsigned_of(type)); };
  switch (call.op) {
    case Op::Add: return encode(type, add(number(0), number(1)));
    case Op::Sub: return encode(type, add(number(0), decode(-x[1], unsigned_of(type))));
    case Op::Mul: return encode(type, multiply(number(0), number(1)));
    case Op::Fma: return encode(type, multiply_add(number(0), number(1), number(2)));
    case Op::Div:
      return encode(type, divide(number(0), number(1), FloatFormat(type).fraction_bits + 4));
    case Op::Sqrt: return encode(type, square_root(number(0), FloatFormat(type).fraction_bits + 3));
    case Op::Cast: return convert(type, x[0]);
    default:
      return info(call.op).form == Form::Compare ? compare(call.op, x[0], x[1])
                                                 : round_to_integral(call.op, x[0]);
  }
}

// The conversions between f32 and f64, for a device that flushes subnormal f32.
constexpr FloatFormat kSingle(Scalar::F32);
constexpr std::uint64_t kSingleSign = sign_bit_of(Scalar::F32);

Val widen_subnormals_too(Val x) {
  const Val magnitude = bits_in(x) & (kSingleSign - 1);
  const Val small = cast(Scalar::F64, magnitude) * std::ldexp(1.0, kSingle.least_exponent());
  return select(magnitude > kSingle.fraction_mask(), cast(Scalar::F64, x),
                select(bits_in(x) >= kSingleSign, -small, small));
}

Val narrow_subnormals_too(Val x) {
  // In a sum with this, the last place is the least subnormal f32.
  const double anchor =
      std::ldexp(1.0, kSingle.least_exponent() + FloatFormat(Scalar::F64).fraction_bits);
  const Val sign = cast(Scalar::U32, bits_in(x) >> 32) & kSingleSign;
  const Val small = cast(Scalar::U32, bits_in(abs(x) + anchor)) | sign;
  const Val is_small = abs(x) < std::ldexp(1.0, kSingle.least_normal_exponent());
  return raw_bitcast(Scalar::F32, select(is_small, small, bits_in(cast(Scalar::F32, x))));
}

// a + b, with an inexact sum rounded to the neighbour whose last bit is 1. Rounding that again to
// fewer bits equals rounding the true sum once.
Val sum_to_odd(Val a, Val b) {
  const Val sum = a + b;
  const Val b_part = sum - a;
  const Val error = (a - (sum - b_part)) + (b - b_part);
  const Val bits = bits_in(sum);
  const Val too_large = (bits ^ bits_in(error)) >> 63;
  return raw_bitcast(Scalar::F64, select(abs(error) > 0.0, (bits - too_large) | 1, bits));
}

// f64 has more than twice the bits of f32, so one operation in it can safely be rounded again.
Val in_f64(Op op, Vals operands, const Routes& routes) {
  Builder& builder = operands[0].builder();
  const auto resize = [&](Scalar to, Val x, Val (*with_subnormals)(Val)) {
    return routes.choose(
        builder, setting_of(Scalar::F64, FloatOp::Resize), to, [&] { return cast(to, x); },
        [&] { return with_subnormals(x); });
  };
  std::vector<Val> x;
  for (const Val& operand : operands) {
    x.push_back(resize(Scalar::F64, operand, widen_subnormals_too));
  }
  const Val result = op == Op::Fma ? sum_to_odd(x[0] * x[1], x[2]) : builder.emit(op, x);
  return resize(Scalar::F32, result, narrow_subnormals_too);
}

}  // namespace

Function exact_routine(const FloatCall& call, const Routes& routes) {
  Builder builder;
  const Form form = info(call.op).form;
  std::vector<Val> x = {builder.param(0, call.operand)};
  if (form != Form::Unary && form != Form::Cast) x.push_back(builder.param(1, call.operand));
  if (form == Form::Ternary) x.push_back(builder.param(2, call.operand));

  const Setting setting = *setting_of(call);
  const auto native = [&] { return builder.emit(call.op, x, call.result); };
  const auto integers = [&] { return in_integers(call, x); };
  const auto emulated = [&] {
    if (setting > setting_of(Scalar::F32, FloatOp::Sqrt)) return integers();
    return routes.choose(builder, Setting::ThroughF64, call.result, integers,
                         [&] { return in_f64(call.op, x, routes); });
  };
  builder.emit(Op::Yield, {routes.choose(builder, setting, call.result, native, emulated)});
  return builder.finish();
}

}  // namespace vyre::shader
