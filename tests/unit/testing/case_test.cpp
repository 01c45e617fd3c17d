// The runner must not pass what it has not checked.

#include <doctest/doctest.h>

#include "support/file.h"
#include "testing/shell.h"
#include "testing/suite.h"

namespace vyre::testing {
namespace {

const std::string kDoubling = "in x: u32[n]\nout y: u32[n]\ny = x + x\n//! in x = 1 2 3\n";

CaseReport check(const std::string& text, Expectations expectations = Expectations::Check) {
  return check_case("case.vyre", text, open_backends({"interp"}), {expectations});
}

// All that is reported of a case, which is nothing exactly if it passes.
std::string complaints(const std::string& text, Expectations expectations = Expectations::Check) {
  const CaseReport report = check(text, expectations);
  std::string all;
  for (const Finding& finding : report.findings) all += finding.detail;
  CHECK((report.results.at("interp").verdict == Verdict::Passed) == all.empty());
  return all;
}

bool says(const std::string& text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

TEST_CASE("wildcards stand for lines and for text") {
  const Lines lines = {"a = 1", "b = 2", "a = 3", "end"};
  CHECK(matches(Lines{"...", "a = ...", "end"}, lines));
  CHECK(matches(Lines{"a...1", "...", "end", "..."}, lines));
  CHECK_FALSE(matches(Lines{"...", "b = 2", "end"}, lines));
  CHECK_FALSE(matches(Lines{"a = 1"}, lines));
  CHECK_FALSE(matches(Lines{}, lines));
  CHECK_FALSE(matches(Lines{"ab...bc"}, Lines{"abc"}));
}

TEST_CASE("a right expectation passes and any other fails") {
  CHECK(complaints(kDoubling + "//! out y[3] = 2 4 6\n") == "");
  CHECK(says(complaints(kDoubling + "//! out y = 2 4 7\n"), "differ"));
  CHECK(says(complaints(kDoubling + "//! out y = 2 4\n"), "2 values are listed"));
  CHECK(says(complaints(kDoubling + "//! out y[1, 3] = 2 4 6\n"), "shape"));
  CHECK(says(complaints(kDoubling + "//! out y = digest(0000000000000000)\n"), "digest"));
  CHECK(says(complaints(kDoubling + "//! out y = 2 4 6\n//! out z = 1\n"), "no output 'z'"));
  CHECK(says(complaints(kDoubling + "//! fails 1 anything\n"), "should fail"));
}

TEST_CASE("a missing expectation fails") {
  CHECK(says(complaints(kDoubling), "nothing is expected of 'y'"));
  CHECK(says(complaints(kDoubling + "//! out y = ?\n"), "missing"));
  CHECK(says(complaints(kDoubling + "//! out y = file(absent.npy)\n"), "absent.npy"));
  CHECK(says(complaints(kDoubling + "//! expect y = 2 4 6\n"), "unknown directive"));
  CHECK(says(complaints("y = (\n//! fails 2\n"), "not as expected"));
}

TEST_CASE("near allows its ulps and no more") {
  const std::string copy = "in x: f32[1]\nout y: f32[1]\ny = x\n//! in x = #3f800002\n";
  CHECK(complaints(copy + "//! near 2 y = 1\n") == "");
  CHECK(complaints(copy + "//! near 1 y = 1\n") != "");
  CHECK(complaints(copy + "//! near 1 y = 1\n", Expectations::Bless) != "");
}

TEST_CASE("a command must give its output and its status") {
  const Scratch folder;
  const auto passes = [&](const std::string& text) {
    write_file(folder.path_of("it's.vyre"), text);
    return check_case(folder.path_of("it's.vyre"), text, open_backends({"interp"}), {})
        .findings.empty();
  };
  const std::string command = "//! $ ls \"$CASE\" >&2; exit 4\n";
  CHECK(passes(command + "//> it's.vyre\n//! exit 4\n"));
  CHECK_FALSE(passes(command + "//> it's.vyre\n"));
  CHECK_FALSE(passes(command + "//! exit 4\n"));
  CHECK_FALSE(passes("//! $ false | true\n"));
}

TEST_CASE("blessing writes expectations that then pass") {
  const std::string blessed = check(kDoubling, Expectations::Bless).blessed_text.value();
  CHECK(blessed == kDoubling + "//! out y[3] = 2 4 6\n");
  CHECK(complaints(blessed) == "");
  CHECK_FALSE(check(blessed, Expectations::Bless).blessed_text.has_value());

  const std::string broken = "out y: u32\r\ny = nothing\r\n//! fails 2";
  const std::string diagnosed = check(broken, Expectations::Bless).blessed_text.value();
  CHECK(
      diagnosed.starts_with("out y: u32\r\ny = nothing\r\n//! fails 2\n//> case.vyre:2:5: error"));
  CHECK(complaints(diagnosed) == "");
}

TEST_CASE("a race is never blessed") {
  const std::string racy =
      "out y: u32[1]\nkernel k workgroup(2) { y[0] = local_id.x }\nlaunch k grid(1)\n";
  CHECK_FALSE(check(racy, Expectations::Bless).blessed_text.has_value());
  CHECK(says(complaints(racy, Expectations::Bless), "race"));
}

TEST_CASE("an absent back end is skipped, and an error if it is named") {
  Backends backends = open_backends({"interp"});
  Backend& absent = *backends.emplace_back(std::make_unique<Backend>());
  absent.name = "cuda";
  absent.kind = Backend::Kind::Device;
  absent.absence = "no driver";
  const std::vector reports = {
      check_case("case.vyre", kDoubling + "//! out y = 2 4 6\n", backends, {})};
  CHECK(summary(reports, backends).ends_with("(no driver)\n1 passed, 0 failed, 1 skipped\n"));
  CHECK(says(certificate(reports, backends), "\"absent\": \"no driver\""));

  CHECK_THROWS_AS(open_backends({"cuda:99"}), Error);
  CHECK_THROWS_AS(open_backends({"abacus"}), Error);
  const Scratch empty;
  CHECK_THROWS_AS(find_cases({empty.path_of("")}), Error);
}

}  // namespace
}  // namespace vyre::testing
