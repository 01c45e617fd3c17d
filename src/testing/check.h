// Checks one case on each back end.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "testing/backend.h"
#include "testing/case.h"
#include "testing/stages.h"

namespace vyre::testing {

enum class Verdict : std::uint8_t { Passed, Failed, Skipped };

struct BackendResult {
  Verdict verdict = Verdict::Passed;
  // For each run that gave outputs there, the digest of each.
  std::vector<std::map<std::string, std::string>> digests;
};

struct Finding {
  std::size_t line = 0;  // Of the directive, from 1; 0 if it concerns the whole case.
  std::string stage;
  std::string detail;
  std::optional<Divergence> divergence;  // If a stage left the reference.

  bool operator==(const Finding& other) const {
    return line == other.line && stage == other.stage && detail == other.detail;
  }
};

struct CaseReport {
  std::string path;
  std::vector<std::string> regions;
  std::map<std::string, BackendResult> results;  // For the back ends that the case concerns.
  std::vector<Finding> findings;
  std::optional<std::string> blessed_text;  // If blessing changed anything.
};

enum class Expectations : std::uint8_t {
  Check,
  Bless,
  None,  // The stages need only agree with the interpreter, which must succeed and find no race.
};

struct CheckOptions {
  Expectations expectations = Expectations::Check;
  std::string tools_folder;  // Goes first on the PATH of commands.
};

// Whatever is wrong, with the case's directives too, is a finding.
CaseReport check_case(const std::string& path, const std::string& text, const Backends& backends,
                      const CheckOptions& options);

}  // namespace vyre::testing
