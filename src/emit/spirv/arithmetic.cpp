#include <spirv/unified1/GLSL.std.450.h>

#include "emit/spirv/context.h"
#include "support/error.h"

namespace vyre::spirv {
namespace {

// Either a core instruction or one of GLSL's.
struct Opcode {
  constexpr Opcode(spv::Op core = spv::OpNop) : core(core) {}
  constexpr Opcode(GLSLstd450 extended) : core(spv::OpExtInst), extended(extended) {}
  spv::Op core;
  GLSLstd450 extended = GLSLstd450Bad;
};

struct Row {
  Op op;
  Opcode for_unsigned;
  Opcode for_signed;
  Opcode for_float;
  Opcode for_bool;
};

constexpr Row kRows[] = {
    {Op::Add, spv::OpIAdd, spv::OpIAdd, spv::OpFAdd},
    {Op::Sub, spv::OpISub, spv::OpISub, spv::OpFSub},
    {Op::Mul, spv::OpIMul, spv::OpIMul, spv::OpFMul},
    {Op::Div, spv::OpUDiv, spv::OpSDiv, spv::OpFDiv},
    {Op::Rem, spv::OpUMod},
    {Op::Min, GLSLstd450UMin, GLSLstd450SMin},
    {Op::Max, GLSLstd450UMax, GLSLstd450SMax},
    {Op::Neg, spv::OpSNegate, spv::OpSNegate},
    {Op::Abs, spv::OpCopyObject, GLSLstd450SAbs},
    {Op::And, spv::OpBitwiseAnd, spv::OpBitwiseAnd, {}, spv::OpLogicalAnd},
    {Op::Or, spv::OpBitwiseOr, spv::OpBitwiseOr, {}, spv::OpLogicalOr},
    {Op::Xor, spv::OpBitwiseXor, spv::OpBitwiseXor, {}, spv::OpLogicalNotEqual},
    {Op::Not, spv::OpNot, spv::OpNot, {}, spv::OpLogicalNot},
    {Op::Shl, spv::OpShiftLeftLogical, spv::OpShiftLeftLogical},
    {Op::Shr, spv::OpShiftRightLogical, spv::OpShiftRightArithmetic},
    {Op::Popcount, spv::OpBitCount, spv::OpBitCount},
    {Op::ReverseBits, spv::OpBitReverse, spv::OpBitReverse},
    {Op::Eq, spv::OpIEqual, spv::OpIEqual, spv::OpFOrdEqual, spv::OpLogicalEqual},
    {Op::Ne, spv::OpINotEqual, spv::OpINotEqual, spv::OpFUnordNotEqual, spv::OpLogicalNotEqual},
    {Op::Lt, spv::OpULessThan, spv::OpSLessThan, spv::OpFOrdLessThan},
    {Op::Le, spv::OpULessThanEqual, spv::OpSLessThanEqual, spv::OpFOrdLessThanEqual},
    {Op::Select, spv::OpSelect, spv::OpSelect, spv::OpSelect, spv::OpSelect},
    {Op::Fma, {}, {}, GLSLstd450Fma},
    {Op::Sqrt, {}, {}, GLSLstd450Sqrt},
    {Op::Floor, {}, {}, GLSLstd450Floor},
    {Op::Ceil, {}, {}, GLSLstd450Ceil},
    {Op::Trunc, {}, {}, GLSLstd450Trunc},
    {Op::Round, {}, {}, GLSLstd450RoundEven},
};

Opcode opcode_for(Op op, Scalar type) {
  for (const Row& row : kRows) {
    if (row.op != op) continue;
    if (type == Scalar::Bool) return row.for_bool;
    return is_float(type) ? row.for_float : is_signed(type) ? row.for_signed : row.for_unsigned;
  }
  return {};
}

Id print(Code& code, Opcode opcode, Id type, const Words& operands) {
  return opcode.core == spv::OpExtInst
             ? code.compute(spv::OpExtInst, type, {code.module().glsl(), opcode.extended}, operands)
             : code.compute(opcode.core, type, {}, operands);
}

Id print_integer_cast(Code& code, Scalar to, Scalar from, Id value) {
  Module& module = code.module();
  if (is_narrow(to)) {
    return code.compute(spv::OpBitwiseAnd, to, {value, module.constant(to, mask_of(to))});
  }
  if (is_narrow(from) && is_signed(from)) {
    return code.compute(spv::OpBitFieldSExtract, to,
                        {value, module.u32(0), module.u32(bits_of(from))});
  }
  if (module.type(to) == module.type(from)) return value;
  return code.compute(is_signed(from) ? spv::OpSConvert : spv::OpUConvert, to, {value});
}

Id print_cast(Code& code, Scalar to, Scalar from, Id value) {
  Module& module = code.module();
  if (!is_float(from)) {
    if (!is_float(to)) return print_integer_cast(code, to, from, value);
    return code.compute(is_signed(from) ? spv::OpConvertSToF : spv::OpConvertUToF, to, {value});
  }
  if (!is_float(to)) {
    return code.compute(is_signed(to) ? spv::OpConvertFToS : spv::OpConvertFToU, to, {value});
  }
  if (from == Scalar::F16) {
    const Id pair = print(code, GLSLstd450UnpackHalf2x16, module.vector(Scalar::F32, 2), {value});
    return code.compute(spv::OpCompositeExtract, to, {pair, 0});
  }
  if (to == Scalar::F16) {
    const Id pair = code.compute(spv::OpCompositeConstruct, module.vector(Scalar::F32, 2),
                                 {value, module.constant(Scalar::F32, 0)});
    return print(code, GLSLstd450PackHalf2x16, module.type(to), {pair});
  }
  return code.compute(spv::OpFConvert, to, {value});
}

}  // namespace

Id print_arithmetic(Code& code, Op op, Scalar result, Scalar operand, const Words& operands) {
  Module& module = code.module();
  const Id type = module.type(result);
  if (op == Op::Cast) return print_cast(code, result, operand, operands[0]);
  if (op == Op::RawBitcast) {
    return type == module.type(operand) ? operands[0] : print(code, spv::OpBitcast, type, operands);
  }
  if (op == Op::Clz) {
    const Id highest = print(code, GLSLstd450FindUMsb, type, operands);  // -1 for 0.
    return code.compute(spv::OpISub, type, {module.u32(31), highest});
  }
  const Opcode opcode = opcode_for(op, operand);
  if (opcode.core == spv::OpNop) {
    internal_error(fmt::format("'{}' of {} reached SPIR-V", info(op).spelling, name_of(operand)));
  }
  const Id id = print(code, opcode, type, operands);
  if (is_float(operand) && op != Op::Select) module.decorate(id, spv::DecorationNoContraction);
  return id;
}

}  // namespace vyre::spirv
