#include "ir/instruction.h"

#include <algorithm>

#include "ir/reduction.h"
#include "support/error.h"

namespace vyre {
namespace {

std::string_view describe(Domain domain) {
  switch (domain) {
    case Domain::Any: return "a scalar";
    case Domain::Number: return "a number";
    case Domain::Integer: return "an integer";
    case Domain::Float: return "a float";
    case Domain::Bits: return "an integer or a bool";
    case Domain::WideInteger: return "a 32-bit or 64-bit integer";
    case Domain::WideNumber: return "a 32-bit or 64-bit number";
  }
  internal_error("unknown domain");
}

// The checks from which each Form's type rule is made.
class Signature {
 public:
  Signature(Op op, std::span<const Type> operands) : info_(info(op)), operands_(operands) {}

  void count(std::size_t expected) const {
    if (operands_.size() == expected) return;
    throw bad_input("'{}' takes {} operand{}, not {}", info_.spelling, expected,
                    expected == 1 ? "" : "s", operands_.size());
  }

  Type in_domain(Type type) const {
    if (!type.is_scalar() || !admits(info_.domain, type.scalar)) {
      reject(describe(info_.domain), type);
    }
    return type;
  }

  Type vector(Type type) const {
    if (!type.is_vector() || type.width > Type::kMaxWidth) reject("2 to 16 elements", type);
    return type;
  }

  void exactly(std::size_t position, Type expected) const {
    if (operands_[position] != expected) reject(to_string(expected), operands_[position]);
  }

  // The type that the operands from `first` on share.
  Type common(std::size_t first = 0) const {
    for (const Type type : operands_.subspan(first)) {
      if (type == operands_[first]) continue;
      throw bad_input("'{}' needs operands of one type, but has {} and {}", info_.spelling,
                      to_string(operands_[first]), to_string(type))
          .with_remedy(fmt::format("types never convert implicitly; cast one, as in {}(v)",
                                   to_string(operands_[first])));
    }
    return in_domain(operands_[first]);
  }

  Type alike(std::size_t expected) const {
    count(expected);
    return common();
  }

  // The type that a memory access moves.
  Type access(Type loaded) const {
    const std::size_t values = value_operand_count(info_.op);
    if (operands_.size() < values) count(values);
    const std::size_t rank = operands_.size() - values;
    for (const Type index : operands_.first(rank)) {
      if (index == Scalar::U32) continue;
      throw bad_input("an index must be u32, not {}", to_string(index))
          .with_remedy("cast it, as in u32(i)");
    }
    const Type moved = values == 0 ? loaded : operands_.back();
    if (moved.is_vector() && info_.effect != Effect::Atomic) return vector(moved);
    return values == 0 ? in_domain(moved) : common(rank);
  }

  Type reinterpreted_as(Type target) const {
    if (size_of(alike(1).scalar) != size_of(in_domain(target).scalar)) {
      throw bad_input("cannot bitcast {} to {}, as their sizes differ", to_string(operands_[0]),
                      to_string(target));
    }
    return target;
  }

 private:
  [[noreturn]] void reject(std::string_view expected, Type actual) const {
    throw bad_input("'{}' needs {}, not {}", info_.spelling, expected, to_string(actual));
  }

  const OpInfo& info_;
  std::span<const Type> operands_;
};

}  // namespace

std::optional<Op> op_named(std::string_view spelling) {
  for (const OpInfo& row : kOps) {
    if (row.spelling == spelling) return row.op;
  }
  return std::nullopt;
}

bool admits(Domain domain, Scalar type) {
  switch (domain) {
    case Domain::Any: return true;
    case Domain::Number: return type != Scalar::Bool;
    case Domain::Integer: return is_integer(type);
    case Domain::Float: return is_float(type);
    case Domain::Bits: return !is_float(type);
    case Domain::WideInteger: return is_integer(type) && size_of(type) >= 4;
    case Domain::WideNumber: return size_of(type) >= 4;
  }
  return false;
}

Type result_type(Op op, std::span<const Type> operands, Type declared) {
  const Signature check(op, operands);
  switch (info(op).form) {
    case Form::Leaf:
      check.count(0);
      return op == Op::Const || op == Op::Param ? check.in_domain(declared) : Scalar::U32;
    case Form::Unary:
    case Form::Declare:
    case Form::Get: return check.alike(1);
    case Form::Binary: return check.alike(2);
    case Form::Ternary: return check.alike(3);
    case Form::Compare: check.alike(2); return Scalar::Bool;
    case Form::Select:
      check.count(3);
      check.exactly(0, Scalar::Bool);
      return check.common(1);
    case Form::Cast: check.alike(1); return check.in_domain(declared);
    case Form::Bitcast: return check.reinterpreted_as(declared);
    case Form::Pack:
      check.count(std::clamp<std::size_t>(operands.size(), 2, Type::kMaxWidth));
      return {check.common().scalar, static_cast<std::uint32_t>(operands.size())};
    case Form::Extract: check.count(1); return check.vector(operands[0]).scalar;
    case Form::Set: check.alike(2); return {};
    case Form::Load:
    case Form::Update:
    case Form::CompareExchange: return check.access(declared);
    case Form::Store: check.access(declared); return {};
    case Form::Shuffle:
      check.count(2);
      check.exactly(1, Scalar::U32);
      return check.in_domain(operands[0]);
    case Form::Ballot:
    case Form::Condition:
      check.count(1);
      check.exactly(0, Scalar::Bool);
      return op == Op::Ballot ? Type(Scalar::U32) : Type();
    case Form::Marker: check.count(0); return {};
    case Form::Report:
      for (const Type type : operands) check.in_domain(type);
      return {};
  }
  internal_error("unknown instruction form");
}

Op combiner_of(Op reduction) {
  if (reduction == Op::AxisSum) return Op::Add;
  return reduction == Op::AxisMin ? Op::Min : Op::Max;
}

Literal neutral_of(Op reduction, Scalar type) {
  if (reduction == Op::AxisSum) return {type, is_float(type) ? sign_bit_of(type) : 0};
  return reduction == Op::AxisMin ? Literal::highest(type) : Literal::lowest(type);
}

Literal empty_result_of(Op reduction, Scalar type) {
  return reduction == Op::AxisSum ? Literal{type, 0} : neutral_of(reduction, type);
}

}  // namespace vyre
