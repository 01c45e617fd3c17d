// True values of the math library's functions, errors in ulps, and arguments worth trying. Shared
// by the tests and by bench/math_accuracy.cpp.
#pragma once

#include <mpfr.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <random>
#include <string>
#include <vector>

#include "ir/tensor.h"
#include "support/error.h"

namespace vyre::math_reference {

struct MathFunction {
  const char* name;
  int (*unary)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);
  double (*host)(double);
  int parity = 0;  // f(-x) = parity * f(x), unless it is 0.
  int (*binary)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t) = nullptr;
};

// MPFR's own gives +inf for -0, where IEEE 754 has -inf.
inline int reciprocal_root(mpfr_ptr y, mpfr_srcptr x, mpfr_rnd_t rounding) {
  mpfr_sqrt(y, x, rounding);
  return mpfr_ui_div(y, 1, y, rounding);
}

inline const std::array<MathFunction, 19> kFunctions = {{
    {"exp", mpfr_exp, ::exp},
    {"exp2", mpfr_exp2, ::exp2},
    {"expm1", mpfr_expm1, ::expm1},
    {"log", mpfr_log, ::log},
    {"log2", mpfr_log2, ::log2},
    {"log1p", mpfr_log1p, ::log1p},
    {"pow", nullptr, nullptr, 0, mpfr_pow},
    {"sin", mpfr_sin, ::sin, -1},
    {"cos", mpfr_cos, ::cos, 1},
    {"tan", mpfr_tan, ::tan, -1},
    {"asin", mpfr_asin, ::asin, -1},
    {"acos", mpfr_acos, ::acos},
    {"atan", mpfr_atan, ::atan, -1},
    {"atan2", nullptr, nullptr, 0, mpfr_atan2},
    {"sinh", mpfr_sinh, ::sinh, -1},
    {"cosh", mpfr_cosh, ::cosh, 1},
    {"tanh", mpfr_tanh, ::tanh, -1},
    {"erf", mpfr_erf, ::erf, -1},
    {"rsqrt", reciprocal_root, [](double x) { return 1 / std::sqrt(x); }},
}};

inline const MathFunction& function_named(std::string_view name) {
  for (const MathFunction& function : kFunctions) {
    if (function.name == name) return function;
  }
  throw bad_input("the math library has no function '{}'", name);
}

// A Program from the inputs `a` and, for two arguments, `b` to the function of them.
inline std::string source_of(const MathFunction& function, Scalar type) {
  const std::string buffer = ": " + std::string(name_of(type)) + "[n]\n";
  return "in a" + buffer + (function.binary ? "in b" + buffer : "") + "out y" + buffer +
         "y = " + function.name + (function.binary ? "(a, b)\n" : "(a)\n");
}

inline long double true_value(const MathFunction& function, double a, double b) {
  constexpr mpfr_prec_t kBits = 96;
  MPFR_DECL_INIT(first, kBits);
  MPFR_DECL_INIT(second, kBits);
  MPFR_DECL_INIT(result, kBits);
  mpfr_set_d(first, a, MPFR_RNDN);
  mpfr_set_d(second, b, MPFR_RNDN);
  if (function.binary) {
    function.binary(result, first, second, MPFR_RNDN);
  } else {
    function.unary(result, first, MPFR_RNDN);
  }
  return mpfr_get_ld(result, MPFR_RNDN);
}

// In units of the last place of the true value. A wrong sign, and any miss of a NaN, a zero or a
// sure overflow, is an infinite error.
template <typename Real, typename Wider>
double ulp_error(Real actual, Wider truth) {
  using Limits = std::numeric_limits<Real>;
  constexpr double kWrong = std::numeric_limits<double>::infinity();
  if (std::isnan(truth) || std::isnan(actual)) {
    return std::isnan(truth) && std::isnan(actual) ? 0 : kWrong;
  }
  if (std::signbit(actual) != std::signbit(truth)) return kWrong;
  const Wider overflow = std::ldexp(Wider{1}, Limits::max_exponent);
  if (truth == 0 || std::abs(truth) >= overflow) {
    return actual == static_cast<Real>(truth) ? 0 : kWrong;
  }
  const int exponent = std::max(std::ilogb(truth), Limits::min_exponent - 1);
  const Wider distance = std::abs(std::min<Wider>(std::abs(actual), overflow) - std::abs(truth));
  return static_cast<double>(std::ldexp(distance, Limits::digits - 1 - exponent));
}

struct WorstCase {
  double error = 0;
  double a = 0;
  double b = 0;

  void include(const WorstCase& other) {
    if (other.error > error) *this = other;
  }
};

