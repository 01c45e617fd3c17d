// What a physical device says about itself.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "driver/device.h"
#include "driver/vulkan/api.h"
#include "emit/spirv/spirv.h"

namespace vyre::vulkan {

// The features that vyre's code may use.
struct Features {
  bool int8 = false;
  bool int16 = false;
  bool float64 = false;
  bool storage8 = false;
  bool storage16 = false;
  bool buffer_atomics64 = false;
  bool shared_atomics64 = false;
  bool subgroup_reconvergence = false;
};

struct Adapter {
  Adapter(VkPhysicalDevice handle, std::uint32_t index);

  DeviceProfile profile() const;
  spirv::Options emitter_options(const shader::Routes& routes) const;
  // Tells apart any two devices or drivers that might behave differently.
  std::string identity() const;
  // Throws a system failure if the device lacks something that a kernel's module uses.
  void check_supports(const Kernel& kernel, std::span<const std::uint32_t> module) const;

  VkPhysicalDevice handle;
  DeviceInfo info;
  std::string missing;  // If not empty, what every kernel needs and the device lacks.
  Features features;
  VkPhysicalDeviceProperties properties{};
  VkPhysicalDeviceVulkan11Properties properties11{};
  VkPhysicalDeviceVulkan12Properties properties12{};
  VkPhysicalDeviceMemoryProperties memory{};
  std::uint32_t queue_family = 0;
  std::uint32_t timestamp_bits = 0;
  std::uint32_t subgroup_lanes = 1;  // How many lanes can shuffle, up to 32.
  std::optional<std::uint32_t> processors;

 private:
  void read_properties(bool has_multiprocessor_count);
  void read_features(bool has_reconvergence);
  void find_queue();
};

std::vector<Adapter> find_adapters();

}  // namespace vyre::vulkan
