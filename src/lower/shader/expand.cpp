#include "lower/shader/expand.h"

#include <bit>
#include <cmath>

#include "ir/rewriter.h"
#include "lower/shader/soft_float.h"

namespace vyre::shader {
namespace {

constexpr std::uint64_t kLowHalf = 0xffffffff;

Val local_id(Builder& builder, const Extent3& workgroup, std::uint32_t axis) {
  if (workgroup[axis] == 1) return builder.u32(0);
  std::uint32_t inner = 1;
  std::uint32_t outer = 1;
  for (std::uint32_t other = 0; other < workgroup.size(); ++other) {
    if (other != axis) (other < axis ? inner : outer) *= workgroup[other];
  }
  Val id = builder.builtin(Builtin::LocalIndex);
  if (inner > 1) id = id / inner;
  return outer > 1 ? id % workgroup[axis] : id;
}

std::optional<Val> expand_id(Builder& builder, Builtin id, const Extent3& workgroup) {
  const std::uint32_t axis = axis_of(id);
  switch (family_of(id)) {
    case Builtin::GlobalIdX: {
      const Val first = builder.builtin(along(Builtin::GroupIdX, axis)) * workgroup[axis];
      return first + local_id(builder, workgroup, axis);
    }
    case Builtin::LocalIdX: return local_id(builder, workgroup, axis);
    case Builtin::LaneId: return builder.builtin(Builtin::LocalIndex) % kSubgroupSize;
    case Builtin::SubgroupId: return builder.builtin(Builtin::LocalIndex) / kSubgroupSize;
    default: return std::nullopt;
  }
}

Val multiply_high(Val a, Val b) {
  const Scalar type = a.scalar();
  if (size_of(type) == 4) {
    const Scalar wide = is_signed(type) ? Scalar::I64 : Scalar::U64;
    return cast(type, (cast(wide, a) * cast(wide, b)) >> 32);
  }
  const Val x = cast(Scalar::U64, a);
  const Val y = cast(Scalar::U64, b);
  const Val middle = (x >> 32) * (y & kLowHalf) + (((x & kLowHalf) * (y & kLowHalf)) >> 32);
  const Val cross = (x & kLowHalf) * (y >> 32) + (middle & kLowHalf);
  const Val high = cast(type, (x >> 32) * (y >> 32) + (middle >> 32) + (cross >> 32));
  return is_signed(type) ? high - ((a >> 63) & b) - ((b >> 63) & a) : high;
}

Val rotate_left(Val a, Val count) {
  const Scalar word = unsigned_of(a.scalar());
  const Val bits = cast(word, a);
  const Val places = cast(word, count);
  return cast(a.scalar(), (bits << places) | (bits >> (-places & (bits_of(word) - 1))));
}

Val by_halves(Op op, Val a) {
  const Scalar type = a.scalar();
  const Val low = apply(op, {cast(Scalar::U32, a)});
  const Val high = apply(op, {cast(Scalar::U32, a >> 32)});
  if (op == Op::ReverseBits) return (cast(type, low) << 32) | cast(type, high);
  return cast(type, op == Op::Popcount ? low + high : select(high == 32, low + 32, high));
}

std::optional<Val> expand_integer(Op op, Vals x) {
  const Scalar type = x[0].scalar();
  switch (op) {
    case Op::Rem: return is_signed(type) ? std::optional(x[0] - x[0] / x[1] * x[1]) : std::nullopt;
    case Op::MulHigh: return multiply_high(x[0], x[1]);
    case Op::Rotl: return rotate_left(x[0], x[1]);
    case Op::Popcount:
    case Op::Clz:
    case Op::ReverseBits:
      return size_of(type) == 8 ? std::optional(by_halves(op, x[0])) : std::nullopt;
    default: return std::nullopt;
  }
}

// Flushing a subnormal does not change how it compares with one of these.
bool is_normal_constant(Val a) {
  const std::optional<Literal> literal = a.literal();
  const int least = FloatFormat(a.scalar()).least_normal_exponent();
  return literal && std::abs(literal->as_double()) >= std::ldexp(1.0, least);
}

Val extreme(Op op, Val a, Val b) {
  const Scalar type = a.scalar();
  if (is_normal_constant(a)) std::swap(a, b);
  const Scalar word = type == Scalar::F64 ? Scalar::I64 : Scalar::I32;
  const Val x = raw_bitcast(word, a);
  const Val y = raw_bitcast(word, b);
  if (is_normal_constant(b)) return raw_bitcast(type, select(op == Op::Max ? a < b : a > b, y, x));
  // As integers, floats are in order, except that two negative ones are reversed.
  const Val low = min(x, y);
  const Val high = max(x, y);
  const Val bits = op == Op::Max ? select(high < 0, low, high) : select(high < 0, high, low);
  return raw_bitcast(type, select(a != a || b != b, Literal::nan(type).bits, bits));  // NOLINT
}

// A bf16 is the upper half of an f32.
Val resize_bfloat(Val a) {
  const Val bits = cast(Scalar::U32, bits_in(a));
  if (a.scalar() == Scalar::BF16) return raw_bitcast(Scalar::F32, bits << 16);
  const Val rounded = (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
  const Val result = select(a != a, Literal::nan(Scalar::BF16).bits, rounded);  // NOLINT
  return raw_bitcast(Scalar::BF16, cast(Scalar::U16, result));
}

std::optional<Val> expand_float(const Inst& inst, Vals x) {
  const Scalar type = x[0].scalar();
  switch (inst.op) {
    case Op::Neg: return raw_bitcast(type, bits_in(x[0]) ^ sign_bit_of(type));
    case Op::Abs: return raw_bitcast(type, bits_in(x[0]) & (sign_bit_of(type) - 1));
    case Op::Min:
    case Op::Max: return extreme(inst.op, x[0], x[1]);
    case Op::Cast:
      if (type == inst.type.scalar) return x[0];
      if (type == Scalar::BF16 || inst.type.scalar == Scalar::BF16) return resize_bfloat(x[0]);
      return std::nullopt;
    default: return std::nullopt;
  }
}

// The mask changes no index that is in bounds. Without it, NVIDIA's driver takes it that the
// arithmetic behind the index of a local array never wraps.
Val access_local_array(Builder& builder, const Inst& inst, Vals x) {
  const Shape& shape = builder.memory(inst.access().memory).type.shape;
  std::vector<Val> operands(x.begin(), x.end());
  operands[0] = x[0] & (std::bit_ceil(element_count(shape).evaluate({})) - 1);
  return builder.emit(inst.op, operands, inst.type, inst.immediate);
}

bool is_sign_mask(const Inst& inst) {
  const Scalar type = inst.type.scalar;
  return inst.op == Op::Const && admits(Domain::WideInteger, type) &&
         (inst.immediate == sign_bit_of(type) || inst.immediate == sign_bit_of(type) - 1);
}

// Whether it is a loop, or a variable that may count one, with a negative constant first value.
bool starts_below_zero(const Inst& inst, Vals x) {
  if (inst.op != Op::For && inst.op != Op::Var) return false;
  const std::optional<Literal> first = x[0].literal();
  return first && admits(Domain::WideInteger, first->type) &&
         first->bits >= sign_bit_of(first->type);
}

bool orders_i64_and_constant(const Inst& inst, Vals x) {
  const bool orders =
      inst.op == Op::Lt || inst.op == Op::Le || inst.op == Op::Min || inst.op == Op::Max;
  return orders && x[0].scalar() == Scalar::I64 && (x[0].literal() || x[1].literal());
}

// A running grid is never empty, but drivers are not told its size until it is launched.
Val hidden_zero(Builder& builder) {
  return apply(Op::Clz, {builder.builtin(Builtin::GroupCountX)}) >> 5;
}

bool must_hide(const Inst& inst, Vals x) {
  const Scalar type = inst.type.scalar;
  if (inst.op == Op::Cast) {
    // The elements of a wide access never exist as narrow integers.
    return is_float(type) || (is_narrow(x[0].scalar()) && x[0].op() != Op::Extract);
  }
  return (inst.op == Op::Const || inst.op == Op::RawBitcast) && is_float(type) && !is_narrow(type);
}

}  // namespace

Function expand_instructions(const Function& function, const Extent3& workgroup) {
  return rewrite(function, [&](Builder& builder, const Inst& inst, Vals x) -> std::optional<Val> {
    if (inst.op == Op::Builtin) return expand_id(builder, inst.builtin(), workgroup);
    if (x.empty()) return std::nullopt;
    if (accesses_memory(inst.op) && function.memory(inst).space == Space::Local) {
      return access_local_array(builder, inst, x);
    }
    return is_float(x[0].scalar()) ? expand_float(inst, x) : expand_integer(inst.op, x);
  });
}

Function hide_values(const Function& function) {
  Val zero;
  const auto hide = [&](Val value) {
    const Val bits = bits_in(value);
    const Scalar word = widened(bits.scalar());
    return raw_bitcast(value.scalar(), cast(bits.scalar(), cast(word, bits) + cast(word, zero)));
  };
  return rewrite(function, [&](Builder& builder, const Inst& inst, Vals x) -> std::optional<Val> {
    if (!zero.is_placed()) zero = hidden_zero(builder);
    const Scalar type = inst.type.scalar;
    if (is_sign_mask(inst)) {
      // A shift, as a sum could be reassociated until the mask stood alone again.
      const Scalar word = unsigned_of(type);
      const Val sign = cast(type, sign_bit_of(type) >> cast(word, zero));
      return inst.immediate == sign_bit_of(type) ? sign : ~sign;
    }
    if (starts_below_zero(inst, x)) {
      std::vector<Val> operands(x.begin(), x.end());
      operands[0] = hide(x[0]);
      return builder.emit(inst.op, operands);
    }
    if (orders_i64_and_constant(inst, x)) return builder.emit(inst.op, {hide(x[0]), hide(x[1])});
    if (must_hide(inst, x)) return hide(builder.emit(inst.op, x, type, inst.immediate));
    return std::nullopt;
  });
}

Function separate_loads(const Function& function) {
  Val zero;
  return rewrite(function, [&](Builder& builder, const Inst& inst, Vals x) -> std::optional<Val> {
    if (!zero.is_placed()) zero = hidden_zero(builder) & builder.builtin(Builtin::LocalIndex);
    if (!reads_memory(inst.op) || function.memory(inst).space == Space::Local) return std::nullopt;
    std::vector<Val> operands(x.begin(), x.end());
    operands[0] = x[0] + zero;
    return builder.emit(inst.op, operands, inst.type, inst.immediate);
  });
}

}  // namespace vyre::shader
