// Random scalar instructions, which read alike in kernels and on tensors.
#pragma once

#include <string>
#include <vector>

#include "ir/instruction.h"
#include "testing/values.h"

namespace vyre::testing {

struct Signature {
  Op op = Op::Add;
  std::vector<Scalar> operands;
  Scalar result = Scalar::U32;
};

// A row of the instruction table that is pure, on an operand of this type. `types` are those that
// it prefers to cast to. The math library takes long to compile, so each use of it takes one from
// `library_budget`.
Signature random_signature(Random& random, Scalar type, const std::vector<Scalar>& types,
                           int& library_budget);
std::string spell_call(const Signature& signature, const std::vector<std::string>& operands);

std::string random_literal(Random& random, Scalar type);  // "f32(-0.0)"
std::string random_seed(Random& random);

}  // namespace vyre::testing
