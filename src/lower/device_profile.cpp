#include "lower/device_profile.h"

#include <array>

#include "support/error.h"

namespace vyre {

std::span<const DeviceProfile> device_profiles() {
  constexpr std::uint64_t kMiB = 1 << 20;
  static const std::array<DeviceProfile, 3> profiles = {{
      {.name = "h100",
       .processors = 132,
       .shared_bytes = 227 * 1024,
       .has_fast_f64 = true,
       .cache_bytes = 50 * kMiB},
      {.name = "gpu", .processors = 32, .shared_bytes = 32 * 1024, .cache_bytes = 4 * kMiB},
      {.name = "cpu",
       .lanes = DeviceProfile::Lanes::Simd,
       .processors = 8,
       .shared_bytes = 1024 * 1024,
       .access_bytes = 64,
       .cache_bytes = 32 * kMiB},
  }};
  return profiles;
}

const DeviceProfile& device_profile(std::string_view name) {
  std::string names;
  for (const DeviceProfile& profile : device_profiles()) {
    if (profile.name == name) return profile;
    names += (names.empty() ? "" : ", ") + profile.name;
  }
  throw bad_input("there is no device profile named '{}'", name)
      .with_remedy("the profiles are " + names);
}

}  // namespace vyre
