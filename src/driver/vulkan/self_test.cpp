#include "driver/vulkan/self_test.h"

#include <algorithm>
#include <random>

#include "emit/spirv/spirv.h"
#include "interp/interpreter.h"
#include "ir/evaluate.h"
#include "lower/shader/soft_float.h"
#include "ops/library.h"
#include "opt/pipeline.h"

namespace vyre::vulkan {
namespace {

using shader::FloatOp;
using shader::Route;
using shader::Routes;
using shader::Setting;

constexpr std::uint32_t kSamples = 16384;
constexpr std::uint32_t kLanes = 64;

// A formula over three floats of one type. A wrong result counts against its setting.
struct Probe {
  std::string name;
  Scalar type = Scalar::F32;
  Setting setting{};
  std::function<Val(Val, Val, Val)> formula;
};
using Probes = std::vector<Probe>;

Scalar half_of(Scalar type) { return type == Scalar::F64 ? Scalar::F32 : Scalar::F16; }

// An integer with the low bits of a float, and so of any size.
Val integer_from(Scalar type, Val a, Val b) {
  const Val low = cast(Scalar::U64, bitcast(unsigned_of(a.scalar()), a));
  const Val high = cast(Scalar::U64, bitcast(unsigned_of(a.scalar()), b));
  return cast(type, size_of(a.scalar()) == 8 ? low << (high & 63) : low | (high << 32));
}

void add_instruction_probes(Scalar type, Probes& probes) {
  const auto add = [&](Op op, Scalar result, Scalar operand, decltype(Probe::formula) formula) {
    const Setting setting = *shader::setting_of({op, result, operand});
    probes.push_back({name_of(setting), type, setting, std::move(formula)});
  };
  for (const Op op : {Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Eq, Op::Ne, Op::Lt, Op::Le}) {
    add(op, type, type, [op](Val a, Val b, Val) { return apply(op, {a, b}); });
  }
  for (const Op op : {Op::Sqrt, Op::Floor, Op::Ceil, Op::Trunc, Op::Round}) {
    add(op, type, type, [op](Val a, Val, Val) { return apply(op, {a}); });
  }
  add(Op::Fma, type, type, [](Val a, Val b, Val c) { return fma(a, b, c); });
  const Scalar half = half_of(type);
  add(Op::Cast, half, type, [=](Val a, Val, Val) { return cast(half, a); });
  add(Op::Cast, type, half, [=](Val a, Val, Val) {
    const Val top = bitcast(unsigned_of(type), a) >> bits_of(half);
    return cast(type, bitcast(half, cast(unsigned_of(half), top)));
  });
  for (const Scalar integer : {Scalar::U32, Scalar::I32, Scalar::U64, Scalar::I64}) {
    add(Op::Cast, integer, type, [=](Val a, Val, Val) { return cast(integer, a); });
    add(Op::Cast, type, integer,
        [=](Val a, Val b, Val) { return cast(type, integer_from(integer, a, b)); });
  }
}

// What drivers are known to simplify wrongly, or may.
void add_formula_probes(Scalar type, Probes& probes) {
  const auto add = [&](FloatOp op, std::string_view text, decltype(Probe::formula) formula) {
    probes.push_back({fmt::format("{} in {}", text, name_of(type)), type,
                      shader::setting_of(type, op), std::move(formula)});
  };
  using enum FloatOp;
  add(Add, "a + 0", [](Val a, Val, Val) { return a + 0.0; });
  add(Add, "0 - a", [](Val a, Val, Val) { return 0.0 - a; });
  add(Add, "a - a", [](Val a, Val, Val) { return a - a; });  // NOLINT
  add(Add, "a + b - a", [](Val a, Val b, Val) { return a + b - a; });
  add(Mul, "a * 0", [](Val a, Val, Val) { return a * 0.0; });
  add(Mul, "a * 0.5", [](Val a, Val, Val) { return a * 0.5; });
  add(Mul, "a * b + c", [](Val a, Val b, Val c) { return a * b + c; });
  add(Mul, "a * 3 * 5", [](Val a, Val, Val) { return a * 3.0 * 5.0; });
  add(Div, "a / 3", [](Val a, Val, Val) { return a / 3.0; });
  add(Div, "a / 0", [](Val a, Val, Val) { return a / 0.0; });
  add(Div, "a / 4", [](Val a, Val, Val) { return a / 4.0; });
  add(Div, "1 / a", [](Val a, Val, Val) { return 1.0 / a; });
  add(Div, "a / a", [](Val a, Val, Val) { return a / a; });  // NOLINT
  add(Div, "1 / sqrt(a)", [](Val a, Val, Val) { return 1.0 / apply(Op::Sqrt, {a}); });
  add(Fma, "fma(a, b, 0)", [](Val a, Val b, Val) { return fma(a, b, 0.0); });
  add(Fma, "fma(a, 0, c)", [](Val a, Val, Val c) { return fma(a, 0.0, c); });
  add(Compare, "!(a < b)", [](Val a, Val b, Val) { return !(a < b); });
  add(Compare, "a < b ? a : b", [](Val a, Val b, Val) { return select(a < b, a, b); });
  add(Compare, "a < 1 ? a : 1", [](Val a, Val, Val) { return select(a < 1.0, a, 1.0); });
  add(Compare, "a < 0 ? 0 : a", [](Val a, Val, Val) { return select(a < 0.0, 0.0, a); });
  add(Compare, "min(max(a, -1), 1)", [](Val a, Val, Val) { return min(max(a, -1.0), 1.0); });
  add(Compare, "max(a, b)", [](Val a, Val b, Val) { return max(a, b); });
  add(Resize, "a round trip through fewer bits",
      [=](Val a, Val, Val) { return cast(type, cast(half_of(type), a)); });
}

// A kernel with the buffers of its Program: the inputs, then `result`.
Program program_of(Function function, std::uint32_t lanes) {
  Program program;
  Launch launch = {.size = {lanes / kLanes, 1, 1}};
  for (const Memory& memory : function.memories) {
    const Role role = memory.name == "result" ? Role::Out : Role::In;
    launch.buffers.push_back(program.buffers.add({memory.name, role, memory.type}));
  }
  launch.kernel = program.kernels.add({"self_test", {kLanes, 1, 1}, std::move(function)});
  program.steps.push_back({launch});
  return program;
}

class SelfTest {
 public:
  explicit SelfTest(const Candidate& device) : device_(device) {
    for (const Scalar type : {Scalar::F32, Scalar::F64}) {
      if (type == Scalar::F64 && !device.has_f64) continue;
      operands_.push_back({fmt::format("{}_rows", name_of(type)), hard_operands(type, kSamples)});
      add_instruction_probes(type, instructions_);
      add_formula_probes(type, formulas_);
    }
  }

