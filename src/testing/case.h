// A corpus case: source whose comments hold its inputs and expectations (docs/testing.md).
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "frontend/frontend.h"
#include "ir/execute.h"
#include "ir/launch_plan.h"
#include "testing/text.h"
#include "testing/values.h"

namespace vyre::testing {

// Lines of the case's file, from `begin` to below `end`, counted from 0.
struct LineSpan {
  std::size_t begin = 0;
  std::size_t end = 0;
};

// An `in`, `out` or `near` directive.
struct Data {
  std::string name;
  std::optional<Extents> shape;
  std::string values;
  std::optional<std::uint64_t> ulps;
  LineSpan span;
};

struct ExpectedFailure {
  int status = 0;
  std::string excerpt;
  Lines diagnostic;
  LineSpan span;
};

struct Command {
  std::string text;
  Lines output;
  int status = 0;
  LineSpan span;
  LineSpan result_span;  // Of the output and the status.

  bool is_per_backend() const { return text.find("$BACKEND") != std::string::npos; }
};

struct RunSettings {
  std::string text;  // The options as written.
  Definitions definitions;
  GridOptions grid;
  RunOptions run;
};

struct Run {
  RunSettings settings;
  std::vector<Data> inputs;
  std::vector<Data> outputs;
  std::optional<ExpectedFailure> failure;
  std::vector<Command> commands;
  LineSpan span;

  bool is_only_commands() const { return !commands.empty() && outputs.empty() && !failure; }
};

struct Case {
  std::string path;
  std::string text;
  std::vector<Run> runs;  // At least one.
};

// Throws bad input, placed at the directive.
Case parse_case(std::string path, std::string text);

// The tensors that the run's `in` directives describe. Throws bad input.
Tensors make_inputs(const Case& test, const Run& run, const Program& program);

struct Edit {
  LineSpan span;
  Lines replacement;
};

std::string apply_edits(const Case& test, const std::vector<Edit>& edits);
Lines spell_directive(std::string_view text);  // Long ones go on over several lines.
Lines spell_output(const Lines& output);

}  // namespace vyre::testing
