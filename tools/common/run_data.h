// The data of one run: reads the inputs, and checks, writes and prints the results.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/file_claims.h"
#include "common/json.h"
#include "common/program_options.h"
#include "common/run_options.h"
#include "driver/data/binding.h"

namespace vyre {

// What a tool has to say about a run, in both forms.
struct RunReport {
  std::string text;
  Json json = Json::object({});
};

// Refuses arguments that cannot go together, before anything waits on standard input.
void check_arguments(const ProgramOptions& program, const RunArguments& arguments);

class RunData {
 public:
  // Finds every fault of the arguments, the inputs and the output paths before the run.
  RunData(const LoadedProgram& loaded, const ProgramOptions& program,
          const RunArguments& arguments);

  const Tensors& inputs() const { return inputs_; }
  const std::vector<std::string>& dump_names() const { return dump_names_; }

  // Throws a failed check, and writes nothing, unless every expectation is met.
  void deliver(const Tensors& outputs, const Tensors& dumps, RunReport report);

 private:
  struct Destination {
    Binding binding;
    OutputFile* file = nullptr;
  };
  struct Expectation {
    Binding binding;
    Tensor tensor;
  };
  using Destinations = std::map<std::string, Destination>;

  void bind_dumps(const Program& program, const std::vector<std::string>& arguments);
  void claim_files(const LoadedProgram& loaded, const std::vector<Binding>& inputs);
  void open_files();
  bool is_printed(const std::string& output) const;
  std::optional<Error> check(const Tensors& outputs, Json& comparisons) const;
  void print_report(std::string_view text) const;

  bool json_;
  bool prints_outputs_;
  Tolerance tolerance_;
  Tensors inputs_;
  std::vector<std::string> dump_names_;
  Destinations output_files_;
  Destinations dump_files_;
  std::map<std::string, Expectation> expectations_;
  FileClaims claims_;
  OutputFiles files_;
};

}  // namespace vyre
