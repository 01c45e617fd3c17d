// The float routes and the self-test, on faulty devices that the interpreter simulates.
#include <doctest/doctest.h>

#include <random>

#include "driver/vulkan/self_test.h"
#include "emit/spirv/spirv.h"
#include "frontend/frontend.h"
#include "interp/interpreter.h"
#include "ir/rewriter.h"
#include "ir/specialize.h"
#include "lower/shader/expand.h"
#include "lower/shader/route_floats.h"
#include "lower/shader/share_routines.h"
#include "lower/shader/soft_float.h"
#include "ops/library.h"
#include "opt/pipeline.h"

namespace vyre {
namespace {

using shader::FloatOp;
using shader::Route;
using shader::Routes;
using shader::Setting;

struct Faults {
  std::function<bool(Setting)> flushes = [](Setting) { return false; };
  bool splits_fma = false;
  bool folds_zero = false;
  bool caps_loops = false;
  bool loses_shift_bit = false;
};

Val flushed(Val x) {
  if (x.scalar() != Scalar::F32 && x.scalar() != Scalar::F64) return x;
  const Val bits = shader::bits_in(x);
  const Val is_tiny = (bits & shader::FloatFormat(x.scalar()).infinity()) == 0;
  return raw_bitcast(x.scalar(), select(is_tiny, bits & sign_bit_of(x.scalar()), bits));
}

Function with_faults(const Function& function, const Faults& faults) {
  return rewrite(function, [&](Builder& b, const Inst& inst, Vals x) -> std::optional<Val> {
    if (inst.op == Op::For && faults.caps_loops) return b.emit(Op::For, {x[0], min(x[1], 65535)});
    if (x.empty() || !is_pure(inst.op)) return std::nullopt;
    if (inst.op == Op::Shl && faults.loses_shift_bit) return (x[0] << x[1]) & ~256;
    const std::optional<Setting> setting =
        shader::setting_of({inst.op, inst.type.scalar, x[0].scalar()});
    if (!setting) return std::nullopt;
    if (inst.op == Op::Add && faults.folds_zero && x[1].literal() && x[1].literal()->bits == 0) {
      return x[0];
    }
    if (inst.op == Op::Fma && faults.splits_fma) return x[0] * x[1] + x[2];
    if (!faults.flushes(*setting)) return std::nullopt;
    std::vector<Val> operands;
    for (const Val& operand : x) operands.push_back(flushed(operand));
    return flushed(b.emit(inst.op, operands, inst.type));
  });
}

// The kernel as the device would run it. With `open`, the routes arrive as they would through
// specialisation constants.
Function as_run(const Kernel& kernel, const Routes& routes, const Faults& faults, bool open) {
  const Routes known = open ? Routes::open() : routes;
  const auto prepare = [&](const Function& function) {
    return shader::hide_values(shader::expand_instructions(function, kernel.workgroup));
  };
  const Function marked =
      prepare(shader::share_routines(shader::route_floats(kernel.function, known), known));
  const Function inlined =
      rewrite(marked, [&](Builder& b, const Inst& inst, Vals x) -> std::optional<Val> {
        const std::optional<shader::FloatCall> call = shader::emulated_call(marked, inst);
        if (!call) return std::nullopt;
        return b.call(prepare(shader::exact_routine(*call, known)), x)[0];
      });
  const Function specialised =
      rewrite(inlined, [&](Builder& b, const Inst& inst, Vals) -> std::optional<Val> {
        if (inst.op != Op::Dim) return std::nullopt;
        return routes.value(b, *shader::setting_in(inlined.dims[inst.immediate]));
      });
  return with_faults(specialised, faults);
}

Tensors simulate(Program program, const Routes& routes, const Tensors& inputs, const Faults& faults,
                 bool open = false) {
  for (Kernel& kernel : program.kernels) kernel.function = as_run(kernel, routes, faults, open);
  return interpret(std::move(program), standard_ops(), inputs).run.outputs;
}

Routes routes_for(const Faults& faults, bool has_f64 = true) {
  return vulkan::find_routes(
      {"a simulated device", has_f64, kSubgroupSize,
       [&](const Program& program, const Routes& routes, const Tensors& inputs) {
         return simulate(program, routes, inputs, faults);
       }});
}

// One letter for each FloatOp: native, guarded or emulated.
std::string letters(const Routes& routes, Scalar type) {
  std::string text;
  for (const FloatOp op : IdRange<FloatOp>(shader::kFloatOpCount)) {
    text += "nge"[routes[shader::setting_of(type, op)]];
  }
  return text;
}

Routes every(Route route) {
  Routes routes;
  for (const Setting setting : IdRange<Setting>(2UL * shader::kFloatOpCount)) {
    routes.set(setting, route);
  }
  return routes;
}

const Faults kFlushesAll = {.flushes = [](Setting) { return true; }};

Program legal(Program program, const Tensors& inputs) {
  specialize(program, bind_dimensions(program, inputs, {}));
  resolve_launches(program);
  compile(program, standard_ops(), device_profile("gpu"), spirv::kTarget);
  return program;
}

Program from_source(const std::string& text) {
  return build_program({"test.vyre", text}, standard_ops()).program;
}

// Straight-line arithmetic, with constants near each threshold of the analysis.
std::string random_arithmetic(Scalar type, std::mt19937& random) {
  const shader::FloatFormat format(type);
  std::string text = fmt::format(
      "in x: {0}[n, 3]\nout y: {0}[n, 3]\nkernel k {{\nlet i = global_id.x\n"
      "let v0 = x[i, 0]\nlet v1 = x[i, 1]\nlet v2 = x[i, 2]\n",
      name_of(type));
  constexpr std::array<std::string_view, 12> kForms = {
      "{0} + {1}",          "{0} - {1}",          "{0} * {1}",     "{1} / {0}",
      "fma({0}, {1}, {2})", "fma({1}, {2}, {0})", "max({0}, {1})", "fma({0}, {1}, -({0} * {1}))",
      "sqrt(abs({0}))",     "floor({0}) * {1}",   "-{0}",          "select({0} < {1}, {2}, {0})"};
  constexpr std::uint32_t kCount = 9;
  for (std::uint32_t count = 3; count < kCount; ++count) {
    const auto value = [&] { return fmt::format("v{}", random() % count); };
    const auto operand = [&] {
      if (random() % 2 == 0) return value();
      const int scale = -format.bias * static_cast<int>(random() % 3) / 2;
      const int exponent = scale + static_cast<int>(random() % (3UL * format.fraction_bits));
      return fmt::format("{}(0x1.{}p{})", name_of(type), random() % 2 * 8, exponent - 10);
    };
    const std::array<std::string, 3> x = {value(), operand(), operand()};
    text +=
        fmt::format("let v{} = {}\n", count,
                    fmt::format(fmt::runtime(kForms[random() % kForms.size()]), x[0], x[1], x[2]));
  }
  return text + "y[i, 0] = v6\ny[i, 1] = v7\ny[i, 2] = v8\n}\nlaunch k over n\n";
}

}  // namespace

TEST_CASE("vulkan: an exact device keeps every native route") {
  const Routes routes = routes_for({});
  CHECK(letters(routes, Scalar::F32) == "nnnnnnnnnn");
  CHECK(letters(routes, Scalar::F64) == "nnnnnnnnnn");
  CHECK(routes[Setting::SubgroupLanes] == kSubgroupSize);
}

TEST_CASE("vulkan: a device that flushes subnormals is guarded") {
  const Routes routes = routes_for(kFlushesAll);
  CHECK(letters(routes, Scalar::F32) == "gggggggnnn");
  CHECK(letters(routes, Scalar::F64) == "gggggggnng");
  CHECK(routes[Setting::ThroughF64] == 1);
}

TEST_CASE("vulkan: a device that splits fma emulates it, and one that folds x + 0 sees no 0") {
  const Faults faults = {.splits_fma = true, .folds_zero = true};
  const Routes routes = routes_for(faults);
  CHECK(letters(routes, Scalar::F32) == "nnnennnnnn");
  CHECK(letters(routes, Scalar::F64) == "nnnennnnnn");
  CHECK(routes[Setting::ThroughF64] == 1);
  CHECK(routes_for(faults, false)[Setting::ThroughF64] == 0);
}

TEST_CASE("vulkan: a device that cannot be exact is refused, with the reason") {
  CHECK_THROWS_WITH(routes_for({.caps_loops = true}),
                    "a simulated device cannot give exact results: it cuts long loops short");
  CHECK_THROWS_WITH(routes_for({.splits_fma = true, .loses_shift_bit = true}),
                    doctest::Contains("cannot give exact results: it gets f32_"));
}

TEST_CASE("vulkan: emulation alone is exact for every float instruction") {
  // The self-test runs them all; here it is given the slowest routes, whatever it asks for.
  for (const std::uint32_t through_f64 : {0, 1}) {
    Routes slowest;
    slowest.set(Setting::ThroughF64, through_f64);
    const Routes found = vulkan::find_routes(
        {"emulation", true, 1, [&](const Program& program, const Routes&, const Tensors& inputs) {
           return simulate(program, slowest, inputs, kFlushesAll);
         }});
    CHECK(letters(found, Scalar::F32) == "nnnnnnnnnn");
    CHECK(letters(found, Scalar::F64) == "nnnnnnnnnn");
  }
}

TEST_CASE("vulkan: guards catch every subnormal in random arithmetic") {
  std::mt19937 random(1);  // NOLINT: seeded.
  for (const Scalar type : {Scalar::F32, Scalar::F64}) {
    const Tensors inputs = {{"x", vulkan::hard_operands(type, 4096)}};
    int flush_matters = 0;
    for (int round = 0; round < 150; ++round) {
      const std::string text = random_arithmetic(type, random);
      CAPTURE(text);
      const Program source = from_source(text);
      const Bytes expected = interpret(source, standard_ops(), inputs).run.outputs[0].tensor.data;
      const Program program = legal(source, inputs);
      const auto is_exact = [&](const Routes& routes, bool open) {
        return simulate(program, routes, inputs, kFlushesAll, open)[0].tensor.data == expected;
      };
      REQUIRE(is_exact(every(Route::Guarded), round % 4 == 0));
      flush_matters += is_exact(every(Route::Native), false) ? 0 : 1;
    }
    CHECK(flush_matters > 100);
  }
}

TEST_CASE("vulkan: long stretches of the math library are exact on every route") {
  for (const Scalar type : {Scalar::F32, Scalar::F64}) {
    const Program source = from_source(fmt::format(
        "in x: {0}[n, 3]\nout y: {0}[n, 3]\ny = exp(x) * tanh(x) + log(abs(x))", name_of(type)));
    const Tensors inputs = {{"x", vulkan::hard_operands(type, 2048)}};
    const Bytes expected = interpret(source, standard_ops(), inputs).run.outputs[0].tensor.data;
    const Program program = legal(source, inputs);
    for (const Route route : {Route::Guarded, Route::Emulated}) {
      CHECK((simulate(program, every(route), inputs, kFlushesAll)[0].tensor.data == expected));
    }
  }
}

TEST_CASE("vulkan: a polynomial needs one test, one branch and one emulated fma") {
  Builder b;
  const Array data = b.buffer("data", {Scalar::F32, {1}});
  const Val x = data[0];
  Val sum = b.constant(Scalar::F32, 0.25);
  for (int degree = 1; degree <= 8; ++degree) sum = fma(sum, x, 1.0 / degree);
  data.store({0}, sum);
  const Function routed = shader::route_floats(b.finish(), every(Route::Guarded));
  const auto count = [&](Op op) {
    return std::count_if(routed.body.begin(), routed.body.end(),
                         [&](const Inst& inst) { return inst.op == op; });
  };
  CHECK(count(Op::Lt) == 1);
  CHECK(count(Op::If) == 1);
  const Function shared = shader::share_routines(routed, every(Route::Guarded));
  CHECK(std::count_if(shared.body.begin(), shared.body.end(), [&](const Inst& inst) {
          return shader::emulated_call(shared, inst).has_value();
        }) == 1);
}

}  // namespace vyre
