#include <nlohmann/json.hpp>

#include "testing/suite.h"

namespace vyre::testing {
namespace {

using Json = nlohmann::json;

const char* name_of(Verdict verdict) {
  switch (verdict) {
    case Verdict::Passed: return "passed";
    case Verdict::Failed: return "failed";
    case Verdict::Skipped: return "skipped";
  }
  internal_error("an unknown verdict");
}

Json json_of(const Tally& counts) {
  return {{"passed", counts.passed}, {"failed", counts.failed}, {"skipped", counts.skipped}};
}

Json json_of(const CaseReport& report) {
  Json entry = {{"case", report.path}, {"regions", report.regions}, {"results", Json::object()}};
  for (const auto& [backend, result] : report.results) {
    entry["results"][backend] = {{"verdict", name_of(result.verdict)}, {"digests", result.digests}};
  }
  for (const Finding& finding : report.findings) {
    entry["failures"].push_back(
        {{"line", finding.line}, {"stage", finding.stage}, {"detail", finding.detail}});
  }
  return entry;
}

}  // namespace

std::string certificate(const std::vector<CaseReport>& reports, const Backends& backends) {
  Json whole = json_of(tally(reports));
  whole["version"] = VYRE_VERSION;
  for (const auto& backend : backends) {
    Json& entry = whole["backends"][backend->name] = json_of(tally(reports, backend.get()));
    if (!backend->is_present()) entry["absent"] = backend->absence;
    if (backend->device) {
      entry["device"] = backend->device->info().name;
      entry["driver"] = backend->device->info().driver;
    }
  }
  for (const CaseReport& report : reports) whole["cases"].push_back(json_of(report));
  return whole.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace vyre::testing
