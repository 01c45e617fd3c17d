// vyre-test: runs golden cases, or random Programs, on every back end.

#include <algorithm>
#include <thread>

#include "common/tool.h"
#include "testing/random/generate.h"
#include "testing/shell.h"
#include "testing/suite.h"

namespace vyre::testing {
namespace {

constexpr std::uint64_t kMaxJobs = 1024;
constexpr std::uint64_t kMaxSeconds = 1'000'000;
constexpr std::uint64_t kMaxRandomPrograms = 1'000'000;

struct Arguments {
  std::vector<std::string> paths;
  std::vector<std::string> backends;
  std::optional<std::uint64_t> jobs;
  std::optional<std::uint64_t> timeout;
  bool bless = false;
  bool json = false;
  bool verbose = false;
  std::optional<std::uint64_t> random;
  std::optional<std::uint64_t> seed;
  std::optional<std::uint64_t> show;
  std::string failures = ".";
};

void check_range(std::string_view option, std::optional<std::uint64_t> value, std::uint64_t most) {
  if (value && (*value == 0 || *value > most))
    throw bad_input("{} must be from 1 to {}", option, most);
}

Arguments parse(CommandLine& line) {
  Arguments arguments;
  line.positional("PATH", arguments.paths, "Cases, or folders of them (default: tests/corpus)");
  line.option(
      "--backend", "NAME", arguments.backends,
      "Check only here: interp, ptxas, cuda, vulkan or cpu (default: all that are present)");
  line.option("-j,--jobs", "N", arguments.jobs,
              "Check N cases at once (default: one for each core)");
  line.option("--timeout", "SECONDS", arguments.timeout,
              "Give up, and name the case, if one takes longer (default: 900)");
  line.flag("--bless", arguments.bless, "Rewrite the expectations that are missing or wrong");
  line.flag("--json", arguments.json, "Print a conformance certificate");
  line.flag("-v,--verbose", arguments.verbose, "Name each case that passes, with its time");
  line.section("Random Programs");
  line.option("--random", "N", arguments.random, "Check N random Programs in place of cases");
  line.option("--seed", "S", arguments.seed, "Give them the seeds S, S + 1, ... (default: 1)");
  line.option("--failures", "FOLDER", arguments.failures,
              "Write shrunken failures here (default: the current folder)");
  line.option("--show", "S", arguments.show, "Print the random Program of seed S, and stop");
  line.excludes("--random", {"PATH", "--bless", "--show"});
  line.excludes("--show", {"PATH", "--bless"});
  line.parse();

  check_range("--jobs", arguments.jobs, kMaxJobs);
  check_range("--timeout", arguments.timeout, kMaxSeconds);
  check_range("--random", arguments.random, kMaxRandomPrograms);
  if (arguments.seed && !arguments.random) throw bad_input("--seed needs --random");
  if (arguments.paths.empty()) arguments.paths = {"tests/corpus"};
  return arguments;
}

ExitStatus run(CommandLine& line) {
  const Arguments arguments = parse(line);
  if (arguments.show) {
    print_out(generate_case(*arguments.show));
    return ExitStatus::Success;
  }

  const Backends backends = open_backends(arguments.backends);
  const SuiteOptions suite{
      .jobs = static_cast<unsigned>(
          arguments.jobs.value_or(std::max(std::thread::hardware_concurrency(), 1U))),
      .timeout_seconds = arguments.timeout.value_or(SuiteOptions().timeout_seconds),
      .verbose = arguments.verbose,
      .log = arguments.json ? print_err : print_out};
  const CheckOptions check{arguments.bless ? Expectations::Bless : Expectations::Check,
                           own_folder()};
  const std::vector<CaseReport> reports =
      arguments.random
          ? run_random({*arguments.random, arguments.seed.value_or(1), arguments.failures},
                       backends, suite)
          : run_corpus(arguments.paths, backends, check, suite);

  if (arguments.json) print_out(certificate(reports, backends));
  suite.log(summary(reports, backends));
  return tally(reports).failed == 0 ? ExitStatus::Success : ExitStatus::CheckFailed;
}

}  // namespace
}  // namespace vyre::testing

int main(int argc, char** argv) {
  return vyre::tool_main("vyre-test", "run golden cases and random Programs on every back end",
                         argc, argv, vyre::testing::run);
}
