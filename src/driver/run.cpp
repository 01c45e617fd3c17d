#include "driver/run.h"

#include <glob.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "ir/specialize.h"
#include "opt/pipeline.h"

namespace vyre {
namespace {

bool any_file_matches(const char* pattern) {
  glob_t found{};
  const bool any = glob(pattern, GLOB_NOSORT | GLOB_BRACE, nullptr, &found) == 0;
  globfree(&found);
  return any;
}

struct Backend {
  std::string_view name;
  // The device files through which its drivers reach a GPU. Without one, `auto` need not load any
  // driver, which for a software one takes longer than most runs.
  const char* gpu_files;
  std::vector<DeviceInfo> (*list)();
  std::unique_ptr<Device> (*open)(std::optional<std::uint32_t>);
};

constexpr std::array<Backend, 3> kBackends = {{
    // No pattern: libcuda makes its own device files on first use, and is absent without a GPU.
    {"cuda", nullptr, cuda::list, cuda::open},
    {"vulkan", "/dev/{dri/renderD*,nvidiactl,dxg,kgsl*,mali*}", vulkan::list, vulkan::open},
    {"cpu", nullptr, cpu::list, cpu::open},
}};

const Backend& backend_named(std::string_view name) {
  for (const Backend& backend : kBackends) {
    if (backend.name == name) return backend;
  }
  throw bad_input("there is no back end named '{}'", name)
      .with_remedy("use auto, cuda, vulkan or cpu, and vulkan:1 for the second Vulkan device");
}

bool has_hardware(const Backend& backend) {
  if (backend.gpu_files != nullptr && !any_file_matches(backend.gpu_files)) return false;
  const std::vector<DeviceInfo> devices = backend.list();
  return std::any_of(devices.begin(), devices.end(),
                     [](const DeviceInfo& device) { return device.is_hardware; });
}

}  // namespace

std::vector<std::string> backend_names() {
  std::vector<std::string> names;
  names.reserve(kBackends.size());
  for (const Backend& backend : kBackends) names.emplace_back(backend.name);
  return names;
}

DeviceChoice parse_device_choice(std::string_view text) {
  if (text == "auto") return {};
  const std::size_t colon = text.find(':');
  DeviceChoice choice{std::string(backend_named(text.substr(0, colon)).name)};
  if (colon == std::string_view::npos) return choice;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data() + colon + 1, end, choice.index.emplace());
  if (error != std::errc() || stop != end) {
    throw bad_input("'{}' does not end in the number of a device", text)
        .with_remedy("vyre-run --list-devices shows the numbers");
  }
  return choice;
}

std::vector<DeviceInfo> list_devices(std::string_view backend) {
  std::vector<DeviceInfo> devices;
  for (const Backend& candidate : kBackends) {
    if (backend != "auto" && backend != candidate.name) continue;
    for (DeviceInfo& device : candidate.list()) devices.push_back(std::move(device));
  }
  return devices;
}

std::unique_ptr<Device> open_device(const DeviceChoice& choice,
                                    const std::function<void(const Error&)>& passed_over) {
  if (choice.backend != "auto") return backend_named(choice.backend).open(choice.index);
  for (const Backend& backend : kBackends) {
    try {
      if (has_hardware(backend)) return backend.open(std::nullopt);
    } catch (const Error& error) {
      if (passed_over) passed_over(error);
    }
  }
  return nullptr;
}

RunResult run_on_device(Program program, const OpRegistry& ops, const Tensors& inputs,
                        Device& device, const DeviceRunOptions& options) {
  const DimValues dims = bind_dimensions(program, inputs, {});
  specialize(program, dims);
  resolve_launches(program, options.grid);
  compile(program, ops, options.profile != nullptr ? *options.profile : device.profile(),
          device.target());
  const std::unique_ptr<Executor> executor = device.load(program);
  return execute(program, inputs, dims, *executor, options.run);
}

}  // namespace vyre
