#include "testing/stages.h"

#include <set>

#include "driver/compare.h"
#include "emit/ptx/ptx.h"
#include "interp/interpreter.h"
#include "ir/serialize.h"
#include "ir/specialize.h"
#include "ir/verifier.h"
#include "ops/library.h"
#include "opt/pipeline.h"
#include "support/file.h"
#include "testing/shell.h"

namespace vyre::testing {
namespace {

using Form = Stage::Form;

// Tracking every access is too slow for the few large runs.
constexpr std::uint64_t kMaxCheckedElements = 1 << 16;

const DeviceProfile& gpu_profile() { return device_profile("h100"); }

bool is_small(const Tensors& inputs) {
  std::uint64_t elements = 0;
  for (const NamedTensor& input : inputs) elements += input.tensor.count();
  return elements <= kMaxCheckedElements;
}

bool has_tensor_steps(const Program& program) {
  bool found = false;
  for_each_step(program.steps, [&](const Step& step) {
    found |=
        std::holds_alternative<Call>(step.action) || std::holds_alternative<Group>(step.action);
  });
  return found;
}

// A run may write to its `inout` inputs, and leave its outputs in a device's memory.
Tensors deep_copy(Tensors tensors) {
  for (NamedTensor& named : tensors) named.tensor.data = Bytes::copy_of(named.tensor.data.span());
  return tensors;
}

template <typename Action>
Outcome attempt(Action action) {
  try {
    const RunResult result = action();
    return {deep_copy(result.outputs), !result.faults.empty()};
  } catch (const Error& error) {
    return {.error = error};
  }
}

void check_round_trips(const Program& program) {
  const Bytes file = serialize(program);
  if (serialize(deserialize(file, standard_ops())) != file) {
    throw check_failed("the .vyb file changes when it is read and written again");
  }
  const std::string text = print_program(program);
  const Program rebuilt = build_program({"printed.vyre", text}, standard_ops()).program;
  if (serialize(rebuilt) != file) {
    const std::string again = print_program(rebuilt);
    throw check_failed("the printed text builds to another Program\n{}",
                       again == text ? "" : diff(split_lines(text), split_lines(again)));
  }
}

void assemble(const Program& program) {
  if (program.kernels.empty()) return;
  const Scratch scratch;
  write_file(scratch.path_of("case.ptx"), ptx::emit(program));
  const CommandResult result = scratch.run("ptxas -arch=sm_80 -O0 case.ptx");
  if (result.status != 0) throw check_failed("ptxas rejects the PTX\n{}", result.output);
}

// Empties the side of each branch that these dimensions do not take, and gives the choices.
std::string cut_untaken(Steps& steps, const DimValues& dims) {
  std::string choices;
  for_each_step(steps, [&](Step& step) {
    auto* branch = std::get_if<Branch>(&step.action);
    if (branch == nullptr) return;
    const auto gap = (branch->left.substitute(dims) - branch->right.substitute(dims)).constant();
    if (gap) (*gap < 0 ? branch->otherwise : branch->if_less).clear();
    choices += !gap ? '?' : *gap < 0 ? '<' : '>';
  });
  return choices;
}

// A Program on a device, with only the kernels that `steps` launch.
class Loaded {
 public:
  Loaded(const Program& whole, Steps steps, Backend& backend) : program_(whole), backend_(backend) {
    program_.steps = std::move(steps);
    program_.kernels.clear();
    std::map<KernelId, KernelId> kept;
    for_each_step(program_.steps, [&](Step& step) {
      auto* launch = std::get_if<Launch>(&step.action);
      if (launch == nullptr) return;
      const auto [entry, is_new] = kept.try_emplace(launch->kernel);
      if (is_new) entry->second = program_.kernels.add(whole.kernels[launch->kernel]);
      launch->kernel = entry->second;
    });
    executor_ = backend.device->load(program_);
  }
  Loaded(const Loaded&) = delete;
  Loaded& operator=(const Loaded&) = delete;
  ~Loaded() {
    const std::scoped_lock turn(backend_.running);
    executor_.reset();
  }

  Outcome run(const Tensors& inputs, const DimValues& dims, const RunOptions& options) {
    const std::scoped_lock turn(backend_.running);
    return attempt([&] { return execute(program_, deep_copy(inputs), dims, *executor_, options); });
  }

