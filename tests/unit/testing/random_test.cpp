// The random tester reaches the whole instruction set, and finds and shrinks a fault.

#include <doctest/doctest.h>

#include <set>

#include "driver/run.h"
#include "ops/library.h"
#include "opt/pipeline.h"
#include "support/file.h"
#include "testing/random/generate.h"
#include "testing/shell.h"
#include "testing/suite.h"

namespace vyre::testing {
namespace {

// The seeds that continuous integration runs.
constexpr std::uint64_t kSeeds = 300;

TEST_CASE("random Programs use every instruction, type and kind of access") {
  std::set<Op> ops;
  std::set<Scalar> types;
  std::set<std::pair<Space, bool>> accesses;  // And whether they are wide.
  std::set<Launch::Kind> launches;
  const auto note = [&](Function& function) {
    for (const Inst& inst : function.body) {
      ops.insert(inst.op);
      if (!inst.type.is_void()) types.insert(inst.type.scalar);
      if (!accesses_memory(inst.op)) continue;
      accesses.emplace(function.memory(inst).space, function.accessed_type(inst).is_vector());
    }
  };

  for (std::uint64_t seed = 1; seed <= kSeeds; ++seed) {
    CAPTURE(seed);
    const std::string text = generate_case(seed);
    Program program = build_program({"random.vyre", text}, standard_ops()).program;
    for_each_step(program.steps, [&](Step& step) {
      if (const auto* launch = std::get_if<Launch>(&step.action)) launches.insert(launch->kind);
    });
    lower_only(program, standard_ops());
    for_each_function(program, note);
    // No Program holds these three: they come with the routines of the math library.
    for_each_function(program, [&](Function& function) {
      for (const Inst& inst : function.body) {
        if (info(inst.op).effect != Effect::Library) continue;
        for (const Op op : {Op::Param, Op::Yield, Op::RawBitcast}) {
          if (standard_ops().math(inst.op, Scalar::F32).contains(op)) ops.insert(op);
        }
      }
    });
  }

  for (const OpInfo& row : kOps) CHECK_MESSAGE(ops.contains(row.op), std::string(row.spelling));
  CHECK(types.size() == kScalars.size());
  CHECK(accesses.size() == 6);
  CHECK(launches == std::set{Launch::Kind::Over, Launch::Kind::Grid});
}

// The CPU, with a compiler that takes mul_high for mul.
class FaultyDevice final : public Device {
 public:
  const DeviceInfo& info() const override { return cpu_->info(); }
  const DeviceProfile& profile() const override { return cpu_->profile(); }
  Target target() const override { return cpu_->target(); }

  std::unique_ptr<Executor> load(const Program& program) override {
    Program& faulty = *programs_.emplace_back(std::make_unique<Program>(program));
    for_each_function(faulty, [](Function& function) {
      for (Inst& inst : function.body) inst.op = inst.op == Op::MulHigh ? Op::Mul : inst.op;
    });
    return cpu_->load(faulty);
  }

 private:
  std::unique_ptr<Device> cpu_ = open_device({"cpu"});
  std::vector<std::unique_ptr<Program>> programs_;
};

TEST_CASE("a planted fault is found, blamed on its back end, and shrunk to a case" *
          doctest::skip(list_devices("cpu").empty())) {
  const Backends faulty = open_backends({"cpu"});
  faulty.front()->device = std::make_unique<FaultyDevice>();
  const Scratch folder;
  const SuiteOptions quietly{.log = [](std::string_view) {}};

  std::vector<CaseReport> reports;
  std::uint64_t seed = 0;
  while (tally(reports).failed == 0) {
    REQUIRE(++seed <= kSeeds);
    if (generate_case(seed).find("mul_high") == std::string::npos) continue;
    reports = run_random({1, seed, folder.path_of("")}, faulty, quietly);
  }
  CHECK(reports.front().findings.front().stage.ends_with("on cpu"));

  const std::string path = folder.path_of(reports.front().path);
  const std::string small(read_file(path).text());
  CAPTURE(small);
  CHECK(small.find("mul_high") != std::string::npos);
  CHECK(split_lines(small.substr(0, small.find("//!"))).size() <= 16);
  CHECK(tally(run_corpus({path}, faulty, {}, quietly)).failed == 1);
  CHECK(tally(run_corpus({path}, open_backends({"interp", "cpu"}), {}, quietly)).passed == 2);
}

}  // namespace
}  // namespace vyre::testing
