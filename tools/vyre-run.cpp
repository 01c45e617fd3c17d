#include <cstdlib>
#include <future>

#include "common/run_data.h"
#include "common/tool.h"
#include "driver/run.h"
#include "interp/interpreter.h"
#include "ops/library.h"
#include "opt/pipeline.h"
#include "vyre-run/peaks.h"
#include "vyre-run/reports.h"

namespace vyre {
namespace {

// All that a run needs but its device.
struct Job {
  Job(const ProgramOptions& input, const RunArguments& arguments) : loaded(input.load()) {
    showing_source(loaded.provenance, [&] { data.emplace(loaded, input, arguments); });
  }

  LoadedProgram loaded;
  std::optional<RunData> data;
};

std::string list(const DeviceChoice& choice, bool json) {
  std::vector<DeviceInfo> devices = list_devices(choice.backend);
  std::erase_if(devices, [&](const DeviceInfo& device) {
    return device.index != choice.index.value_or(device.index);
  });
  if (json) return Json::object({{"devices", Json::array(devices, device_json)}}).line();
  std::string text;
  for (const DeviceInfo& device : devices) text += device_line(device);
  return text;
}

// `auto` has no device in a build without the CPU back end, on a machine without a GPU.
RunResult run_without_device(Program program, const Tensors& inputs,
                             const DeviceRunOptions& options) {
  const OpRegistry& ops = standard_ops();
  if (options.profile != nullptr) schedule(program, ops, *options.profile);
  return interpret(std::move(program), ops, inputs, {}, {options.run, options.grid}).run;
}

Work work_of(const Program& program, const Tensors& inputs, const Tensors& outputs,
             const GridOptions& grid) {
  Work work;
  for (const NamedTensor& input : inputs) work.bytes += input.tensor.data.size();
  for (const NamedTensor& output : outputs) work.bytes += output.tensor.data.size();
  if (const auto counts = estimate_ops(program, standard_ops(), inputs, {}, grid)) {
    work.float_ops = counts->total.float_ops;
  }
  return work;
}

void run_job(Job& job, Device* device, const DeviceRunOptions& options,
             const std::function<void(const Error&)>& warn) {
  const Program& program = job.loaded.program;
  const Tensors& inputs = job.data->inputs();
  const RunResult result = device != nullptr
                               ? run_on_device(program, standard_ops(), inputs, *device, options)
                               : run_without_device(program, inputs, options);
  for (const Fault& fault : result.faults) {
    Error warning = describe_fault(program, fault).with_remedy("");
    show_source(warning, job.loaded.provenance);
    warn(warning);
  }

  DeviceInfo info{"interp", 0, "the interpreter", "vyre", false};
  if (device != nullptr) info = options.run.bench ? with_peaks(*device) : device->info();
  RunReport report;
  report.json.add("device", device_json(info));
  if (options.run.bench) {
    report_speed(result.times_us, work_of(program, inputs, result.outputs, options.grid), info,
                 report);
  }
  job.data->deliver(result.outputs, {}, std::move(report));
}

ExitStatus run(CommandLine& command) {
  ProgramOptions input(command);
  RunArguments arguments(command);
  std::string backend = "auto";
  std::string profile;
  bool wants_devices = false;
  command.section("Devices");
  command.option("--backend", "NAME[:N]", backend,
                 "cuda, vulkan or cpu, with a number to choose among its devices; or auto, the "
                 "default, for the first of them that has hardware");
  command.option("--device", "PROFILE", profile,
                 "Schedule for this profile rather than the device's own: " + profile_names());
  command.flag("--list-devices", wants_devices, "List the devices that --backend can name");
  command.flag(
      "--bench", arguments.run.bench,
      "Report the device time of a run, its GB/s and FLOP/s, and its place on the roofline, "
      "rather than print outputs");
  command.excludes("--list-devices",
                   {"FILE", "--define", "--input", "--output", "--expect", "--bench"});
  command.parse();

  const DeviceChoice choice = parse_device_choice(backend);
  if (wants_devices) {
    print_out(list(choice, input.json));
    return ExitStatus::Success;
  }
  check_arguments(input, arguments);
  const DeviceRunOptions options{arguments.run, arguments.grid(),
                                 profile.empty() ? nullptr : &device_profile(profile)};
  const auto warn = [&](const Error& warning) {
    print_diagnostic(warning, "warning", command.tool(), input.json);
  };

  // A GPU takes a quarter of a second to start. Its driver stays on this thread, and the files are
  // read meanwhile.
  auto reading =
      std::async(std::launch::async, [&] { return std::make_unique<Job>(input, arguments); });
  std::unique_ptr<Device> device;
  try {
    device = open_device(choice, warn);
  } catch (const Error&) {
    reading.get();  // A fault of the user's input is reported first, as on any other machine.
    throw;
  }
  const std::unique_ptr<Job> job = reading.get();
  showing_source(job->loaded.provenance, [&] { run_job(*job, device.get(), options, warn); });
  return ExitStatus::Success;
}

}  // namespace
}  // namespace vyre

int main(int argc, char** argv) {
  // One stream needs one hardware queue, and CUDA's default of eight costs 80 ms to make and free.
  // This comes first, since the environment may change only while there is one thread.
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", /*replace=*/0);
  return vyre::tool_main("vyre-run", "Run a Program on a GPU or on the CPU.", argc, argv,
                         vyre::run);
}