 private:
  Program program_;
  Backend& backend_;
  std::unique_ptr<Executor> executor_;
};

}  // namespace

struct Subject::Compiled {
  Program program;
  // With free dimensions a Program has kernels for every size, of which a run launches a few, and
  // a device takes long over each. So it gets those of one way through the branches at a time.
  std::map<std::string, Loaded> ways;
};

std::string Stage::name() const {
  std::string text;
  switch (form) {
    case Form::Written: return "as written";
    case Form::Optimised: text = "optimised"; break;
    case Form::Scheduled: text = "scheduled for " + profile->name; break;
    case Form::Legal: text = "legalised for " + profile->name; break;
  }
  text += specialised ? ", specialised" : ", with free dimensions";
  return backend == nullptr ? text : text + ", on " + backend->name;
}

std::string render_beside(const Error& error, const std::string& path) {
  std::string text = render(error, "vyre");
  const std::string folder = folder_of(path);
  for (std::size_t at = 0; !folder.empty() && (at = text.find(folder, at)) != std::string::npos;) {
    text.erase(at, folder.size());
  }
  return text;
}

Subject::Subject(const Case& test, const RunSettings& settings)
    : settings_(settings),
      loaded_(load_program(test.path, Bytes::copy_of(std::as_bytes(std::span(test.text))),
                           settings.definitions)) {}

Subject::~Subject() = default;

std::vector<std::string> Subject::regions() const {
  Program lowered = program();
  lower_only(lowered, standard_ops());
  std::set<std::string> paths;
  for (const RegionId region : lowered.regions.ids()) paths.insert(lowered.region_path(region));
  paths.erase("");
  return {paths.begin(), paths.end()};
}

std::string Subject::describe(Error error) const {
  show_source(error, loaded_.provenance);
  return render_beside(error, loaded_.provenance.path);
}

Outcome Subject::interpret_form(const Program& form, const Tensors& inputs, const GridOptions& grid,
                                bool check) const {
  InterpreterOptions options{.run = settings_.run, .grid = grid};
  options.check = check;
  options.max_steps = max_steps;
  return attempt([&] { return interpret(form, standard_ops(), inputs, {}, options).run; });
}

Outcome Subject::interpret_as_written(const Tensors& inputs, bool always_check) const {
  return interpret_form(program(), inputs, settings_.grid, always_check || is_small(inputs));
}

std::vector<Stage> Subject::stages_for(Backend& backend) const {
  std::vector<Stage> stages;
  // Without dimensions the two forms are one.
  const auto add = [&](Stage stage) {
    stages.push_back(stage);
    stage.specialised = true;
    if (!program().dimensions.empty()) stages.push_back(stage);
  };
  const bool needs_schedules = has_tensor_steps(program());

  switch (backend.kind) {
    case Backend::Kind::Interpreter:
      stages.push_back({.form = Form::Written});
      add({.form = Form::Optimised});
      for (const DeviceProfile& profile : device_profiles()) {
        if (needs_schedules) add({.form = Form::Scheduled, .profile = &profile});
        const Target target = &profile == &gpu_profile() ? ptx::kTarget : Target{};
        add({.form = Form::Legal, .profile = &profile, .target = target});
      }
      break;
    case Backend::Kind::Assembler:
      stages.push_back({Form::Legal, false, &gpu_profile(), ptx::kTarget, &backend});
      break;
    case Backend::Kind::Device: {
      const Device& device = *backend.device;
      add({Form::Legal, false, &device.profile(), device.target(), &backend});
      if (needs_schedules && device.info().backend != "cuda") {
        add({Form::Legal, false, &gpu_profile(), device.target(), &backend});
      }
      break;
    }
  }
  return stages;
}

std::unique_ptr<Subject::Compiled> Subject::compile_for(const Stage& stage,
                                                        const Tensors& inputs) const {
  auto compiled = std::make_unique<Compiled>();
  Program& form = compiled->program = program();
  if (stage.form != Form::Written) resolve_launches(form, settings_.grid);
  if (stage.specialised) specialize(form, bind_dimensions(form, inputs, {}));
  switch (stage.form) {
    case Form::Written: break;
    case Form::Optimised: optimize(form, standard_ops()); break;
    case Form::Scheduled: schedule(form, standard_ops(), *stage.profile); break;
    case Form::Legal: compile(form, standard_ops(), *stage.profile, stage.target); break;
  }

  if (stage.form != Form::Legal) {
    check_round_trips(form);
  } else if (stage.backend == nullptr) {
    verify_lowered(form, standard_ops());
  } else if (stage.backend->kind == Backend::Kind::Assembler) {
    assemble(form);
  }
  return compiled;
}

std::optional<Outcome> Subject::run(const Stage& stage, Compiled& compiled,
                                    const Tensors& inputs) const {
  const Program& form = compiled.program;
  if (stage.backend != nullptr) {
    if (!stage.backend->device) return std::nullopt;
    const DimValues dims = bind_dimensions(form, inputs, {});
    Steps steps = form.steps;
    const std::string way = cut_untaken(steps, dims);
    Loaded& loaded =
        compiled.ways.try_emplace(way, form, std::move(steps), *stage.backend).first->second;
    return loaded.run(inputs, dims, settings_.run);
  }
  switch (stage.form) {
    case Form::Written: break;
    case Form::Optimised: return interpret_form(form, inputs, {}, false);
    case Form::Scheduled:
      // The legal form gives the values as well, so this run is for the races in a schedule.
      if (is_small(inputs)) return interpret_form(form, inputs, {}, true);
      break;
    case Form::Legal: return interpret_form(form, inputs, {}, false);
  }
  return std::nullopt;
}

std::string Subject::differences(const Outcome& found, const Reference& reference) const {
  const Outcome& expected = reference.outcome;
  if (found.error) {
    std::string diagnostic = describe(*found.error);
    if (!expected.error) return diagnostic;
    const bool same = found.error->status == expected.error->status &&
                      diagnostic.find(reference.excerpt) != std::string::npos;
    return same ? "" : diagnostic + "but the reference fails with\n" + describe(*expected.error);
  }
  if (expected.error) return "succeeds, but the reference fails with\n" + describe(*expected.error);
  if (found.outputs.size() != expected.outputs.size()) return "has another number of outputs\n";

  std::string text;
  for (std::size_t i = 0; i < expected.outputs.size(); ++i) {
    const auto& [name, tensor] = expected.outputs[i];
    if (found.outputs[i].name != name) return "has its outputs in another order\n";
    const Comparison comparison = compare(found.outputs[i].tensor, tensor);
    if (!comparison.matches()) {
      text += describe(comparison_error(name, comparison));
    } else if (found.outputs[i].tensor.data != tensor.data) {
      text += fmt::format("the output '{}' has the same values in other bytes\n", name);
    }
  }
  if (found.went_out_of_bounds != expected.went_out_of_bounds) {
    text += found.went_out_of_bounds ? "reports an access out of bounds, unlike the reference\n"
                                     : "misses the reference's access out of bounds\n";
  }
  return text;
}

std::optional<Divergence> Subject::examine(const Stage& stage, const Reference& reference,
                                           Tensors* outputs) {
  std::optional<Outcome> found;
  try {
    std::unique_ptr<Compiled> once;
    std::unique_ptr<Compiled>& compiled = stage.specialised ? once : free_forms_[stage.name()];
    if (!compiled) compiled = compile_for(stage, reference.inputs);
    found = run(stage, *compiled, reference.inputs);
  } catch (const Error& error) {
    found = Outcome{.error = error};
  } catch (const std::exception& exception) {
    found = Outcome{.error = system_failure("unexpected exception: {}", exception.what())};
  }
  if (!found) return std::nullopt;

  std::string detail = differences(*found, reference);
  if (!detail.empty()) return Divergence{stage, std::move(detail), found->error.has_value()};
  if (outputs != nullptr) *outputs = std::move(found->outputs);
  return std::nullopt;
}

Divergence Subject::blame(Divergence divergence, const Reference& reference) {
  for (const Form form : {Form::Optimised, Form::Scheduled, Form::Legal}) {
    Stage earlier = divergence.stage;
    if (form > earlier.form || (form == earlier.form && earlier.backend == nullptr)) break;
    earlier.form = form;
    earlier.backend = nullptr;
    // A form that is kept under this name may be for another target.
    free_forms_.erase(earlier.name());
    std::optional<Divergence> found = examine(earlier, reference);
    free_forms_.erase(earlier.name());
    if (found && found->is_error == divergence.is_error) return *std::move(found);
  }
  return divergence;
}

}  // namespace vyre::testing
