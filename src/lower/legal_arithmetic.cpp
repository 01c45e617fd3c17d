#include "lower/legal_arithmetic.h"

#include <cmath>

namespace vyre {
namespace {

Val constant(Val beside, Literal value) { return beside.builder().constant(value); }
Val widen(Val value) { return cast(widened(value.scalar()), value); }
Val bits_of_float(Val value) { return raw_bitcast(unsigned_of(value.scalar()), value); }

// The bits of a float, as an unsigned integer of the same size.
Val canonical_bits(Val value) {
  const Scalar type = value.scalar();
  const Val bits = bits_of_float(value);
  const std::uint64_t nan = Literal::nan(type).bits;
  if (!is_narrow(type)) return select(value != value, nan, bits);
  const Val wide = widen(bits);
  const Val is_nan = (wide & (sign_bit_of(type) - 1)) > Literal::highest(type).bits;
  return cast(bits.scalar(), select(is_nan, nan, wide));
}

// An inexact result that is made odd rounds right when it is rounded again to fewer bits.
Val make_odd(Val rounded, Val is_inexact, Val was_rounded_away) {
  const Val bits = bits_of_float(rounded);
  const Val odd = select(was_rounded_away, bits - 1, bits) | 1;
  return raw_bitcast(rounded.scalar(), select(is_inexact, odd, bits));
}

Val f64_to_odd_f32(Val value) {
  const Val rounded = cast(Scalar::F32, value);
  const Val back = cast(Scalar::F64, rounded);
  return make_odd(rounded, back != value, abs(back) > abs(value));
}

// Exact for 32 bits. Of 64, the bits that an f64 cannot hold become one odd bit.
Val integer_to_odd_f64(Val value) {
  if (size_of(value.scalar()) == 8) {
    constexpr std::int64_t kExact = std::int64_t{1} << 53;
    constexpr std::int64_t kLowBits = 0x7ff;
    Val is_large = value > kExact;
    if (is_signed(value.scalar())) is_large = is_large || value < -kExact;
    value =
        select(is_large && (value & kLowBits) != 0, (value & ~kLowBits) | (kLowBits + 1), value);
  }
  return cast(Scalar::F64, value);
}

// For f32 operands that came from 16 bits, so that their product is exact in f64.
Val fma_to_odd_f32(Vals operands) {
  const Val product = cast(Scalar::F64, operands[0]) * cast(Scalar::F64, operands[1]);
  const Val addend = cast(Scalar::F64, operands[2]);
  const Val sum = product + addend;
  const Val addend_part = sum - product;
  const Val error = (product - (sum - addend_part)) + (addend - addend_part);
  // The error of an infinite sum is NaN, which counts as exact.
  return f64_to_odd_f32(make_odd(sum, abs(error) > 0.0, (error < 0.0) != (sum < 0.0)));
}

Val float_to_integer(Scalar type, Val value, const Target& target) {
  if (target.saturating_casts) return cast(type, value);
  const double low = Literal::lowest(type).as_double();
  const double high = std::ldexp(1.0, static_cast<int>(bits_of(type)) - (is_signed(type) ? 1 : 0));
  const Val inside = cast(type, select(value > low && value < high, value, 0.0));
  return select(value >= high, constant(value, Literal::highest(type)),
                select(value <= low, constant(value, Literal::lowest(type)), inside));
}

Val legal_cast(Scalar type, Val value, const Target& target) {
  if (value.scalar() == type) return value;
  const Scalar wide = widened(type);
  const bool fits_f32 = size_of(value.scalar()) < 4 || value.scalar() == Scalar::F32;
  value = widen(value);
  if (type == Scalar::Bool) return value != 0;
  if (value.scalar() == Scalar::Bool) {
    return cast(type, select(value, constant(value, Literal::from_integer(wide, 1)), 0));
  }
  if (is_float(type) && is_narrow(type) && !fits_f32) {
    return cast(type, f64_to_odd_f32(is_float(value.scalar()) ? value : integer_to_odd_f64(value)));
  }
  if (is_float(type) || !is_float(value.scalar())) return cast(type, cast(wide, value));
  value = float_to_integer(wide, value, target);
  if (is_narrow(type)) {
    value = max(min(value, Literal::highest(type).as_signed()), Literal::lowest(type).as_signed());
  }
  return cast(type, value);
}

Val divide(Op op, Val a, Val b) {
  const bool is_sign = is_signed(a.scalar());
  const Val by_zero = b == 0;
  const Val by_minus_one = is_sign ? b == -1 : a.builder().boolean(false);
  const Val result = apply(op, {a, select(by_zero || by_minus_one, 1, b)});
  if (op == Op::Rem) return select(by_zero, a, result);
  return select(by_zero, -1, select(by_minus_one, -a, result));
}

Val float_min_max(Op op, Val a, Val b) {
  if (a.literal()) std::swap(a, b);
  const auto prefers = [&](Val x, Val y) { return op == Op::Min ? x < y : y < x; };
  if (const auto bound = b.literal(); bound && !bound->is_nan() && bound->as_double() != 0) {
    return select(prefers(b, a), b, a);
  }
  // Equal values differ at most in the sign of zero.
  const Val tie = raw_bitcast(
      a.scalar(), apply(op == Op::Min ? Op::Or : Op::And, {bits_of_float(a), bits_of_float(b)}));
  return select(a == b, tie, select(prefers(a, b) || a != a, a, b));
}

Val legal_shuffle(Op op, Val value, Val lane) {
  const auto word = [&](Val bits) { return apply(op, {bits, lane & (kSubgroupSize - 1)}); };
  const Scalar type = value.scalar();
  if (type == Scalar::Bool) return word(select(value, 1, 0)) != 0;
  if (size_of(type) <= 4) return cast(type, word(widen(value)));
  const Val bits = raw_bitcast(Scalar::U64, value);
  const Val low = cast(Scalar::U64, word(cast(Scalar::U32, bits)));
  const Val high = cast(Scalar::U64, word(cast(Scalar::U32, bits >> 32)));
  return raw_bitcast(type, low | high << 32);
}

// For operands of 32 or 64 bits. Nothing if the instruction is legal as it is.
std::optional<Val> legal_wide(Op op, Vals x, const Target& target) {
  const Scalar type = x.back().scalar();
  const std::uint32_t top = bits_of(type) - 1;
  switch (op) {
    case Op::Div:
    case Op::Rem:
      if (is_float(type)) return std::nullopt;
      return divide(op, x[0], x[1]);
    case Op::Shl:
    case Op::Shr:
    case Op::Rotl: return apply(op, {x[0], x[1] & top});
    case Op::Rotr: return apply(Op::Rotl, {x[0], -x[1] & top});
    case Op::Ctz: return apply(Op::Clz, {apply(Op::ReverseBits, {x[0]})});
    case Op::Min:
    case Op::Max:
      if (!is_float(type) || (type == Scalar::F32 ? target.f32_min_max : target.f64_min_max)) {
        return std::nullopt;
      }
      return float_min_max(op, x[0], x[1]);
    case Op::CopySign:
      return raw_bitcast(type, (bits_of_float(x[0]) & ~sign_bit_of(type)) |
                                   (canonical_bits(x[1]) & sign_bit_of(type)));
    default: return std::nullopt;
  }
}

// The result, in 32 bits, of an instruction on a narrow type whose operands have been widened.
Val compute_narrow(Op op, Scalar type, Vals x, const Target& target) {
  const std::uint32_t bits = bits_of(type);
  const auto own_bits = [&] { return x[0] & mask_of(type); };
  const auto rotate_left = [&](Val count) {
    count = count & (bits - 1);
    return own_bits() << count | own_bits() >> (bits - count);
  };
  switch (op) {
    case Op::Fma: return fma_to_odd_f32(x);
    case Op::MulHigh: return (x[0] * x[1]) >> bits;
    case Op::Shl:
    case Op::Shr: return apply(op, {x[0], x[1] & (bits - 1)});
    case Op::Rotl: return rotate_left(x[1]);
    case Op::Rotr: return rotate_left(-x[1]);
    case Op::Popcount: return apply(op, {own_bits()});
    case Op::Clz: return apply(op, {own_bits()}) - (32 - bits);
    case Op::Ctz: return *legal_wide(op, std::array{x[0] | (1U << bits)}, target);
    case Op::ReverseBits: return apply(op, {x[0]}) >> (32 - bits);
    default: break;
  }
  // f32 has over twice the digits of f16 and bf16, so rounding through it changes nothing.
  const std::optional<Val> legal = legal_wide(op, x, target);
  return legal ? *legal : x[0].builder().emit(op, x);
}

}  // namespace

Val canonical(Val value) {
  return is_float(value.scalar()) ? raw_bitcast(value.scalar(), canonical_bits(value)) : value;
}

std::optional<Val> legalize_arithmetic(const Inst& inst, Vals operands, const Target& target) {
  const Scalar result = inst.type.scalar;
  switch (info(inst.op).form) {
    case Form::Cast: return legal_cast(result, operands[0], target);
    case Form::Bitcast: {
      const bool shows_nan = inst.op == Op::Bitcast && is_float(operands[0].scalar());
      return raw_bitcast(result, shows_nan ? canonical_bits(operands[0]) : operands[0]);
    }
    case Form::Shuffle: return legal_shuffle(inst.op, operands[0], operands[1]);
    case Form::Unary:
    case Form::Binary:
    case Form::Ternary:
    case Form::Compare:
    case Form::Select:
    case Form::Declare:
    case Form::Set: break;
    case Form::Get: return cast(result, apply(Op::Get, {operands[0]}));
    default: return std::nullopt;
  }

  const Scalar type = operands.back().scalar();
  if (!is_narrow(type)) return legal_wide(inst.op, operands, target);
  std::vector<Val> wide;
  wide.reserve(operands.size());
  for (const Val& operand : operands) wide.push_back(widen(operand));
  const Val value = compute_narrow(inst.op, type, wide, target);
  // A variable holds the widened value.
  return inst.op == Op::Var || inst.op == Op::Set ? value : cast(result, value);
}

}  // namespace vyre