  Routes run() {
    test_long_loop();
    choose_subgroup_lanes();
    choose_float_routes();
    distrust_failing_formulas();
    if (device_.has_f64) choose_emulation();
    return routes_;
  }

 private:
  Error refusal(std::string_view reason) const {
    return system_failure("{} cannot give exact results: {}", device_.name, reason)
        .with_remedy("update its driver, or choose another device or back end");
  }

  // The device's result, then the interpreter's.
  std::array<Bytes, 2> results(Program program, const Tensors& inputs) const {
    const Bytes expected = interpret(program, standard_ops(), inputs).run.outputs[0].tensor.data;
    compile(program, standard_ops(), device_profiles().front(), spirv::kTarget);
    return {device_.run(program, routes_, inputs)[0].tensor.data, expected};
  }

  bool is_exact(const std::function<Val(Builder&, Val)>& formula) const {
    Builder builder;
    const Array result = builder.buffer("result", {Scalar::U32, {kLanes}});
    const Val lane = builder.builtin(Builtin::LocalIndex);
    result.store({lane}, formula(builder, lane * 0x9e3779b1U));
    const auto [actual, expected] = results(program_of(builder.finish(), kLanes), {});
    return actual == expected;
  }

  void test_long_loop() const {
    const bool finishes = is_exact([](Builder& builder, Val seed) {
      const Variable state = builder.variable(seed);
      builder.for_range(0, (seed & 1) + 70000,
                        [&](Val round) { state.set(state.get() * state.get() + round); });
      return state.get();
    });
    if (finishes) return;
    throw refusal("it cuts long loops short")
        .with_remedy("use Mesa 25 or later, which scripts/fetch-mesa unpacks on Debian 12");
  }

  void choose_subgroup_lanes() {
    const auto shuffles = [](Builder& builder, Val seed) {
      const Variable state = builder.variable(seed);
      builder.for_range(0, builder.builtin(Builtin::SubgroupId) + 1, [&](Val) {
        builder.when((seed & 4) == 0, [&] { state.set(state.get() * 7); });
        Val value = shuffle(state.get(), seed >> 27) + apply(Op::Ballot, {state.get() < 1U << 31});
        for (std::uint32_t mask = 1; mask < kSubgroupSize; mask *= 2) {
          value = value * 3 + shuffle_xor(value, mask);
        }
        state.set(value);
      });
      return state.get();
    };
    for (const std::uint32_t lanes : {device_.subgroup_lanes, 1U}) {
      routes_.set(Setting::SubgroupLanes, lanes);
      if (is_exact(shuffles)) return;
    }
    throw refusal("its lanes cannot exchange values");
  }

  Probes failing(const Probes& probes) const {
    if (probes.empty()) return {};
    Builder builder;
    std::map<Scalar, Array> operands;
    for (const auto& [name, tensor] : operands_) {
      operands.emplace(tensor.element, builder.buffer(name, {tensor.element, {kSamples, 3}}));
    }
    const Array result = builder.buffer("result", {Scalar::U64, {probes.size(), kSamples}});
    const Val sample = builder.builtin(Builtin::GlobalIdX);
    for (std::size_t k = 0; k < probes.size(); ++k) {
      const auto operand = [&](int which) {
        return operands.at(probes[k].type).load({sample, which});
      };
      Val value = probes[k].formula(operand(0), operand(1), operand(2));
      if (is_float(value.scalar())) value = bitcast(unsigned_of(value.scalar()), value);
      result.store({k, sample}, cast(Scalar::U64, value));
    }
    const auto [actual, expected] = results(program_of(builder.finish(), kSamples), operands_);
    Probes failures;
    constexpr std::size_t kRow = kSamples * sizeof(std::uint64_t);
    for (std::size_t k = 0; k < probes.size(); ++k) {
      if (actual.slice(k * kRow, kRow) != expected.slice(k * kRow, kRow)) {
        failures.push_back(probes[k]);
      }
    }
    return failures;
  }

