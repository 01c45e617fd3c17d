// What vyre-run says about devices and speed.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/run_data.h"
#include "driver/device.h"

namespace vyre {

Json device_json(const DeviceInfo& device);
std::string device_line(const DeviceInfo& device);

// What one run has to do.
struct Work {
  std::uint64_t bytes = 0;  // Each input read once, and each output written once.
  std::optional<std::uint64_t> float_ops;
};

void report_speed(std::vector<double> times_us, const Work& work, const DeviceInfo& device,
                  RunReport& report);

}  // namespace vyre
