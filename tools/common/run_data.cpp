#include "common/run_data.h"

#include <unistd.h>

#include <algorithm>

#include "common/tool.h"
#include "driver/data/text.h"

namespace vyre {
namespace {

// An `inout` has one purpose whether it is read or written, so it may be updated in place.
std::string purpose_of(const Program& program, const Binding& binding) {
  const Role role = program.buffers[binding.buffer].role;
  const std::string_view noun = role == Role::In    ? "input"
                                : role == Role::Out ? "output"
                                                    : "buffer";
  return fmt::format("the {} '{}'", noun, binding.name);
}

void check_shapes(const Program& program, const Tensors& inputs, const ProgramOptions& options) {
  try {
    bind_dimensions(program, inputs, {});
  } catch (Error& error) {
    if (!options.definitions.empty()) {
      error.notes.push_back({"the shapes are those after -D " + join(options.definitions, " -D ")});
    }
    throw;
  }
}

Json difference_json(const Difference& difference) {
  return Json::object({{"index", Json::array(difference.index)},
                       {"actual", difference.actual},
                       {"expected", difference.expected},
                       {"actual_bits", fmt::format("{:#x}", difference.actual.bits)},
                       {"expected_bits", fmt::format("{:#x}", difference.expected.bits)},
                       {"ulp", difference.ulp}});
}

Json comparison_json(const std::string& name, const Comparison& comparison) {
  Json entry = Json::object({{"name", name}, {"matches", comparison.matches()}});
  if (!comparison.mismatch.empty()) {
    entry.add("mismatch", comparison.mismatch);
    return entry;
  }
  entry.add("count", comparison.count);
  entry.add("differing", comparison.differing);
  entry.add("worst_ulp", comparison.worst ? *comparison.worst->ulp : 0);
  entry.add("first", Json::array(comparison.first, difference_json));
  return entry;
}

Json tensor_json(const NamedTensor& named, bool with_values) {
  const Tensor& tensor = named.tensor;
  Json entry = Json::object({{"name", named.name},
                             {"type", name_of(tensor.element)},
                             {"shape", Json::array(tensor.shape)}});
  if (!with_values) return entry;
  Json values = Json::array();
  for (std::uint64_t i = 0; i < tensor.count(); ++i) values.push(tensor.at(i));
  entry.add("values", values);
  return entry;
}

void print_tensors(const std::vector<const NamedTensor*>& tensors) {
  const RowStyle style{.abridged = isatty(STDOUT_FILENO) != 0};
  for (const NamedTensor* named : tensors) {
    if (tensors.size() > 1) print_out(fmt::format("# {}\n", named->name));
    write_rows(named->tensor, style, print_out);
  }
}

}  // namespace

void check_arguments(const ProgramOptions& program, const RunArguments& arguments) {
  const Tolerance& tolerance = arguments.tolerance;
  if (arguments.expectations.empty() && (tolerance.ulp || tolerance.rtol || tolerance.atol)) {
    throw bad_input("--ulp, --rtol and --atol need --expect");
  }
  if (program.path() != "-") return;
  for (const auto* list : {&arguments.inputs, &arguments.expectations}) {
    for (const std::string& argument : *list) {
      if (!argument.ends_with("=-") && !argument.ends_with(":-")) continue;
      throw bad_input("the program and '{}' both use standard input", argument)
          .with_remedy("name a file for one of them");
    }
  }
}

RunData::RunData(const LoadedProgram& loaded, const ProgramOptions& options,
                 const RunArguments& arguments)
    : json_(options.json), prints_outputs_(!arguments.run.bench), tolerance_(arguments.tolerance) {
  const Program& program = loaded.program;
  if (program.buffers.empty() && program.steps.empty()) {
    throw bad_input("the program has nothing to run")
        .with_remedy(
            "declare an output and compute it; a file of functions is for others to import");
  }
  const std::vector<Binding> inputs = parse_bindings(program, arguments.inputs, BindingUse::Input);
  for (const Binding& binding : parse_bindings(program, arguments.outputs, BindingUse::Output)) {
    output_files_[binding.name].binding = binding;
  }
  for (const Binding& binding :
       parse_bindings(program, arguments.expectations, BindingUse::Expectation)) {
    expectations_[binding.name].binding = binding;
  }
  bind_dumps(program, arguments.dumps);
  claim_files(loaded, inputs);
  open_files();

  inputs_ = read_inputs(program, inputs);
  check_shapes(program, inputs_, options);
  for (auto& [name, expectation] : expectations_) {
    expectation.tensor = read_expectation(program, expectation.binding);
  }
}

void RunData::bind_dumps(const Program& program, const std::vector<std::string>& arguments) {
  for (const std::string& argument : arguments) {
    const std::string name = argument.substr(0, argument.find('='));
    if (std::find(dump_names_.begin(), dump_names_.end(), name) != dump_names_.end()) {
      throw bad_input("'{}' is dumped twice", name);
    }
    dump_names_.push_back(name);
    if (name == argument) continue;
    dump_files_[name].binding = parse_bindings(program, {&argument, 1}, BindingUse::Dump).front();
  }
}

void RunData::claim_files(const LoadedProgram& loaded, const std::vector<Binding>& inputs) {
  const Program& program = loaded.program;
  claims_.reads(loaded.provenance);
  for (const Binding& input : inputs) {
    if (input.is_file()) claims_.reads(input.text, purpose_of(program, input));
  }
  for (const auto& [name, expectation] : expectations_) {
    const Binding& binding = expectation.binding;
    if (binding.is_file()) claims_.reads(binding.text, fmt::format("the expected '{}'", name));
  }
  for (const auto& [name, output] : output_files_) {
    claims_.writes(output.binding.text, purpose_of(program, output.binding));
  }
  for (const auto& [name, dump] : dump_files_) {
    claims_.writes(dump.binding.text, fmt::format("the dump of '{}'", name));
  }

  if (json_) return;  // The values are then part of the report.
  for (const BufferId id : outputs_of(program)) {
    const std::string& name = program.buffers[id].name;
    if (is_printed(name)) return claims_.writes("-", fmt::format("the printed output '{}'", name));
  }
  if (dump_names_.size() > dump_files_.size()) claims_.writes("-", "the printed dump");
}

void RunData::open_files() {
  for (Destinations* destinations : {&output_files_, &dump_files_}) {
    for (auto& [name, destination] : *destinations) {
      destination.file = &files_.open(destination.binding.text);
      if (destination.binding.is_binary() && destination.file->is_terminal()) {
        throw bad_input("'{}' would be binary, which is not written to a terminal", name)
            .with_remedy(fmt::format("redirect it, or ask for text with {}=tsv:-", name));
      }
    }
  }
}

bool RunData::is_printed(const std::string& output) const {
  return prints_outputs_ && !output_files_.contains(output) && !expectations_.contains(output);
}

std::optional<Error> RunData::check(const Tensors& outputs, Json& comparisons) const {
  std::optional<Error> failure;
  for (const auto& [name, actual] : outputs) {
    const auto found = expectations_.find(name);
    if (found == expectations_.end()) continue;
    const auto& [binding, expected] = found->second;
    const Comparison comparison =
        compare(actual, shaped_like(expected, binding, actual), tolerance_);
    comparisons.push(comparison_json(name, comparison));
    if (comparison.matches()) continue;
    Error error = comparison_error(name, comparison);
    if (failure) {
      failure->notes.push_back({error.message});
      failure->notes.insert(failure->notes.end(), error.notes.begin(), error.notes.end());
    } else {
      failure = std::move(error);
    }
  }
  return failure;
}

void RunData::print_report(std::string_view text) const {
  (claims_.writes_standard_output() ? print_err : print_out)(text);
}

void RunData::deliver(const Tensors& outputs, const Tensors& dumps, RunReport report) {
  Json comparisons = Json::array();
  std::optional<Error> failure = check(outputs, comparisons);

  std::vector<const NamedTensor*> printed;
  const auto describe = [&](const NamedTensor& named, bool is_shown) {
    if (is_shown && !json_) printed.push_back(&named);
    return tensor_json(named, is_shown && json_);
  };
  report.json.add("outputs", Json::array(outputs, [&](const NamedTensor& named) {
                    return describe(named, is_printed(named.name) && !failure);
                  }));
  if (!dumps.empty()) {
    report.json.add("dumps", Json::array(dumps, [&](const NamedTensor& named) {
                      return describe(named, !dump_files_.contains(named.name));
                    }));
  }
  if (!expectations_.empty()) report.json.add("comparisons", comparisons);
  const auto print = [&] {
    print_tensors(printed);
    print_report(json_ ? report.json.line() : report.text);
  };
  if (failure) {
    print();
    throw std::move(*failure);
  }

  // What is written directly cannot be taken back, so it waits until the other files are complete.
  const auto write = [&](bool direct) {
    for (const auto& [tensors, destinations] :
         {std::pair(&outputs, &output_files_), std::pair(&dumps, &dump_files_)}) {
      for (const auto& [name, tensor] : *tensors) {
        const auto found = destinations->find(name);
        if (found == destinations->end() || found->second.file->is_direct() != direct) continue;
        write_tensor(tensor, found->second.binding.format, *found->second.file);
      }
    }
  };
  write(false);
  const auto write_directly = [&] {
    write(true);
    print();
  };
  print_then_commit(write_directly, files_);
}

}  // namespace vyre
