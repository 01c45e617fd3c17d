#include "emit/ptx/spelling.h"

#include <fmt/core.h>

namespace vyre::ptx {
namespace {

std::string typed(std::string_view mnemonic, std::string_view type) {
  std::string text(mnemonic);
  text += '.';
  return text += type;
}

// An explicit rounding mode also stops the assembler from contracting a multiply and an add.
std::optional<std::string> float_opcode(Op op, std::string_view type) {
  const auto rounded = [&](std::string_view mode) {
    return fmt::format("cvt.{0}.{1}.{1}", mode, type);
  };
  switch (op) {
    case Op::Add: return typed("add.rn", type);
    case Op::Sub: return typed("sub.rn", type);
    case Op::Mul: return typed("mul.rn", type);
    case Op::Div: return typed("div.rn", type);
    case Op::Fma: return typed("fma.rn", type);
    case Op::Sqrt: return typed("sqrt.rn", type);
    case Op::Min: return typed("min.NaN", type);
    case Op::Max: return typed("max.NaN", type);
    case Op::Neg: return typed("neg", type);
    case Op::Abs: return typed("abs", type);
    case Op::Floor: return rounded("rmi");
    case Op::Ceil: return rounded("rpi");
    case Op::Trunc: return rounded("rzi");
    case Op::Round: return rounded("rni");
    case Op::Eq: return typed("setp.eq", type);
    case Op::Ne: return typed("setp.neu", type);
    case Op::Lt: return typed("setp.lt", type);
    case Op::Le: return typed("setp.le", type);
    default: return std::nullopt;
  }
}

std::optional<std::string> integer_opcode(Op op, Scalar scalar) {
  const std::string_view type = number_type(scalar);
  const std::string_view bits = register_type(scalar);
  const bool is_bool = scalar == Scalar::Bool;
  switch (op) {
    case Op::Add: return typed("add", type);
    case Op::Sub: return typed("sub", type);
    case Op::Mul: return typed("mul.lo", type);
    case Op::MulHigh: return typed("mul.hi", type);
    case Op::Div: return typed("div", type);
    case Op::Rem: return typed("rem", type);
    case Op::Min: return typed("min", type);
    case Op::Max: return typed("max", type);
    case Op::Neg: return fmt::format("neg.s{}", bits_of(scalar));
    case Op::Abs: return is_signed(scalar) ? typed("abs", type) : typed("mov", bits);
    case Op::And: return typed("and", bits);
    case Op::Or: return typed("or", bits);
    case Op::Xor: return typed("xor", bits);
    case Op::Not: return typed("not", bits);
    case Op::ReverseBits: return typed("brev", bits);
    case Op::Eq: return is_bool ? std::nullopt : std::optional(typed("setp.eq", type));
    case Op::Ne: return is_bool ? "xor.pred" : typed("setp.ne", type);
    case Op::Lt: return typed("setp.lt", type);
    case Op::Le: return typed("setp.le", type);
    default: return std::nullopt;
  }
}

std::optional<std::string> cast_opcode(Scalar to, Scalar from) {
  if (from == Scalar::BF16) return std::nullopt;  // Before sm_90 there is none.
  std::string_view rounding;
  if (is_float(to) && (!is_float(from) || size_of(to) < size_of(from))) rounding = ".rn";
  if (!is_float(to) && is_float(from)) {
    // The others do not turn NaN into 0.
    if (from != Scalar::F32 || size_of(to) != 4) return std::nullopt;
    rounding = ".rzi";
  }
  return fmt::format("cvt{}.{}.{}", rounding, number_type(to), number_type(from));
}

}  // namespace

RegisterClass register_class(Scalar type) {
  if (type == Scalar::Bool) return RegisterClass::Predicate;
  if (size_of(type) <= 2) return RegisterClass::B16;
  return size_of(type) == 4 ? RegisterClass::B32 : RegisterClass::B64;
}

std::string_view register_type(Scalar type) {
  return kRegisterTypes[static_cast<std::size_t>(register_class(type))];
}

std::string_view number_type(Scalar type) {
  constexpr std::array<std::string_view, kScalars.size()> kNames = {
      "pred", "u8", "u16", "u32", "u64", "s8", "s16", "s32", "s64", "f16", "bf16", "f32", "f64"};
  return kNames[static_cast<std::size_t>(type)];
}

std::string immediate(Literal value) {
  constexpr std::uint64_t kLargestDecimal = 1 << 20;
  return value.bits <= kLargestDecimal ? std::to_string(value.bits)
                                       : fmt::format("{:#x}", value.bits);
}

std::optional<std::string> opcode(Op op, Scalar result, Scalar operand) {
  if (op == Op::Cast) return cast_opcode(result, operand);
  if (op == Op::RawBitcast) return typed("mov", register_type(result));
  return is_float(operand) ? float_opcode(op, number_type(operand)) : integer_opcode(op, operand);
}

std::string atomic_prefix(Op op, const Access& access) {
  const bool acquires = op != Op::AtomicStore && (access.ordering == Ordering::Acquire ||
                                                  access.ordering == Ordering::AcquireRelease);
  const bool releases = op != Op::AtomicLoad && (access.ordering == Ordering::Release ||
                                                 access.ordering == Ordering::AcquireRelease);
  constexpr std::array<std::string_view, 4> kOrderings = {"relaxed", "acquire", "release",
                                                          "acq_rel"};
  const std::string_view mnemonic = op == Op::AtomicLoad    ? "ld"
                                    : op == Op::AtomicStore ? "st"
                                                            : "atom";
  return fmt::format("{}.{}.{}", mnemonic, kOrderings[(acquires ? 1 : 0) + (releases ? 2 : 0)],
                     access.scope == AtomicScope::Device ? "gpu" : "cta");
}

std::string atomic_suffix(Op op, Scalar type) {
  const std::string_view bits = register_type(type);
  switch (op) {
    case Op::AtomicAdd: return typed("add", number_type(unsigned_of(type)));
    case Op::AtomicMin: return typed("min", number_type(type));
    case Op::AtomicMax: return typed("max", number_type(type));
    case Op::AtomicAnd: return typed("and", bits);
    case Op::AtomicOr: return typed("or", bits);
    case Op::AtomicXor: return typed("xor", bits);
    case Op::AtomicExchange: return typed("exch", bits);
    case Op::AtomicCompareExchange: return typed("cas", bits);
    default: return std::string(bits);
  }
}

}  // namespace vyre::ptx