  void expect_none(const Probes& failures) const {
    if (!failures.empty()) throw refusal(fmt::format("it gets {} wrong", failures[0].name));
  }

  // Each family of instructions moves to a slower route for as long as one of them fails.
  void choose_float_routes() {
    Probes pending = instructions_;
    Probes failures;
    for (const Route route : {Route::Native, Route::Guarded, Route::Emulated}) {
      for (const Probe& probe : pending) routes_.set(probe.setting, route);
      failures = failing(pending);
      std::erase_if(pending, [&](const Probe& probe) {
        return std::none_of(failures.begin(), failures.end(),
                            [&](const Probe& failure) { return failure.setting == probe.setting; });
      });
    }
    expect_none(failures);
  }

  void distrust_failing_formulas() {
    const Probes failures = failing(formulas_);
    for (const Probe& probe : failures) routes_.set(probe.setting, Route::Emulated);
    expect_none(failing(failures));
  }

  void choose_emulation() {
    Probes affected = instructions_;
    std::erase_if(affected, [&](const Probe& probe) {
      return probe.setting > shader::setting_of(Scalar::F32, FloatOp::Sqrt) ||
             routes_.route(probe.setting) == Route::Native;
    });
    routes_.set(Setting::ThroughF64, 1);
    if (!failing(affected).empty()) routes_.set(Setting::ThroughF64, 0);
  }

  const Candidate& device_;
  Tensors operands_;
  Probes instructions_;
  Probes formulas_;
  Routes routes_;
};

}  // namespace

Routes find_routes(const Candidate& device) { return SelfTest(device).run(); }

Tensor hard_operands(Scalar type, std::uint32_t count) {
  const shader::FloatFormat format(type);
  const std::uint64_t sign = sign_bit_of(type);
  const std::uint64_t one = format.power(0);
  const std::uint64_t normal = format.power(format.least_normal_exponent());
  const std::array<std::uint64_t, 16> edges = {0,
                                               1,
                                               normal / 2,
                                               normal - 1,
                                               normal,
                                               normal + 1,
                                               one - 1,
                                               one,
                                               one + 1,
                                               format.power(-1),
                                               one + normal / 2,
                                               format.power(1) + normal / 4,
                                               format.power(format.fraction_bits) - 1,
                                               format.infinity() - 1,
                                               format.infinity(),
                                               Literal::nan(type).bits};
  std::mt19937_64 random;  // NOLINT: the same operands on every run.
  const auto edge = [&](std::uint64_t k) { return edges[k % 16] | (k / 16 % 2 * sign); };
  const auto draw = [&]() -> std::uint64_t {
    const std::array<std::uint64_t, 5> r = {random(), random(), random(), random(), random()};
    // With few bits set or few clear, results often fall on a tie or just beside one.
    const std::array fractions = {r[0], r[0], r[0] << r[1] % 64, r[0] & r[1] & r[2] & r[3],
                                  r[0] | r[1] | r[2] | r[3]};
    const std::uint64_t rest = (fractions[random() % 5] & format.fraction_mask()) | (r[4] & sign);
    const auto near = [&](int centre, int spread) {
      return format.power(centre + static_cast<int>(random() % (2 * spread + 1)) - spread) | rest;
    };
    switch (random() % 8) {
      case 0: return edge(random());
      case 1: return near(-format.bias + 2, 2);
      case 2: return near(0, format.bias);
      case 3: return near(-format.bias / 2, format.fraction_bits);
      case 4: return near(0, 66);
      case 5: return near(0, format.fraction_bits);
      default: return near(0, 2);
    }
  };

  Tensor rows = {type, {count, 3}, Bytes::zeros(std::size_t{count} * 3 * size_of(type))};
  for (std::uint32_t row = 0; row < count; ++row) {
    std::array<Literal, 3> x = {{{type, draw()}, {type, draw()}, {type, draw()}}};
    if (row < 32 * 32) {
      x = {{{type, edge(row)}, {type, edge(row / 32)}, {type, edge(random())}}};
    } else if (row % 4 == 0) {
      x[2].bits = evaluate(Op::Mul, type, std::span(x).first(2)).bits ^ sign ^ random() % 4;
    } else if (row % 16 == 1) {
      x[1].bits = x[0].bits ^ (random() & (sign | 3));
    }
    for (std::size_t k = 0; k < x.size(); ++k) {
      x[k].store(rows.data.data() + (row * x.size() + k) * size_of(type));
    }
  }
  return rows;
}

}  // namespace vyre::vulkan
