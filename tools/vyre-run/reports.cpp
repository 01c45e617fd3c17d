#include "vyre-run/reports.h"

#include <algorithm>

namespace vyre {
namespace {

std::optional<double> known(double peak) { return peak > 0 ? std::optional(peak) : std::nullopt; }

double median_of_sorted(const std::vector<double>& values) {
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

// The roofline: a run takes at least as long as its bytes, and at least as long as its arithmetic.
void report_roofline(double seconds, const Work& work, const DeviceInfo& device,
                     RunReport& report) {
  const auto bytes = static_cast<double>(work.bytes);
  const auto float_ops = static_cast<double>(work.float_ops.value_or(0));
  if (device.peak_bytes_per_second <= 0 || device.peak_flops <= 0 || bytes == 0) {
    report.json.add("roofline", Json());
    return;
  }
  const double memory_seconds = bytes / device.peak_bytes_per_second;
  const double compute_seconds = float_ops / device.peak_flops;
  const bool memory_bound = memory_seconds >= compute_seconds;
  const double fraction = std::max(memory_seconds, compute_seconds) / seconds;
  const double ridge = device.peak_flops / device.peak_bytes_per_second;
  report.text += fmt::format(
      "roofline  {:.0f}% of the {} limit of {:.0f} {}; {:.3g} FLOP/byte, and the ridge is at "
      "{:.3g}\n",
      100 * fraction, memory_bound ? "memory" : "compute",
      (memory_bound ? device.peak_bytes_per_second : device.peak_flops) / 1e9,
      memory_bound ? "GB/s" : "GFLOP/s", float_ops / bytes, ridge);
  report.json.add("roofline", Json::object({{"bound", memory_bound ? "memory" : "compute"},
                                            {"fraction", fraction},
                                            {"intensity", float_ops / bytes},
                                            {"ridge", ridge}}));
}

}  // namespace

Json device_json(const DeviceInfo& device) {
  return Json::object({{"backend", device.backend},
                       {"index", device.index},
                       {"name", device.name},
                       {"driver", device.driver},
                       {"hardware", device.is_hardware},
                       {"peak_bytes_per_second", known(device.peak_bytes_per_second)},
                       {"peak_flops", known(device.peak_flops)}});
}

std::string device_line(const DeviceInfo& device) {
  return fmt::format("{}:{}\t{}\t{}{}\n", device.backend, device.index, device.name, device.driver,
                     device.is_hardware ? "" : "\tsoftware");
}

void report_speed(std::vector<double> times_us, const Work& work, const DeviceInfo& device,
                  RunReport& report) {
  if (times_us.empty()) internal_error("the run was not timed");
  std::sort(times_us.begin(), times_us.end());
  const double median_us = median_of_sorted(times_us);
  // A run with nothing to do can take no measurable time.
  const double seconds = std::max(median_us, 1e-3) / 1e6;
  const double gb_per_second = static_cast<double>(work.bytes) / seconds / 1e9;
  std::optional<double> flops;
  if (work.float_ops) flops = static_cast<double>(*work.float_ops) / seconds;

  report.text += fmt::format("device    {}:{} {}\n", device.backend, device.index, device.name);
  report.text += fmt::format("time      {:.2f} us, the median of {} from {:.2f} to {:.2f}\n",
                             median_us, times_us.size(), times_us.front(), times_us.back());
  report.text += fmt::format("memory    {:.1f} GB/s for {} bytes\n", gb_per_second, work.bytes);
  report.text += flops ? fmt::format("compute   {:.1f} GFLOP/s for {} operations\n", *flops / 1e9,
                                     *work.float_ops)
                       : "compute   unknown; vyre-interp --count-ops gives the operations\n";
  Json& json = report.json;
  json.add("median_us", median_us);
  json.add("min_us", times_us.front());
  json.add("max_us", times_us.back());
  json.add("samples", times_us.size());
  json.add("bytes", work.bytes);
  json.add("gb_per_second", gb_per_second);
  json.add("float_ops", work.float_ops);
  json.add("flops", flops);
  report_roofline(seconds, work, device, report);
}

}  // namespace vyre
