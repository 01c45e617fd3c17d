#include <doctest/doctest.h>

#include "frontend/frontend.h"
#include "interp/interpreter.h"
#include "math_reference.h"
#include "ops/library.h"

namespace vyre {
namespace {

using namespace math_reference;

Tensor run(const MathFunction& function, const Tensors& inputs) {
  const std::string source = source_of(function, inputs[0].tensor.element);
  const Program program = build_program({"math.vyre", source}, standard_ops()).program;
  return interpret(program, standard_ops(), inputs).run.outputs[0].tensor;
}

template <typename Real>
void check_error(const MathFunction& function, const Arguments<Real>& arguments, double bound) {
  const Tensor results = run(function, inputs_of(function, arguments));
  WorstCase worst;
  for (std::size_t k = 0; k < arguments.a.size(); ++k) {
    worst.include(case_at(function, arguments, results, k));
  }
  INFO(fmt::format("{} of {:a}, {:a}", function.name, worst.a, worst.b));
  CHECK(worst.error <= bound);
}

TEST_CASE("every library instruction has a reference, and a definition from exact operations") {
  std::size_t count = 0;
  for (const OpInfo& row : kOps) {
    if (row.effect != Effect::Library) continue;
    REQUIRE(count < kFunctions.size());
    CHECK(kFunctions[count++].name == row.spelling);
    for (const Scalar type : {Scalar::F32, Scalar::F64}) {
      CHECK_FALSE(standard_ops().math(row.op, type).contains(Effect::Library));
    }
    const Function& single = standard_ops().math(row.op, Scalar::F32);
    CHECK(std::none_of(single.body.begin(), single.body.end(),
                       [](const Inst& inst) { return size_of(inst.type.scalar) == 8; }));
    const bool reduces_angles = row.op == Op::Sin || row.op == Op::Cos || row.op == Op::Tan;
    CHECK(single.contains(Op::If) == reduces_angles);
  }
}

TEST_CASE("exp takes 16 instructions") {
  const Function& exp = standard_ops().math(Op::Exp, Scalar::F32);
  const auto costs_anything = [&](const Inst& inst) {
    if (inst.op == Op::Neg) return !exp.literal(exp.operands(inst)[0]);
    return !is_leaf(inst.op) && inst.op != Op::RawBitcast && inst.op != Op::Yield;
  };
  CHECK(std::count_if(exp.body.begin(), exp.body.end(), costs_anything) == 16);
}

TEST_CASE("the error measure sees what it should") {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  CHECK(ulp_error(1.0F + 0x1p-23F, 1.0) == 1);
  CHECK(ulp_error(1.0F, 1 - 0x1p-23) == 2);
  CHECK(ulp_error(0.0F, 0x1p-150) == 0.5);
  CHECK(ulp_error(kInfinity, 1e39) == 0);
  CHECK(ulp_error(std::numeric_limits<float>::max(), 1e39) == kInfinity);
  CHECK(ulp_error(0.0F, -0.0) == kInfinity);
  CHECK(ulp_error(std::nanf(""), 1.0) == kInfinity);
}

TEST_CASE_TEMPLATE("each function is within 2 ulp of MPFR", Real, float, double) {
  for (const MathFunction& function : kFunctions) {
    check_error(function, edge_arguments<Real>(function), 2);
    check_error(function, random_arguments<Real>(function, 4000, 1), 2);
  }
}

TEST_CASE_TEMPLATE("an angle of every exponent is reduced rightly", Real, float, double) {
  Arguments<Real> angles;
  for (int exponent = 0; exponent < std::numeric_limits<Real>::max_exponent; ++exponent) {
    angles.add(std::ldexp(std::numbers::sqrt3, exponent), 0);
  }
  for (const char* name : {"sin", "cos", "tan"}) check_error(function_named(name), angles, 2);
}

TEST_CASE_TEMPLATE("results that users expect to be exact are", Real, float, double) {
  using Limits = std::numeric_limits<Real>;
  Arguments<Real> exponents;
  Arguments<Real> powers_of_two;
  for (int k = Limits::min_exponent - Limits::digits; k < Limits::max_exponent; ++k) {
    exponents.add(k, 0);
    powers_of_two.add(std::ldexp(1.0, k), 0);
  }
  check_error(function_named("exp2"), exponents, 0);
  check_error(function_named("log2"), powers_of_two, 0);

  Arguments<Real> whole_powers;
  for (int base = -300; base <= 300; ++base) {
    whole_powers.add(base * base, 0.5);
    for (int k = 0; k < 60 && std::abs(std::pow(base, k)) < 2 / Limits::epsilon(); ++k) {
      whole_powers.add(base, k);
    }
  }
  check_error(function_named("pow"), whole_powers, 0);

  const Arguments<Real> zeros = {{0, -Real{0}}, {0, 0}};
  for (const char* name : {"exp", "cos", "cosh"}) check_error(function_named(name), zeros, 0);
}

TEST_CASE("16-bit floats compute in f32 and round once") {
  for (const Scalar type : {Scalar::F16, Scalar::BF16}) {
    std::vector<std::uint16_t> patterns;
    Arguments<float> widened;
    for (std::uint32_t bits = 0; bits < 0x10000; bits += 31) {
      patterns.push_back(static_cast<std::uint16_t>(bits));
      widened.add(Literal{type, bits}.as_double(), 0);
    }
    const Tensor input = tensor_of(patterns, type);
    for (const char* name : {"exp", "log", "sin"}) {
      const MathFunction& function = function_named(name);
      const Tensor narrow = run(function, {{"a", input}});
      const Tensor wide = run(function, inputs_of(function, widened));
      std::size_t differing = 0;
      for (std::size_t k = 0; k < patterns.size(); ++k) {
        differing += narrow.at(k) != Literal::from_double(type, wide.at(k).as_double());
      }
      CHECK(differing == 0);
    }
  }
}

}  // namespace
}  // namespace vyre
