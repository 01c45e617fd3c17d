// What schedules know about a device. They never learn which back end it has.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace vyre {

struct DeviceProfile {
  enum class Lanes : std::uint8_t {
    Threads,  // Thousands of lanes in flight hide the latency of memory.
    Simd,     // A core runs one workgroup at a time, as vector instructions, out of its caches.
  };

  std::string name;
  Lanes lanes = Lanes::Threads;
  std::uint32_t processors = 1;  // Multiprocessors or cores.
  std::uint32_t max_workgroup_lanes = 1024;
  std::uint32_t registers = 65536;  // 32-bit registers that one workgroup can have.
  std::uint32_t shared_bytes = 48 * 1024;
  std::uint32_t access_bytes = 16;  // The widest access of one lane.
  bool has_fast_f64 = false;        // At about half the speed of f32, conversions included.
  std::uint64_t cache_bytes = 0;    // Of the last level.
};

// The profiles that --device can name.
std::span<const DeviceProfile> device_profiles();
const DeviceProfile& device_profile(std::string_view name);  // Throws bad input.

}  // namespace vyre
