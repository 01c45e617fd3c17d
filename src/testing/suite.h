// Runs many cases in parallel, and sums up.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "testing/check.h"

namespace vyre::testing {

struct SuiteOptions {
  unsigned jobs = 1;
  std::uint64_t timeout_seconds = 900;        // For one case; then the process ends.
  bool verbose = false;                       // Logs each case that passes too, with its time.
  std::function<void(std::string_view)> log;  // Called by one thread at a time.
};

// Blessing rewrites the files.
std::vector<CaseReport> run_corpus(const std::vector<std::string>& paths, const Backends& backends,
                                   const CheckOptions& check, const SuiteOptions& options);

struct RandomOptions {
  std::uint64_t count = 0;
  std::uint64_t seed = 0;  // Of the first Program; the next has one more.
  std::string folder;      // For the shrunken failures.
};

std::vector<CaseReport> run_random(const RandomOptions& random, const Backends& backends,
                                   const SuiteOptions& options);

// Counts each case once for each back end that it concerns.
struct Tally {
  std::size_t passed = 0;
  std::size_t failed = 0;
  std::size_t skipped = 0;
};

// Of one back end, or of all.
Tally tally(const std::vector<CaseReport>& reports, const Backend* backend = nullptr);

// A line for each back end, and then "N passed, N failed, N skipped".
std::string summary(const std::vector<CaseReport>& reports, const Backends& backends);

// JSON: the devices and drivers, and for each case its Regions and the digests of its outputs.
std::string certificate(const std::vector<CaseReport>& reports, const Backends& backends);

}  // namespace vyre::testing
