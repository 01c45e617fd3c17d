#include "testing/check.h"

#include <algorithm>

#include "driver/compare.h"
#include "driver/data/npy.h"
#include "support/file.h"
#include "testing/shell.h"

namespace vyre::testing {
namespace {

// How the output differs from the directive; empty if it does not.
std::string mismatch(const Data& expected, const Tensor& found, const std::string& folder) {
  if (expected.values == "?") return "the expectation is missing; --bless fills it in\n";
  if (expected.shape && *expected.shape != found.shape) {
    return fmt::format("'{}' has the shape {}\n", expected.name, spell_shape(found.shape));
  }
  if (expected.values.starts_with("digest(")) {
    if (expected.values == digest_of(found)) return "";
    return fmt::format("'{}' has the {}\n", expected.name, digest_of(found));
  }
  try {
    const Tensor wanted = make_tensor(expected.values, found.element, found.shape, folder);
    const Comparison comparison = compare(found, wanted, {.ulp = expected.ulps});
    return comparison.matches() ? "" : render(comparison_error(expected.name, comparison), "vyre");
  } catch (const Error& error) {
    return render(error, "vyre");
  }
}

Lines spell_expectation(const NamedTensor& output) {
  const Extents& shape = output.tensor.shape;
  return spell_directive(fmt::format("out {}{} = {}", output.name,
                                     shape.empty() ? "" : spell_shape(shape),
                                     spell_values(output.tensor)));
}

class Checker {
 public:
  Checker(const Case& test, const Backends& backends, const CheckOptions& options,
          CaseReport& report)
      : test_(test), backends_(backends), options_(options), report_(report) {}

  void check() {
    for (const Run& run : test_.runs) {
      if (!run.is_only_commands()) check_run(run);
      for (const Command& command : run.commands) check_command(run, command);
    }
    if (!edits_.empty()) report_.blessed_text = apply_edits(test_, edits_);
  }

 private:
  bool blesses() const { return options_.expectations == Expectations::Bless; }

  BackendResult& result_for(const Backend& backend) {
    const Verdict initial = backend.is_present() ? Verdict::Passed : Verdict::Skipped;
    return report_.results.try_emplace(backend.name, BackendResult{initial}).first->second;
  }

  void fail(const Backend& backend, Finding finding) {
    result_for(backend).verdict = Verdict::Failed;
    if (std::find(report_.findings.begin(), report_.findings.end(), finding) ==
        report_.findings.end()) {
      report_.findings.push_back(std::move(finding));
    }
  }

  // When the reference itself is wrong, no back end has passed.
  void fail_reference(LineSpan span, const std::string& detail) {
    for (const auto& backend : backends_) {
      if (backend->is_present()) fail(*backend, {span.begin + 1, "as written", detail});
    }
  }

  Subject& subject_for(const Run& run) {
    std::unique_ptr<Subject>& subject = subjects_[run.settings.text];
    if (!subject) {
      subject = std::make_unique<Subject>(test_, run.settings);
      if (report_.regions.empty()) report_.regions = subject->regions();
    }
    return *subject;
  }

  void check_run(const Run& run) {
    Subject* subject = nullptr;
    try {
      subject = &subject_for(run);
    } catch (const Error& error) {
      check_failure(run, error.status, render_beside(error, test_.path));
      for (const auto& backend : backends_) {
        if (backend->kind == Backend::Kind::Interpreter) result_for(*backend);
      }
      return;
    }

    Reference reference{make_inputs(test_, run, subject->program())};
    reference.outcome = subject->interpret_as_written(reference.inputs,
                                                      options_.expectations != Expectations::Check);
    if (const std::optional<Error>& error = reference.outcome.error) {
      if (!check_failure(run, error->status, subject->describe(*error))) return;
      if (run.failure && !blesses()) reference.excerpt = run.failure->excerpt;
    } else if (run.failure) {
      return fail_reference(run.failure->span, "succeeds, but should fail\n");
    } else if (options_.expectations != Expectations::None) {
      check_outputs(run, reference.outcome.outputs);
    }
    for (const auto& backend : backends_) check_stages(run, *subject, reference, *backend);
  }

  // Whether the run was meant to fail in this way.
  bool check_failure(const Run& run, ExitStatus exit, const std::string& diagnostic) {
    const int status = static_cast<int>(exit);
    const Lines lines = split_lines(diagnostic);
    const std::optional<ExpectedFailure>& expected = run.failure;
    if (expected && expected->status == status &&
        (expected->diagnostic.empty() ? !expected->excerpt.empty()
                                      : matches(expected->diagnostic, lines)) &&
        diagnostic.find(expected->excerpt) != std::string::npos) {
      return true;
    }
    if (blesses() && expected) {
      Lines replacement = spell_output(lines);
      replacement.insert(replacement.begin(), fmt::format("//! fails {}", status));
      edits_.push_back({expected->span, std::move(replacement)});
      return true;
    }
    if (!expected) {
      fail_reference(run.span, diagnostic);
    } else {
      const Lines& wanted = expected->diagnostic;
      fail_reference(expected->span,
                     fmt::format("fails with status {}, and not as expected\n{}", status,
                                 diff(wanted.empty() ? Lines{expected->excerpt} : wanted, lines)));
    }
    return false;
  }