template <typename Real>
struct Arguments {
  std::vector<Real> a;
  std::vector<Real> b;

  void add(double first, double second) {
    a.push_back(static_cast<Real>(first));
    b.push_back(static_cast<Real>(second));
  }
};

// Special values, the borders between an algorithm's cases, and the hardest angles to reduce.
template <typename Real>
std::vector<Real> edge_values() {
  using Limits = std::numeric_limits<Real>;
  const double largest = Limits::max();
  std::vector<Real> values = {Limits::quiet_NaN()};
  for (const double edge :
       {0.0, 0.5, 0.625, 1.0, 2.0, 3.0, std::numbers::sqrt2, std::numbers::pi / 2, 0x1p17, 0x1p36,
        0x1.f37c8ap95, 0x1.6ac5b262ca1ffp849, 2 / double{Limits::epsilon()}, double{Limits::min()},
        largest, std::log(largest), std::log(largest) + std::numbers::ln2,
        std::log(double{Limits::denorm_min()}), double{Limits::max_exponent}}) {
    const auto value = static_cast<Real>(std::min(edge, largest));
    for (const Real near :
         {std::nextafter(value, Real{0}), value, std::nextafter(value, Limits::infinity())}) {
      values.insert(values.end(), {near, -near});
    }
  }
  return values;
}

// Every edge value, or every pair of them.
template <typename Real>
Arguments<Real> edge_arguments(const MathFunction& function) {
  Arguments<Real> arguments;
  const std::vector<Real> edges = edge_values<Real>();
  for (const Real b : function.binary ? edges : std::vector<Real>{0}) {
    for (const Real a : edges) arguments.add(a, b);
  }
  return arguments;
}

// Of every magnitude, and dense where the functions change fastest or cancel.
template <typename Real>
Arguments<Real> random_arguments(const MathFunction& function, std::size_t count,
                                 std::uint64_t seed) {
  using Limits = std::numeric_limits<Real>;
  constexpr double kLeastExponent = Limits::min_exponent - Limits::digits - 1;
  std::mt19937_64 random(seed);
  const auto uniform = [&](double low, double high) {
    return low + (high - low) * (static_cast<double>(random() >> 11) * 0x1p-53);
  };
  const auto power = [&](double low, double high) {
    const double sign = random() % 2 == 0 ? 1 : -1;
    return sign * std::exp2(uniform(low, high));
  };
  const auto argument = [&]() -> double {
    switch (random() % 8) {
      case 0: return power(kLeastExponent, Limits::max_exponent);
      case 1: return power(-Limits::digits, Limits::digits);
      case 2: return uniform(kLeastExponent, Limits::max_exponent + 2) * std::numbers::ln2;
      case 3: return 1 + power(-Limits::digits, 0);
      case 4: return std::round(power(0, 40)) * std::numbers::pi / 2;
      case 5: return uniform(-7, 7);
      default: return power(-3, 1);
    }
  };

  Arguments<Real> arguments;
  const bool is_pow = function.binary == mpfr_pow;
  for (std::size_t k = 0; k < count; ++k) {
    const auto a = static_cast<Real>(argument());
    if (k % 4 == 0) {
      arguments.add(a, k % 8 == 0 ? argument() : std::round(argument()));
    } else if (is_pow) {  // So that the result is anywhere in the range of the type.
      const double base = std::abs(a);
      arguments.add(base, uniform(kLeastExponent, Limits::max_exponent) / std::log2(base));
    } else {
      arguments.add(a, a * power(-3, 3));
    }
  }
  return arguments;
}

template <typename Real>
inline constexpr Scalar kScalarOf = sizeof(Real) == 4 ? Scalar::F32 : Scalar::F64;

template <typename Element>
Tensor tensor_of(const std::vector<Element>& values, Scalar type = kScalarOf<Element>) {
  return {type, {values.size()}, Bytes::copy_of(std::as_bytes(std::span(values)))};
}

template <typename Real>
Tensors inputs_of(const MathFunction& function, const Arguments<Real>& arguments) {
  Tensors inputs = {{"a", tensor_of(arguments.a)}};
  if (function.binary) inputs.push_back({"b", tensor_of(arguments.b)});
  return inputs;
}

template <typename Real>
WorstCase case_at(const MathFunction& function, const Arguments<Real>& arguments,
                  const Tensor& results, std::size_t k) {
  const double a = arguments.a[k];
  const double b = arguments.b[k];
  const auto actual = static_cast<Real>(results.at(k).as_double());
  return {ulp_error(actual, true_value(function, a, b)), a, b};
}

}  // namespace vyre::math_reference
