// Runs one Program at each stage of compilation, and finds the first that leaves the reference.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "driver/load.h"
#include "testing/backend.h"
#include "testing/case.h"

namespace vyre::testing {

struct Stage {
  enum class Form : std::uint8_t { Written, Optimised, Scheduled, Legal };

  Form form = Form::Written;
  bool specialised = false;  // On the shapes of the inputs, rather than with free dimensions.
  const DeviceProfile* profile = nullptr;
  Target target;
  Backend* backend = nullptr;  // A device or the assembler; null for the interpreter.

  std::string name() const;  // "legalised for h100, with free dimensions, on cpu"
};

struct Outcome {
  Tensors outputs;
  bool went_out_of_bounds = false;  // And the run allowed it.
  std::optional<Error> error;
};

struct Divergence {
  Stage stage;
  std::string detail;
  bool is_error = false;  // The stage failed, rather than giving other values.
};

// One run of a Program, and the interpreter's answer to it.
struct Reference {
  Tensors inputs;
  Outcome outcome;
  std::string excerpt;  // If it failed, what every stage's diagnostic must contain.
};

// A Program under test. Its forms with free dimensions are compiled once, for all its runs.
class Subject {
 public:
  Subject(const Case& test, const RunSettings& settings);  // Throws if the source does not build.
  Subject(const Subject&) = delete;
  Subject& operator=(const Subject&) = delete;
  ~Subject();

  const Program& program() const { return loaded_.program; }
  std::vector<std::string> regions() const;
  std::string describe(Error error) const;  // As the tools show it, run in the case's folder.

  // Runs that are small, or `always_check`, also fail on a race.
  Outcome interpret_as_written(const Tensors& inputs, bool always_check) const;

  std::vector<Stage> stages_for(Backend& backend) const;
  // If the stage agrees with the reference, `outputs` has what it computed.
  std::optional<Divergence> examine(const Stage& stage, const Reference& reference,
                                    Tensors* outputs = nullptr);
  // The earliest stage on the way to this one that diverges too.
  Divergence blame(Divergence divergence, const Reference& reference);

  std::optional<std::uint64_t> max_steps;  // For the interpreter.

 private:
  struct Compiled;

  std::unique_ptr<Compiled> compile_for(const Stage& stage, const Tensors& inputs) const;
  Outcome interpret_form(const Program& form, const Tensors& inputs, const GridOptions& grid,
                         bool check) const;
  std::optional<Outcome> run(const Stage& stage, Compiled& compiled, const Tensors& inputs) const;
  std::string differences(const Outcome& found, const Reference& reference) const;

  RunSettings settings_;
  LoadedProgram loaded_;
  std::map<std::string, std::unique_ptr<Compiled>> free_forms_;
};

// A diagnostic as the tools show it when they are run in the folder of `path`.
std::string render_beside(const Error& error, const std::string& path);

}  // namespace vyre::testing
