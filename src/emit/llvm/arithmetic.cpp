#include "emit/llvm/arithmetic.h"

#include "support/error.h"

namespace vyre::llvm {
namespace {

constexpr ValueType kHalf = {ValueType::Kind::Float, 16};
constexpr ValueType kFloat = {ValueType::Kind::Float, 32};
constexpr ValueType kDouble = {ValueType::Kind::Float, 64};

std::string_view by_type(Scalar type, std::string_view if_unsigned, std::string_view if_signed,
                         std::string_view if_float = {}) {
  return is_float(type) ? if_float : is_signed(type) ? if_signed : if_unsigned;
}

Value to_float(Writer& out, const Value& a, Scalar from, ValueType to) {
  return out.convert(by_type(from, "uitofp", "sitofp"), a, to);
}

Value to_integer(Writer& out, const Value& a, Scalar to) {
  return out.freeze(out.convert(by_type(to, "fptoui", "fptosi"), a, ValueType::of(to)));
}

// SIMD units do not divide integers, but the f64 quotient of 32-bit ones truncates to the exact
// result. LLVM turns a constant divisor into a multiplication.
Value divide(Writer& out, Op op, Scalar type, const Value& a, const Value& b) {
  if (!a.is_vector() || b.is_constant() || size_of(type) == 8) {
    return out.binary(op == Op::Div ? by_type(type, "udiv", "sdiv") : by_type(type, "urem", "srem"),
                      a, b);
  }
  const Value dividend = to_float(out, a, type, kDouble);
  const Value divisor = to_float(out, b, type, kDouble);
  const Value quotient = to_integer(out, out.binary("fdiv", dividend, divisor), type);
  return op == Op::Div ? quotient : out.binary("sub", a, out.binary("mul", quotient, b));
}

Value multiply_high(Writer& out, Scalar type, const Value& a, const Value& b) {
  const ValueType wide = integer_type(2 * bits_of(type));
  const Value x = out.convert(by_type(type, "zext", "sext"), a, wide);
  const Value y = out.convert(by_type(type, "zext", "sext"), b, wide);
  return out.convert("trunc", out.binary("lshr", out.binary("mul", x, y), bits_of(type)), a.type);
}

// Some of LLVM's targets round a vector of 64-bit integers twice on the way to f32. Rounding to
// odd at 53 bits first makes the step to f64 exact, and the second rounding harmless.
Value long_to_f32(Writer& out, const Value& a, Scalar from) {
  constexpr std::int64_t kDropped = 0x7ff;
  constexpr std::int64_t kExact = std::int64_t{1} << 53;
  const Value sticky = out.binary("add", out.binary("and", a, kDropped), kDropped);
  const Value odd = out.binary("and", out.binary("or", a, sticky), ~kDropped);
  const Value magnitude = is_signed(from) ? out.intrinsic("abs", {a, constant(kI1, 0)}) : a;
  const Value exact = out.select(out.compare("ult", magnitude, kExact), a, odd);
  return out.convert("fptrunc", to_float(out, exact, from, kDouble), kFloat);
}

Value f32_to_bf16(Writer& out, const Value& a) {
  const Value bits = out.convert("bitcast", a, kI32);
  const Value odd = out.binary("and", out.binary("lshr", bits, 16), 1);
  const Value sum = out.binary("add", out.binary("add", bits, 0x7fff), odd);
  const Value rounded = out.binary("lshr", sum, 16);
  const Value nan = constant(bits.type, static_cast<std::int64_t>(Literal::nan(Scalar::BF16).bits));
  return out.convert("trunc", out.select(out.compare("uno", a, a), nan, rounded), integer_type(16));
}

Value cast(Writer& out, Scalar to, Scalar from, const Value& a) {
  const ValueType type = ValueType::of(to);
  if (to == from) return a;
  if (from == Scalar::F16) return out.convert("fpext", out.convert("bitcast", a, kHalf), type);
  if (to == Scalar::F16) return out.convert("bitcast", out.convert("fptrunc", a, kHalf), type);
  if (from == Scalar::BF16) {
    return out.convert("bitcast", out.binary("shl", out.convert("zext", a, kI32), 16), type);
  }
  if (to == Scalar::BF16) return f32_to_bf16(out, a);
  if (is_float(from) && !is_float(to)) return to_integer(out, a, to);
  if (is_float(to) && !is_float(from)) {
    return size_of(from) > size_of(to) ? long_to_f32(out, a, from) : to_float(out, a, from, type);
  }
  if (size_of(to) < size_of(from)) return out.convert(is_float(to) ? "fptrunc" : "trunc", a, type);
  return out.convert(by_type(from, "zext", "sext", "fpext"), a, type);
}

}  // namespace

Value compute(Writer& out, Op op, Scalar result, Scalar operand, std::span<const Value> operands) {
  const Value& a = operands.front();
  const Value& b = operands.back();
  const auto named = [&](std::string_view if_unsigned, std::string_view if_signed,
                         std::string_view if_float = {}) {
    return by_type(operand, if_unsigned, if_signed, if_float);
  };
  const auto shift = [&](std::string_view name) {
    const Value shifted = out.binary(name, a, b);
    return b.is_constant() ? shifted : out.freeze(shifted);
  };
  switch (op) {
    case Op::Add: return out.binary(named("add", "add", "fadd"), a, b);
    case Op::Sub: return out.binary(named("sub", "sub", "fsub"), a, b);
    case Op::Mul: return out.binary(named("mul", "mul", "fmul"), a, b);
    case Op::Div:
    case Op::Rem:
      return is_float(result) ? out.binary("fdiv", a, b) : divide(out, op, result, a, b);
    case Op::MulHigh: return multiply_high(out, result, a, b);
    case Op::Min: return out.intrinsic(named("umin", "smin", "minimum"), {a, b});
    case Op::Max: return out.intrinsic(named("umax", "smax", "maximum"), {a, b});
    case Op::Neg:
      if (is_float(result)) return out.emit(a.type, "fneg {}", a.typed());
      return out.binary("sub", constant(a.type, 0), a);
    case Op::Abs:
      if (is_float(result)) return out.intrinsic("fabs", {a});
      return is_signed(result) ? out.intrinsic("abs", {a, constant(kI1, 0)}) : a;

    case Op::And: return out.binary("and", a, b);
    case Op::Or: return out.binary("or", a, b);
    case Op::Xor: return out.binary("xor", a, b);
    case Op::Not: return out.binary("xor", a, -1);
    case Op::Shl: return shift("shl");
    case Op::Shr: return shift(named("lshr", "ashr"));
    case Op::Rotl: return out.intrinsic("fshl", {a, a, b});
    case Op::Popcount: return out.intrinsic("ctpop", {a});
    case Op::Clz: return out.intrinsic("ctlz", {a, constant(kI1, 0)});
    case Op::ReverseBits: return out.intrinsic("bitreverse", {a});

    case Op::Eq: return out.compare(named("eq", "eq", "oeq"), a, b);
    case Op::Ne: return out.compare(named("ne", "ne", "une"), a, b);
    case Op::Lt: return out.compare(named("ult", "slt", "olt"), a, b);
    case Op::Le: return out.compare(named("ule", "sle", "ole"), a, b);
    case Op::Select: return out.select(a, operands[1], b);

    case Op::Fma: return out.intrinsic("fma", {a, operands[1], b});
    case Op::Sqrt: return out.intrinsic("sqrt", {a});
    case Op::Floor: return out.intrinsic("floor", {a});
    case Op::Ceil: return out.intrinsic("ceil", {a});
    case Op::Trunc: return out.intrinsic("trunc", {a});
    case Op::Round: return out.intrinsic("rint", {a});

    case Op::Cast: return cast(out, result, operand, a);
    case Op::RawBitcast: return out.convert("bitcast", a, ValueType::of(result));
    default: internal_error(fmt::format("{} is not in legal form", info(op).spelling));
  }
}

}  // namespace vyre::llvm
