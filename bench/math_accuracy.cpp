// Measures the worst error of each function of the math library on a back end.
//
//   bench-math_accuracy [--backend cpu] [--stride N] [--samples N] [--only f32|f64] [FUNCTION...]
//
// One-argument f32 functions run on all 2^32 inputs (every Nth with --stride), against the host's
// f64 functions. The rest run on edge cases and seeded samples, against MPFR. Back ends that give
// the same bytes print the same checksums. The exit status is 1 if any error is above 2 ulp.

#include <tbb/blocked_range.h>
#include <tbb/parallel_reduce.h>

#include <bit>
#include <cstring>

#include "../tests/unit/ops/math_reference.h"
#include "common/tool.h"
#include "driver/run.h"
#include "frontend/frontend.h"
#include "interp/interpreter.h"
#include "ops/library.h"
#include "opt/pipeline.h"

namespace vyre {
namespace {

using namespace math_reference;

constexpr double kPromisedUlps = 2;
constexpr std::uint64_t kBatch = 1 << 20;

// One function, compiled once for a device, or run by the interpreter if there is none.
class Subject {
 public:
  Subject(const MathFunction& function, Scalar type, Device* device)
      : program_(build_program({"math.vyre", source_of(function, type)}, standard_ops()).program) {
    if (!device) return;
    compile(program_, standard_ops(), device->profile(), device->target());
    executor_ = device->load(program_);
  }

  Tensor run(const Tensors& inputs) const {
    if (!executor_) return interpret(program_, standard_ops(), inputs).run.outputs[0].tensor;
    const DimValues dims = bind_dimensions(program_, inputs, {});
    return execute(program_, inputs, dims, *executor_).outputs[0].tensor;
  }

 private:
  Program program_;
  std::unique_ptr<Executor> executor_;
};

struct Measurement {
  WorstCase worst;
  std::uint64_t count = 0;
  std::uint64_t checksum = 0;

  void record(std::uint64_t position, std::uint64_t result_bits) {
    ++count;
    checksum += (2 * position + 1) * result_bits;
  }

