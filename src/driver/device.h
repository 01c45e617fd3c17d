// A device that runs Programs, whatever its back end.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ir/execute.h"
#include "lower/device_profile.h"
#include "lower/legalize.h"

namespace vyre {

struct DeviceInfo {
  std::string backend;      // "cuda", "vulkan" or "cpu".
  std::uint32_t index = 0;  // Among the devices of its back end.
  std::string name;
  std::string driver;
  bool is_hardware = true;  // False for a software Vulkan device.
  // For the roofline; 0 if unknown.
  double peak_bytes_per_second = 0;
  double peak_flops = 0;
};

class Device {
 public:
  virtual ~Device() = default;

  virtual const DeviceInfo& info() const = 0;
  virtual const DeviceProfile& profile() const = 0;
  virtual Target target() const = 0;
  // Compiles a Program that is in legal form for this device's target, scheduled for any profile.
  // The Program and the device must outlive the executor.
  virtual std::unique_ptr<Executor> load(const Program& program) = 0;
};

// Each back end has these two functions in its own namespace, whether or not it was built in.
// `list` is empty if there is no driver or device; `open` then throws a system failure that says
// why. Without an index it takes the best device.
namespace cuda {
std::vector<DeviceInfo> list();
std::unique_ptr<Device> open(std::optional<std::uint32_t> index);
}  // namespace cuda

namespace vulkan {
std::vector<DeviceInfo> list();
std::unique_ptr<Device> open(std::optional<std::uint32_t> index);
}  // namespace vulkan

namespace cpu {
std::vector<DeviceInfo> list();
std::unique_ptr<Device> open(std::optional<std::uint32_t> index);
}  // namespace cpu

}  // namespace vyre