  void check_outputs(const Run& run, const Tensors& outputs) {
    for (const Data& expected : run.outputs) {
      const auto found =
          std::find_if(outputs.begin(), outputs.end(),
                       [&](const NamedTensor& output) { return output.name == expected.name; });
      if (found == outputs.end()) {
        fail_reference(expected.span, fmt::format("there is no output '{}'\n", expected.name));
        continue;
      }
      const std::string detail = mismatch(expected, found->tensor, folder_of(test_.path));
      if (detail.empty()) continue;
      if (blesses() && !expected.ulps) {
        edits_.push_back({expected.span, spell_expectation(*found)});
      } else {
        fail_reference(expected.span, detail);
      }
    }
    for (const NamedTensor& output : outputs) {
      const auto names_it = [&](const Data& expected) { return expected.name == output.name; };
      if (std::any_of(run.outputs.begin(), run.outputs.end(), names_it)) continue;
      if (blesses()) {
        edits_.push_back({{run.span.end, run.span.end}, spell_expectation(output)});
      } else {
        fail_reference(run.span,
                       fmt::format("nothing is expected of '{}'; --bless adds it\n", output.name));
      }
    }
    if (outputs.empty()) fail_reference(run.span, "there is no output, so nothing is tested\n");
  }

  void check_stages(const Run& run, Subject& subject, const Reference& reference,
                    Backend& backend) {
    if (result_for(backend).verdict == Verdict::Skipped) return;
    Tensors outputs;
    for (const Stage& stage : subject.stages_for(backend)) {
      if (std::optional<Divergence> divergence = subject.examine(stage, reference, &outputs)) {
        const Divergence first = subject.blame(*std::move(divergence), reference);
        return fail(backend, {run.span.begin + 1, first.stage.name(), first.detail, first});
      }
    }
    if (outputs.empty()) return;
    auto& digests = result_for(backend).digests.emplace_back();
    for (const auto& [name, tensor] : outputs) digests[name] = digest_of(tensor);
  }

  CommandResult run_command(const Run& run, const Command& command, const Backend& backend) {
    const Scratch scratch;
    scratch.copy_with_neighbours(test_.path, test_.text);
    std::string flags;
    if (!run.inputs.empty()) {
      for (const auto& [name, tensor] : make_inputs(test_, run, subject_for(run).program())) {
        write_file(scratch.path_of(name + ".npy"), npy_header(tensor).append(tensor.data.text()));
        flags += fmt::format(" -i {0}={0}.npy", name);
      }
    }
    const std::string file_name = test_.path.substr(folder_of(test_.path).size());
    return scratch.run(fmt::format("export PATH={}:\"$PATH\" CASE={} INPUTS={} BACKEND={}; {}",
                                   shell_quote(options_.tools_folder), shell_quote(file_name),
                                   shell_quote(flags), shell_quote(backend.name), command.text));
  }

  void check_command(const Run& run, const Command& command) {
    const auto kind = command.is_per_backend() ? Backend::Kind::Device : Backend::Kind::Interpreter;
    Command expected = command;
    bool may_bless = blesses();
    for (const auto& backend : backends_) {
      if (backend->kind != kind || result_for(*backend).verdict == Verdict::Skipped) continue;
      const CommandResult result = run_command(run, command, *backend);
      const Lines lines = split_lines(result.output);
      const bool is_first = std::exchange(may_bless, false);
      if (result.status == expected.status && matches(expected.output, lines)) continue;
      if (is_first) {
        expected.output = lines;
        expected.status = result.status;
        Lines replacement = spell_output(lines);
        if (result.status != 0) replacement.push_back(fmt::format("//! exit {}", result.status));
        edits_.push_back({command.result_span, std::move(replacement)});
        continue;
      }
      fail(*backend, {command.span.begin + 1, "command, on " + backend->name,
                      fmt::format("$ {}\nexit status {} (expected {})\n{}", command.text,
                                  result.status, expected.status, diff(expected.output, lines))});
    }
  }

  const Case& test_;
  const Backends& backends_;
  const CheckOptions& options_;
  CaseReport& report_;
  std::map<std::string, std::unique_ptr<Subject>> subjects_;  // By the options of their runs.
  std::vector<Edit> edits_;
};

}  // namespace

CaseReport check_case(const std::string& path, const std::string& text, const Backends& backends,
                      const CheckOptions& options) {
  CaseReport report{path};
  const auto fail_all = [&](std::string detail) {
    report.findings.push_back({.stage = "the case itself", .detail = std::move(detail)});
    for (const auto& backend : backends) {
      report.results[backend->name].verdict =
          backend->is_present() ? Verdict::Failed : Verdict::Skipped;
    }
  };
  try {
    const Case test = parse_case(path, text);
    Checker(test, backends, options, report).check();
  } catch (const Error& error) {
    fail_all(render(error, "vyre-test"));
  } catch (const std::exception& exception) {
    fail_all(fmt::format("unexpected exception: {}\n", exception.what()));
  }
  return report;
}

}  // namespace vyre::testing
