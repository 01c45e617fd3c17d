// Chooses a device, and runs a Program on it.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "driver/device.h"
#include "ir/execute.h"
#include "ir/launch_plan.h"
#include "ir/op_registry.h"

namespace vyre {

struct DeviceChoice {
  std::string backend = "auto";
  std::optional<std::uint32_t> index;
};

std::vector<std::string> backend_names();  // In the order in which `auto` tries them.

// Reads "auto", "cuda" or "vulkan:1". Throws bad input.
DeviceChoice parse_device_choice(std::string_view text);

// The devices of one back end, or of all for "auto".
std::vector<DeviceInfo> list_devices(std::string_view backend = "auto");

// A named back end opens or throws a system failure. `auto` takes CUDA, then a hardware Vulkan
// device, then the CPU, and gives null if there is none of them; it tells `passed_over` of a device
// that is present but does not open.
std::unique_ptr<Device> open_device(const DeviceChoice& choice,
                                    const std::function<void(const Error&)>& passed_over = {});

struct DeviceRunOptions {
  RunOptions run;
  GridOptions grid;
  const DeviceProfile* profile = nullptr;  // To schedule for, in place of the device's own.
};

// Specialises a Program, at any stage before legal form, on the shapes of the inputs, compiles it
// and runs it. The outputs outlive the device. The data of an `inout` input may be written to.
RunResult run_on_device(Program program, const OpRegistry& ops, const Tensors& inputs,
                        Device& device, const DeviceRunOptions& options = {});

}  // namespace vyre
