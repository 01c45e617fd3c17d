#include "vyre-run/peaks.h"

#include <algorithm>

#include "driver/data/random.h"
#include "driver/run.h"
#include "frontend/frontend.h"
#include "ops/library.h"

namespace vyre {
namespace {

constexpr std::string_view kCopy = R"(
in  x: u32[n]
out y: u32[n]
y = x
)";

// Eight chains hide the latency of one fma behind the others.
constexpr std::uint64_t kChainOpsPerLane = std::uint64_t{2} * 8 * 256;
constexpr std::string_view kChains = R"(
in  x: f32[n]
out y: f32[n]
kernel chains {
  let s = x[global_id.x]
  var a = s;       var b = s + 1.0; var c = s + 2.0; var d = s + 3.0
  var e = s + 4.0; var f = s + 5.0; var g = s + 6.0; var h = s + 7.0
  for i in 0..256 {
    a = fma(a, s, s); b = fma(b, s, s); c = fma(c, s, s); d = fma(d, s, s)
    e = fma(e, s, s); f = fma(f, s, s); g = fma(g, s, s); h = fma(h, s, s)
  }
  y[global_id.x] = a + b + c + d + e + f + g + h
}
launch chains over n
)";

double best_seconds(Device& device, std::string_view source, Scalar element, std::uint64_t count) {
  const Tensors inputs = {{"x", random_tensor(element, {count}, 0)}};
  const RunResult result = run_on_device(build_program({"-", source}, standard_ops()).program,
                                         standard_ops(), inputs, device, {.run = {.bench = true}});
  return *std::min_element(result.times_us.begin(), result.times_us.end()) / 1e6;
}

}  // namespace

DeviceInfo with_peaks(Device& device) {
  DeviceInfo info = device.info();
  if (!info.is_hardware || (info.peak_bytes_per_second > 0 && info.peak_flops > 0)) return info;
  const DeviceProfile& profile = device.profile();
  constexpr std::uint64_t kMebibyte = 1 << 20;
  const std::uint64_t bytes = std::clamp(2 * profile.cache_bytes, 32 * kMebibyte, 256 * kMebibyte);
  const std::uint64_t lanes = std::uint64_t{profile.processors} << 15;
  info.peak_bytes_per_second =
      static_cast<double>(2 * bytes) / best_seconds(device, kCopy, Scalar::U32, bytes / 4);
  info.peak_flops = static_cast<double>(kChainOpsPerLane * lanes) /
                    best_seconds(device, kChains, Scalar::F32, lanes);
  return info;
}

}  // namespace vyre
