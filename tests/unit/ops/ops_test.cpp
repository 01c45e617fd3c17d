// Every op against plain C++.

#include <doctest/doctest.h>

#include <bit>
#include <cmath>
#include <numbers>
#include <random>
#include <set>

#include "interp/interpreter.h"
#include "ir/graph_builder.h"
#include "ir/verifier.h"
#include "math_reference.h"
#include "ops/library.h"

namespace vyre {
namespace {

using math_reference::tensor_of;
using Extents = std::vector<std::uint64_t>;
using Numbers = std::vector<double>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

Tensor tensor(Scalar type, Extents shape, const Numbers& values) {
  Tensor result = {type, std::move(shape), Bytes::zeros(values.size() * size_of(type))};
  for (std::size_t k = 0; k < values.size(); ++k) {
    const Literal value = is_float(type)
                              ? Literal::from_double(type, values[k])
                              : Literal::from_integer(type, static_cast<std::int64_t>(values[k]));
    value.store(result.data.data() + k * size_of(type));
  }
  return result;
}

// A Program that holds one call, on inputs of these types.
Program program_of(std::string_view op, const std::vector<TensorType>& types,
                   std::vector<Attribute> attributes = {}) {
  Program program;
  FreshNames names;
  std::vector<Operand> operands;
  operands.reserve(types.size());
  for (const TensorType& type : types) {
    operands.emplace_back(program.buffers.add({names.take("x"), Role::In, type}));
  }
  GraphBuilder graph(program, program.steps, names, standard_ops());
  program.buffers[graph.call(op, operands, std::move(attributes))].role = Role::Out;
  return program;
}

Tensor run(std::string_view op, const std::vector<Tensor>& operands,
           std::vector<Attribute> attributes = {}) {
  std::vector<TensorType> types;
  Tensors inputs;
  FreshNames names;
  for (const Tensor& operand : operands) {
    types.push_back({operand.element, {operand.shape.begin(), operand.shape.end()}});
    inputs.push_back({names.take("x"), operand});
  }
  Program program = program_of(op, types, std::move(attributes));
  expand_calls(program, standard_ops());
  verify(program, standard_ops());
  return interpret(program, standard_ops(), inputs).run.outputs[0].tensor;
}

// Equal texts mean equal bits, and a failure shows the values.
std::string text(const Tensor& values) {
  std::string result = to_string({values.element, {values.shape.begin(), values.shape.end()}});
  for (std::uint64_t k = 0; k < values.count(); ++k) result += " " + to_string(values.at(k));
  return result;
}

std::string error_of(std::string_view op, const std::vector<TensorType>& types,
                     std::vector<Attribute> attributes = {}) {
  try {
    program_of(op, types, std::move(attributes));
  } catch (const Error& error) {
    return error.message;
  }
  return "no error";
}

Numbers random_numbers(std::size_t count, double bound) {
  std::mt19937 random(count);
  Numbers values(count);
  for (double& value : values) {
    value = static_cast<float>((static_cast<double>(random()) * 0x1p-31 - 1) * bound);
  }
  return values;
}

// The documented order of a sum.
float ordered_sum(std::vector<float> values) {
  if (values.empty()) return 0;
  std::vector<float> totals;
  values.resize((values.size() + 1023) / 1024 * 1024, -0.0F);
  for (std::size_t block = 0; block < values.size(); block += 1024) {
    for (std::size_t half = 512; half > 0; half /= 2) {
      for (std::size_t i = block; i < block + half; ++i) values[i] += values[i + half];
    }
    totals.push_back(values[block]);
  }
  return totals.size() == 1 ? totals[0] : ordered_sum(totals);
}

struct Elementwise {
  const char* op;
  Scalar operand;
  Scalar result;
  double (*reference)(double a, double b);
};

template <typename Integer>
Integer as(double value) {
  return static_cast<Integer>(value);
}

double truth(bool value) { return value ? 1 : 0; }

double reversed(double value) {
  unsigned result = 0;
  for (unsigned bit = 0; bit < 8; ++bit) result |= (as<unsigned>(value) >> bit & 1) << (7 - bit);
  return result;
}

constexpr Scalar kF32 = Scalar::F32;
constexpr Scalar kI32 = Scalar::I32;
constexpr Scalar kU8 = Scalar::U8;
constexpr Scalar kBool = Scalar::Bool;
using Byte = std::uint8_t;

constexpr Elementwise kElementwise[] = {
    {"add", kF32, kF32, [](double a, double b) { return a + b; }},
    {"sub", kF32, kF32, [](double a, double b) { return a - b; }},
    {"mul", kF32, kF32, [](double a, double b) { return a * b; }},
    {"div", kF32, kF32, [](double a, double b) { return a / b; }},
    {"min", kF32, kF32, [](double a, double b) { return std::min(a, b); }},
    {"max", kF32, kF32, [](double a, double b) { return std::max(a, b); }},
    {"copysign", kF32, kF32, [](double a, double b) { return std::copysign(a, b); }},
    {"neg", kF32, kF32, [](double a, double) { return -a; }},
    {"abs", kF32, kF32, [](double a, double) { return std::abs(a); }},
    {"sqrt", kF32, kF32, [](double a, double) { return std::sqrt(a); }},
    {"floor", kF32, kF32, [](double a, double) { return std::floor(a); }},
    {"ceil", kF32, kF32, [](double a, double) { return std::ceil(a); }},
    {"trunc", kF32, kF32, [](double a, double) { return std::trunc(a); }},
    {"round", kF32, kF32, [](double a, double) { return std::nearbyint(a); }},
    {"copy", kF32, kF32, [](double a, double) { return a; }},
    {"relu", kF32, kF32, [](double a, double) { return std::max(a, 0.0); }},
    {"eq", kF32, kBool, [](double a, double b) { return truth(a == b); }},
    {"ne", kF32, kBool, [](double a, double b) { return truth(a != b); }},
    {"lt", kF32, kBool, [](double a, double b) { return truth(a < b); }},
    {"le", kF32, kBool, [](double a, double b) { return truth(a <= b); }},
    {"gt", kF32, kBool, [](double a, double b) { return truth(a > b); }},
    {"ge", kF32, kBool, [](double a, double b) { return truth(a >= b); }},
    {"rem", kI32, kI32, [](double a, double b) { return std::fmod(a, b); }},
    {"mul_high", kU8, kU8, [](double a, double b) { return std::floor(a * b / 256); }},
    {"and", kI32, kI32, [](double a, double b) -> double { return as<int>(a) & as<int>(b); }},
    {"or", kI32, kI32, [](double a, double b) -> double { return as<int>(a) | as<int>(b); }},
    {"xor", kI32, kI32, [](double a, double b) -> double { return as<int>(a) ^ as<int>(b); }},
    {"not", kI32, kI32, [](double a, double) { return -1 - a; }},
    {"shl", kU8, kU8, [](double a, double b) { return std::ldexp(a, as<int>(b) % 8); }},
    {"shr", kU8, kU8, [](double a, double b) { return std::ldexp(a, -as<int>(b) % 8); }},
    {"rotl", kU8, kU8,
     [](double a, double b) -> double { return std::rotl(as<Byte>(a), as<int>(b)); }},
    {"rotr", kU8, kU8,
     [](double a, double b) -> double { return std::rotr(as<Byte>(a), as<int>(b)); }},
    {"popcount", kU8, kU8, [](double a, double) -> double { return std::popcount(as<Byte>(a)); }},
    {"clz", kU8, kU8, [](double a, double) -> double { return std::countl_zero(as<Byte>(a)); }},
    {"ctz", kU8, kU8, [](double a, double) -> double { return std::countr_zero(as<Byte>(a)); }},
    {"reverse_bits", kU8, kU8, [](double a, double) { return reversed(a); }},
};

TEST_CASE("elementwise ops broadcast a column with a row") {
  for (const Elementwise& row : kElementwise) {
    const Tensor a = tensor(row.operand, {4, 1}, {-7.5, 2.5, 3, 100.75});
    const Tensor b = tensor(row.operand, {3}, {3, -2.25, 13});
    const bool is_unary = standard_ops().get(row.op).operands.size() == 1;
    const std::uint64_t columns = is_unary ? 1 : 3;
    Numbers expected;
    for (std::uint64_t k = 0; k < 4 * columns; ++k) {
      expected.push_back(row.reference(a.at(k / columns).as_double(), b.at(k % 3).as_double()));
    }
    INFO(std::string(row.op));
    CHECK(text(is_unary ? run(row.op, {a}) : run(row.op, {a, b})) ==
          text(tensor(row.result, {4, columns}, expected)));
  }
}

TEST_CASE("three operands broadcast, scalars among them") {
  const Tensor row = tensor(kF32, {2}, {1 + 0x1p-12, 2});
  CHECK(text(run("fma", {row, row, tensor(kF32, {}, {-1})})) ==
        text(tensor(kF32, {2}, {0x1p-11 + 0x1p-24, 3})));
  CHECK(text(run("select", {tensor(kBool, {2, 1}, {1, 0}), tensor(kI32, {2}, {5, 6}),
                            tensor(kI32, {}, {-1})})) == "i32[2, 2] 5 6 -1 -1");
  CHECK(text(run("add", {tensor(kF32, {0, 1}, {}), row})) == "f32[0, 2]");
}

TEST_CASE("cast converts values and bitcast keeps bits") {
  const Tensor x = tensor(kF32, {3}, {-1.5, 1e10, kNaN});
  CHECK(text(run("cast", {x}, {{"to", kI32}})) == "i32[3] -1 2147483647 0");
  CHECK(text(run("bitcast", {x}, {{"to", Scalar::U32}})) ==
        text(tensor(Scalar::U32, {3}, {0xbfc00000, 0x501502f9, 0x7fc00000})));
}

TEST_CASE("sum and mean follow the documented order") {
  for (const std::size_t count : {1, 2, 31, 1023, 1024, 1025, 5000, 1024 * 1024 + 3}) {
    const Numbers values = random_numbers(count, 100);
    const Tensor x = tensor(kF32, {count}, values);
    const float total = ordered_sum({values.begin(), values.end()});
    CAPTURE(count);
    CHECK(text(run("sum", {x})) == text(tensor(kF32, {}, {total})));
    CHECK(text(run("mean", {x})) == text(tensor(kF32, {}, {total / static_cast<float>(count)})));
  }
}

TEST_CASE("reductions take any axis, and may keep it") {
  const Tensor x = tensor(kI32, {2, 1, 3}, {1, -2, 3, 40, 50, -60});
  const auto along = [](std::int64_t axis) { return Attribute{"axis", axis}; };
  CHECK(text(run("sum", {x})) == "i32[2, 1] 2 30");
  CHECK(text(run("sum", {x}, {along(0)})) == "i32[1, 3] 41 48 -57");
  CHECK(text(run("sum", {x}, {along(1)})) == "i32[2, 3] 1 -2 3 40 50 -60");
  CHECK(text(run("reduce_min", {x}, {{"keepdims", true}})) == "i32[2, 1, 1] -2 -60");
  CHECK(text(run("reduce_max", {x}, {{"keepdims", true}, along(-3)})) == "i32[1, 1, 3] 40 50 3");
  CHECK(text(run("mean", {tensor(kF32, {2, 2}, {1, 2, 4, 8})}, {along(0)})) == "f32[2] 2.5 5");
}

TEST_CASE("narrow types reduce in 32 bits and convert once") {
  CHECK(text(run("sum", {tensor(Scalar::F16, {4}, {2048, 1, 1, 0})})) == "f16 2050");
  CHECK(text(run("mean", {tensor(Scalar::F16, {2}, {60000, 60000})})) == "f16 60000");
  CHECK(text(run("sum", {tensor(kU8, {2}, {200, 100})})) == "u8 44");
}

TEST_CASE("an empty axis gives the identity") {
  const Tensor x = tensor(kF32, {2, 0}, {});
  CHECK(text(run("sum", {x})) == "f32[2] 0 0");
  CHECK(text(run("mean", {x})) == "f32[2] nan nan");
  CHECK(text(run("reduce_min", {x})) == "f32[2] inf inf");
  CHECK(text(run("reduce_max", {x})) == "f32[2] -inf -inf");
  CHECK(text(run("softmax", {x})) == "f32[2, 0]");
  CHECK(text(run("sum", {tensor(kF32, {0, 2}, {})})) == "f32[0]");
  for (const Scalar type : kScalars) {
    if (type == kBool) continue;
    CHECK(run("reduce_min", {tensor(type, {0}, {})}).at(0) == Literal::highest(type));
    CHECK(run("reduce_max", {tensor(type, {0}, {})}).at(0) == Literal::lowest(type));
  }
}

TEST_CASE("softmax is its formula, rounded once for 16-bit floats") {
  for (const Scalar type : {kF32, Scalar::F16, Scalar::BF16}) {
    const Tensor x = tensor(type, {1500}, random_numbers(1500, 5));
    std::vector<float> row;
    row.reserve(x.count());
    for (std::uint64_t k = 0; k < x.count(); ++k) row.push_back(as<float>(x.at(k).as_double()));
    const float peak = *std::max_element(row.begin(), row.end());
    for (float& value : row) value -= peak;
    const Tensor e = run("exp", {tensor_of(row)});
    for (std::size_t k = 0; k < row.size(); ++k) row[k] = as<float>(e.at(k).as_double());
    const float total = ordered_sum(row);
    for (float& value : row) value /= total;
    CHECK(text(run("softmax", {x})) == text(tensor(type, {1500}, {row.begin(), row.end()})));
  }
  const Tensor columns = tensor(kF32, {2, 3}, {7, -kInfinity, -kInfinity, 7, 1e30, -kInfinity});
  CHECK(text(run("softmax", {columns}, {{"axis", std::int64_t{0}}})) ==
        "f32[2, 3] 0.5 0 nan 0.5 1 nan");
}

struct Activation {
  const char* op;
  long double (*reference)(long double);
  double least;  // The range in which the bound holds.
  double ulps;
};

constexpr Activation kActivations[] = {
    {"sigmoid", [](long double x) { return 1 / (1 + std::exp(-x)); }, -80, 4},
    {"silu", [](long double x) { return x / (1 + std::exp(-x)); }, -80, 5},
    {"gelu",
     [](long double x) { return x * std::erfc(-x / std::numbers::sqrt2_v<long double>) / 2; }, -20,
     8},
    {"gelu_tanh",
     [](long double x) {
       const long double u =
           std::sqrt(2 / std::numbers::pi_v<long double>) * (x + 0.044715L * x * x * x);
       return x * (1 + std::tanh(u)) / 2;
     },
     -1.5, 8},
};

TEST_CASE_TEMPLATE("activations are close to their formulas", Real, float, double) {
  for (const Activation& activation : kActivations) {
    std::vector<Real> x;
    for (const double value : random_numbers(5000, 1)) {
      x.push_back(static_cast<Real>(value * value * (value < 0 ? activation.least : 20)));
    }
    const Tensor y = run(activation.op, {tensor_of(x)});
    double worst = 0;
    for (std::size_t k = 0; k < x.size(); ++k) {
      const auto actual = static_cast<Real>(y.at(k).as_double());
      worst = std::max(worst, math_reference::ulp_error(actual, activation.reference(x[k])));
    }
    INFO(std::string(activation.op));
    CHECK(worst <= activation.ulps);
  }
}

TEST_CASE("activations have the right limits") {
  for (const Scalar type : {Scalar::F16, Scalar::BF16, kF32, Scalar::F64}) {
    const Tensor x = tensor(type, {7}, {-kInfinity, -4096, -0.0, 0, 4096, kInfinity, kNaN});
    CHECK(text(run("sigmoid", {x})) == text(tensor(type, {7}, {0, 0, 0.5, 0.5, 1, 1, kNaN})));
    CHECK(text(run("relu", {x})) == text(tensor(type, {7}, {0, 0, 0, 0, 4096, kInfinity, kNaN})));
    for (const char* op : {"silu", "gelu", "gelu_tanh"}) {
      CHECK(text(run(op, {x})) ==
            text(tensor(type, {7}, {-0.0, -0.0, -0.0, 0, 4096, kInfinity, kNaN})));
    }
  }
}

TEST_CASE("no op is without a test") {
  std::set<std::string> tested = {"fma",  "select",     "cast",       "bitcast", "sum",
                                  "mean", "reduce_min", "reduce_max", "softmax"};
  for (const Elementwise& row : kElementwise) tested.insert(row.op);
  for (const Activation& row : kActivations) tested.insert(row.op);
  for (const auto& row : math_reference::kFunctions) tested.insert(row.name);
  for (const auto& entry : standard_ops().all()) {
    INFO(entry.first);
    CHECK(tested.contains(entry.first));
  }
}

TEST_CASE("operands that do not fit get a plain error") {
  const TensorType matrix = {kF32, {Dim::symbol("rows"), 3}};
  const TensorType integers = {kI32, {3}};
  CHECK(error_of("add", {matrix, {kF32, {2}}}) ==
        "cannot broadcast [rows, 3] with [2], as 3 and 2 differ");
  CHECK(error_of("add", {matrix, {kF32, {Dim::symbol("n"), 1}}}) ==
        "cannot broadcast [rows, 3] with [n, 1], as rows and n may differ");
  CHECK(error_of("gt", {matrix, integers}) ==
        "'gt' needs operands of one type, but has f32 and i32");
  CHECK(error_of("exp", {integers}) == "'exp' needs a float, not i32");
  CHECK(error_of("mean", {integers}) == "'mean' needs floats, not i32[3]");
  CHECK(error_of("sum", {{kBool, {3}}}) == "'sum' needs numbers, not bool[3]");
  CHECK(error_of("softmax", {{kF32, {}}}) ==
        "'softmax' works along an axis, but its operand is a scalar f32");
  CHECK(error_of("sum", {matrix}, {{"axis", std::int64_t{2}}}) == "f32[rows, 3] has no axis 2");
  CHECK(error_of("sum", {matrix}, {{"axis", std::int64_t{-3}}}) == "f32[rows, 3] has no axis -3");
  CHECK(error_of("sum", {matrix, matrix}) == "'sum' takes 1 operand, not 2");
  CHECK(error_of("sum", {matrix}, {{"dim", true}}) == "'sum' has no attribute 'dim'");
  CHECK(error_of("sum", {matrix}, {{"axis", true}}) ==
        "'axis' of 'sum' must be an integer, not true or false");
  CHECK(error_of("sum", {matrix}, {{"keepdims", true}, {"keepdims", true}}) ==
        "'keepdims' is given twice");
  CHECK(error_of("cast", {matrix}) == "'cast' needs the attribute 'to', which is a type");
  CHECK(error_of("total", {matrix}) == "there is no op called 'total'");
}

TEST_CASE("a call may write its own operand, in a loop, and keeps its Regions") {
  Program program;
  const BufferId x = program.buffers.add({"x", Role::InOut, {kF32, {2}}});
  FreshNames names(program);
  Repeat twice = {.count = 2};
  GraphBuilder graph(program, twice.body, names, standard_ops());
  graph.call("softmax", {x}, {}, x);
  graph.call("add", {x, x}, {}, x);
  program.steps.push_back({twice});
  expand_calls(program, standard_ops());
  verify(program, standard_ops());

  std::string regions;
  for (const Step& step : std::get<Repeat>(program.steps[0].action).body) {
    CHECK(std::holds_alternative<Group>(step.action));
    regions += program.region_path(step.origin.region) + " ";
  }
  CHECK(regions ==
        "softmax/reduce_max softmax/sub softmax/exp softmax/sum softmax/div softmax add add ");
  const Tensors inputs = {{"x", tensor(kF32, {2}, {9, 9})}};
  CHECK(text(interpret(program, standard_ops(), inputs).run.outputs[0].tensor) == "f32[2] 1 1");
}

}  // namespace
}  // namespace vyre
