#include "testing/suite.h"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <thread>

#include "support/file.h"
#include "testing/random/generate.h"
#include "testing/random/shrink.h"
#include "testing/shell.h"

namespace vyre::testing {
namespace {

// Cases share the process, so a crash would otherwise leave no trace of its cause.
constexpr std::string_view kUnknownCase =
    "vyre-test: crashed outside any case's thread; -j1 -v shows which case comes next\n";
thread_local std::string_view crash_note = kUnknownCase;

void name_crashed_case(int signal) {
  [[maybe_unused]] const ssize_t written =
      write(STDERR_FILENO, crash_note.data(), crash_note.size());
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

// Ends the process if it is not destroyed in time: a thread that hangs in a driver cannot be
// stopped.
class Watchdog {
 public:
  Watchdog(const std::string& name, std::chrono::seconds limit)
      : thread_([name, limit](const std::stop_token& finished) {
          std::mutex mutex;
          std::unique_lock lock(mutex);
          std::condition_variable_any().wait_for(lock, finished, limit, [] { return false; });
          if (finished.stop_requested()) return;
          fmt::print(stderr, "vyre-test: {} is still running after {} s\n", name, limit.count());
          std::_Exit(static_cast<int>(ExitStatus::CheckFailed));
        }) {}

 private:
  std::jthread thread_;
};

std::string describe(const CaseReport& report) {
  std::string text;
  for (const Finding& finding : report.findings) {
    const std::string line = finding.line == 0 ? "" : fmt::format(":{}", finding.line);
    text += fmt::format("FAIL {}{}: {}\n{}", report.path, line, finding.stage,
                        join_lines(split_lines(finding.detail), "    "));
  }
  return text;
}

// `check` may add to the text that is logged for its case.
std::vector<CaseReport> run_each(
    const std::vector<std::string>& names, const SuiteOptions& options,
    const std::function<CaseReport(std::size_t, std::string&)>& check) {
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT}) {
    std::signal(signal, name_crashed_case);
  }
  std::vector<CaseReport> reports(names.size());
  std::atomic<std::size_t> next = 0;
  std::mutex logging;
  std::exception_ptr failure;

  const auto run_one = [&](std::size_t index) {
    const Watchdog watchdog(names[index], std::chrono::seconds(options.timeout_seconds));
    const auto start = std::chrono::steady_clock::now();
    std::string notes;
    const CaseReport& report = reports[index] = check(index, notes);
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    if (options.verbose && report.findings.empty()) {
      notes += fmt::format("ok   {:6.2f} s  {}\n", time.count(), report.path);
    }
    const std::scoped_lock turn(logging);
    options.log(describe(report) + notes);
  };
  const auto work = [&] {
    for (std::size_t index = next++; index < names.size(); index = next++) {
      const std::string note = fmt::format("vyre-test: crashed in {}\n", names[index]);
      crash_note = note;
      try {
        run_one(index);
      } catch (...) {
        const std::scoped_lock turn(logging);
        failure = std::current_exception();
        next = names.size();
      }
      crash_note = kUnknownCase;
    }
  };
  {
    std::vector<std::jthread> threads(std::min<std::size_t>(options.jobs, names.size()));
    for (std::jthread& thread : threads) thread = std::jthread(work);
  }
  if (failure) std::rethrow_exception(failure);
  return reports;
}

// A case with the reference's results as its expectations, and as small as the fault allows.
std::string reproducer(const CaseReport& report, const std::string& text) {
  const std::optional<Divergence>& divergence = report.findings.front().divergence;
  if (!divergence) return text;
  const std::string small = shrink(
      text, [&](const std::string& candidate) { return diverges_alike(candidate, *divergence); });
  return check_case(report.path, small, {}, {Expectations::Bless}).blessed_text.value_or(small);
}

std::string to_string(const Tally& counts) {
  return fmt::format("{} passed, {} failed, {} skipped", counts.passed, counts.failed,
                     counts.skipped);
}

}  // namespace

std::vector<CaseReport> run_corpus(const std::vector<std::string>& paths, const Backends& backends,
                                   const CheckOptions& check, const SuiteOptions& options) {
  const std::vector<std::string> cases = find_cases(paths);
  return run_each(cases, options, [&](std::size_t index, std::string& notes) {
    const std::string& path = cases[index];
    CaseReport report = check_case(path, std::string(read_file(path).text()), backends, check);
    if (report.blessed_text) {
      write_file(path, *report.blessed_text);
      notes = fmt::format("blessed {}\n", path);
    }
    return report;
  });
}

std::vector<CaseReport> run_random(const RandomOptions& random, const Backends& backends,
                                   const SuiteOptions& options) {
  // Many failures mostly have one cause, and shrinking costs hundreds of runs.
  constexpr int kMaxShrunk = 8;
  std::atomic<int> failures = 0;

  std::vector<std::string> names(random.count);
  for (std::size_t i = 0; i < names.size(); ++i) {
    names[i] = fmt::format("random-{}.vyre", random.seed + i);
  }
  return run_each(names, options, [&](std::size_t index, std::string& notes) {
    const std::string text = generate_case(random.seed + index);
    CaseReport report = check_case(names[index], text, backends, {Expectations::None});
    if (!report.findings.empty() && failures++ < kMaxShrunk) {
      const std::string path = random.folder + "/" + names[index];
      write_file(path, reproducer(report, text));
      notes = fmt::format("    reproduce it with: vyre-test {}\n", path);
    }
    return report;
  });
}

Tally tally(const std::vector<CaseReport>& reports, const Backend* backend) {
  Tally counts;
  for (const CaseReport& report : reports) {
    for (const auto& [name, result] : report.results) {
      if (backend != nullptr && name != backend->name) continue;
      switch (result.verdict) {
        case Verdict::Passed: ++counts.passed; break;
        case Verdict::Failed: ++counts.failed; break;
        case Verdict::Skipped: ++counts.skipped; break;
      }
    }
  }
  return counts;
}

std::string summary(const std::vector<CaseReport>& reports, const Backends& backends) {
  std::string text;
  for (const auto& backend : backends) {
    std::string about = backend->absence;
    if (backend->device)
      about = backend->device->info().name + ", " + backend->device->info().driver;
    text +=
        fmt::format("{:7} {}{}\n", backend->name + ":", to_string(tally(reports, backend.get())),
                    about.empty() ? "" : " (" + about + ")");
  }
  return text + to_string(tally(reports)) + "\n";
}

}  // namespace vyre::testing
