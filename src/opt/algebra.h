// Builds pure instructions in their simplest form. No rule changes a bit of any result.
#pragma once

#include "opt/known_values.h"

namespace vyre {

class Algebra {
 public:
  Algebra(Builder& builder, KnownValues& known) : b_(builder), known_(known) {}

  // A constant, an earlier value, or else a new instruction.
  Val make(Op op, Type type, std::uint64_t immediate, Vals operands);
  // The constant that the value is known to be here, or else the value.
  Val resolve(Val value);
  bool is_less(Val a, Val b) const;  // Provably, for integers.

 private:
  Val make(Op op, Val a, Val b);
  Val make(Op op, Val a, std::uint64_t bits) {
    return make(op, a, b_.constant({a.scalar(), bits}));
  }
  std::optional<bool> known_order(Op op, Val a, Val b) const;

  std::optional<Val> fold(Op op, Scalar type, Vals x);
  std::optional<Val> reduce(Op op, Type type, std::uint64_t immediate, Vals x);
  std::optional<Val> reduce_bits(Op op, Val a, Val b);
  std::optional<Val> reduce_bits_by_constant(Op op, Val a, std::uint64_t c);
  std::optional<Val> reduce_float(Op op, Val a, Literal c);
  std::optional<Val> reduce_select(Val condition, Val a, Val b);

  Builder& b_;
  KnownValues& known_;
};

}  // namespace vyre