  Measurement& operator+=(const Measurement& other) {
    worst.include(other.worst);
    count += other.count;
    checksum += other.checksum;
    return *this;
  }
};

template <typename Check>
Measurement measure(std::size_t count, const Check& check) {
  return tbb::parallel_reduce(
      tbb::blocked_range<std::size_t>(0, count), Measurement{},
      [&](const tbb::blocked_range<std::size_t>& range, Measurement part) {
        for (std::size_t k = range.begin(); k < range.end(); ++k) check(part, k);
        return part;
      },
      [](Measurement left, const Measurement& right) { return left += right; });
}

void check_f32(Measurement& part, float x, float actual, double truth) {
  part.record(std::bit_cast<std::uint32_t>(x), std::bit_cast<std::uint32_t>(actual));
  // Most results are too close to be the worst, and these two tests say so cheaply.
  const double distance = std::abs(actual - truth);
  if (distance < part.worst.error * 0x1p-24 * std::abs(truth)) return;
  const bool is_nearest = std::bit_cast<std::uint32_t>(actual) ==
                          std::bit_cast<std::uint32_t>(static_cast<float>(truth));
  if (is_nearest || (std::isnan(actual) && std::isnan(truth))) return;
  part.worst.include({ulp_error(actual, truth), x});
}

// Each magnitude stands beside its negation, so that a symmetric function needs one reference.
Measurement sweep(const MathFunction& function, Device* device, std::uint64_t stride) {
  const Subject subject(function, Scalar::F32, device);
  const std::uint64_t magnitudes = ((std::uint64_t{1} << 31) - 1) / stride + 1;
  std::vector<float> x;
  Measurement total;
  for (std::uint64_t first = 0; first < magnitudes; first += kBatch) {
    const std::size_t count = std::min(kBatch, magnitudes - first);
    x.resize(2 * count);
    for (std::size_t k = 0; k < count; ++k) {
      x[2 * k] = std::bit_cast<float>(static_cast<std::uint32_t>((first + k) * stride));
      x[2 * k + 1] = -x[2 * k];
    }
    const Tensor results = subject.run({{"a", tensor_of(x)}});
    total += measure(count, [&](Measurement& part, std::size_t k) {
      std::array<float, 2> actual{};
      std::memcpy(actual.data(), results.data.data() + k * sizeof actual, sizeof actual);
      const float a = x[2 * k];
      const double truth = function.host(a);
      check_f32(part, a, actual[0], truth);
      check_f32(part, -a, actual[1], function.parity ? function.parity * truth : function.host(-a));
    });
  }
  return total;
}

template <typename Real>
Measurement sample(const MathFunction& function, Device* device, std::uint64_t samples) {
  const Subject subject(function, kScalarOf<Real>, device);
  Measurement total;
  const auto try_all = [&](const Arguments<Real>& arguments) {
    const Tensor results = subject.run(inputs_of(function, arguments));
    total += measure(arguments.a.size(), [&](Measurement& part, std::size_t k) {
      part.record(k, results.at(k).bits);
      part.worst.include(case_at(function, arguments, results, k));
    });
  };
  try_all(edge_arguments<Real>(function));
  for (std::uint64_t done = 0; done < samples; done += kBatch) {
    try_all(random_arguments<Real>(function, std::min(kBatch, samples - done), done));
  }
  return total;
}

bool report(const MathFunction& function, Scalar type, const Measurement& measurement) {
  const WorstCase& worst = measurement.worst;
  print_out(fmt::format("{}\t{}\t{}\t{:.3f}\t{:016x}\t{:a}{}\n", function.name, name_of(type),
                        measurement.count, worst.error, measurement.checksum, worst.a,
                        function.binary ? fmt::format(", {:a}", worst.b) : ""));
  return worst.error <= kPromisedUlps;
}

std::vector<MathFunction> chosen_functions(const std::vector<std::string>& names) {
  if (names.empty()) return {kFunctions.begin(), kFunctions.end()};
  std::vector<MathFunction> chosen;
  chosen.reserve(names.size());
  for (const std::string& name : names) chosen.push_back(function_named(name));
  return chosen;
}

ExitStatus run(CommandLine& line) {
  std::vector<std::string> names;
  std::string backend = "cpu";
  std::string only;
  std::optional<std::uint64_t> stride;
  std::optional<std::uint64_t> samples;
  line.positional("FUNCTION", names, "the functions to measure; by default all");
  line.option("--backend", "NAME", backend, "cpu (the default), cuda, vulkan or interp");
  line.option("--stride", "N", stride, "try every Nth f32 input; by default all");
  line.option("--samples", "N", samples, "arguments to try against MPFR; by default 2^20");
  line.option("--only", "TYPE", only, "f32 or f64");
  line.parse();
  if (stride == 0U) throw bad_input("--stride must be at least 1");
  if (!only.empty() && only != "f32" && only != "f64") throw bad_input("--only takes f32 or f64");
  const std::vector<MathFunction> functions = chosen_functions(names);
  const std::uint64_t count = samples.value_or(kBatch);
  const std::unique_ptr<Device> device =
      backend == "interp" ? nullptr : open_device(parse_device_choice(backend));

  print_out("function\ttype\tinputs\tworst_ulp\tchecksum\tworst_input\n");
  bool within = true;
  for (const MathFunction& function : functions) {
    if (only != "f64") {
      within &= report(function, Scalar::F32,
                       function.binary ? sample<float>(function, device.get(), count)
                                       : sweep(function, device.get(), stride.value_or(1)));
    }
    if (only != "f32") {
      within &= report(function, Scalar::F64, sample<double>(function, device.get(), count));
    }
  }
  return within ? ExitStatus::Success : ExitStatus::CheckFailed;
}

}  // namespace
}  // namespace vyre

int main(int argc, char** argv) {
  return vyre::tool_main("bench-math_accuracy", "Measure the math library's worst errors", argc,
                         argv, vyre::run);
}
