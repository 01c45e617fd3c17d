#include "driver/vulkan/adapter.h"

#include <algorithm>
#include <spirv/unified1/spirv.hpp>
#include <thread>

namespace vyre::vulkan {

Adapter::Adapter(VkPhysicalDevice handle, std::uint32_t index) : handle(handle) {
  vkGetPhysicalDeviceProperties(handle, &properties);
  info = {.backend = "vulkan",
          .index = index,
          .name = properties.deviceName,
          .is_hardware = properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_CPU};
  if (properties.apiVersion < VK_API_VERSION_1_2) {
    missing = "Vulkan 1.2";
    return;
  }
  const auto extensions = enumerate<VkExtensionProperties>([&](auto* count, auto* items) {
    vkEnumerateDeviceExtensionProperties(handle, nullptr, count, items);
  });
  const auto has = [&](std::string_view name) {
    return std::any_of(extensions.begin(), extensions.end(),
                       [&](const auto& extension) { return name == extension.extensionName; });
  };
  read_properties(has(VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME));
  read_features(has(VK_KHR_SHADER_SUBGROUP_UNIFORM_CONTROL_FLOW_EXTENSION_NAME));
  find_queue();
}

void Adapter::read_properties(bool has_multiprocessor_count) {
  VkPhysicalDeviceShaderSMBuiltinsPropertiesNV multiprocessors = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV};
  properties12 = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES,
                  has_multiprocessor_count ? &multiprocessors : nullptr};
  properties11 = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES, &properties12};
  VkPhysicalDeviceProperties2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &properties11};
  vkGetPhysicalDeviceProperties2(handle, &all);
  properties11.pNext = properties12.pNext = nullptr;
  vkGetPhysicalDeviceMemoryProperties(handle, &memory);

  info.driver = fmt::format("{} {}", properties12.driverName, properties12.driverInfo);
  if (has_multiprocessor_count) processors = multiprocessors.shaderSMCount;
  if (!info.is_hardware) processors = std::max(std::thread::hardware_concurrency(), 1U);
  constexpr VkSubgroupFeatureFlags kNeeded =
      VK_SUBGROUP_FEATURE_SHUFFLE_BIT | VK_SUBGROUP_FEATURE_BALLOT_BIT;
  if ((properties11.subgroupSupportedOperations & kNeeded) == kNeeded) {
    subgroup_lanes = std::min(properties11.subgroupSize, kSubgroupSize);
  }
}

void Adapter::read_features(bool has_reconvergence) {
  VkPhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR reconvergence = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SUBGROUP_UNIFORM_CONTROL_FLOW_FEATURES_KHR};
  VkPhysicalDeviceVulkan12Features v12 = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                                          has_reconvergence ? &reconvergence : nullptr};
  VkPhysicalDeviceVulkan11Features v11 = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES,
                                          &v12};
  VkPhysicalDeviceFeatures2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &v11};
  vkGetPhysicalDeviceFeatures2(handle, &all);
  features = {.int8 = v12.shaderInt8 != 0,
              .int16 = all.features.shaderInt16 != 0,
              .float64 = all.features.shaderFloat64 != 0,
              .storage8 = v12.storageBuffer8BitAccess != 0,
              .storage16 = v11.storageBuffer16BitAccess != 0,
              .buffer_atomics64 = v12.shaderBufferInt64Atomics != 0,
              .shared_atomics64 = v12.shaderSharedInt64Atomics != 0,
              .subgroup_reconvergence = reconvergence.shaderSubgroupUniformControlFlow != 0};
  if (all.features.shaderInt64 == 0) missing = "shaderInt64";
  if (v12.vulkanMemoryModel == 0) missing = "vulkanMemoryModel";
  if (v12.bufferDeviceAddress == 0) missing = "bufferDeviceAddress";
}

void Adapter::find_queue() {
  const auto families = enumerate<VkQueueFamilyProperties>([&](auto* count, auto* items) {
    vkGetPhysicalDeviceQueueFamilyProperties(handle, count, items);
  });
  const auto family = std::find_if(families.begin(), families.end(), [](const auto& candidate) {
    return (candidate.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0;
  });
  if (family == families.end()) {
    missing = "a compute queue";
    return;
  }
  queue_family = static_cast<std::uint32_t>(family - families.begin());
  timestamp_bits = family->timestampValidBits;
}

DeviceProfile Adapter::profile() const {
  // Core Vulkan tells neither of these.
  constexpr std::uint32_t kTypicalProcessors = 32;
  constexpr std::uint64_t kTypicalCachePerProcessor = 256 << 10;
  const std::uint32_t count = processors.value_or(kTypicalProcessors);
  const VkPhysicalDeviceLimits& limits = properties.limits;
  return {.name = info.name,
          .processors = count,
          .max_workgroup_lanes = std::min(
              {limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0], 1024U}),
          .shared_bytes = limits.maxComputeSharedMemorySize,
          .cache_bytes = count * kTypicalCachePerProcessor};
}

spirv::Options Adapter::emitter_options(const shader::Routes& routes) const {
  const VkPhysicalDeviceVulkan12Properties& p = properties12;
  return {.routes = routes,
          .shared_bytes = properties.limits.maxComputeSharedMemorySize,
          .f32_modes = {p.shaderRoundingModeRTEFloat32 != 0,
                        p.shaderSignedZeroInfNanPreserveFloat32 != 0,
                        p.shaderDenormPreserveFloat32 != 0},
          .f64_modes = {p.shaderRoundingModeRTEFloat64 != 0,
                        p.shaderSignedZeroInfNanPreserveFloat64 != 0,
                        p.shaderDenormPreserveFloat64 != 0},
          .separate_loads = !info.is_hardware,
          .subgroup_reconvergence = features.subgroup_reconvergence};
}

std::string Adapter::identity() const {
  std::string text = fmt::format("{} {} {} {} {} {}", info.name, info.driver, properties.vendorID,
                                 properties.deviceID, properties.driverVersion, subgroup_lanes);
  text.append(std::begin(properties.pipelineCacheUUID), std::end(properties.pipelineCacheUUID));
  text.append(std::begin(properties11.driverUUID), std::end(properties11.driverUUID));
  return text;
}

void Adapter::check_supports(const Kernel& kernel, std::span<const std::uint32_t> module) const {
  const auto need = [&](bool present, std::string_view what) {
    if (present) return;
    throw system_failure("kernel '{}' needs {}, which {} lacks", kernel.name, what, info.name)
        .with_remedy("choose another device or back end");
  };
  const VkPhysicalDeviceLimits& limits = properties.limits;
  need(kernel.lanes() <=
           std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]),
       fmt::format("workgroups of {} lanes", kernel.lanes()));
  // Capabilities come straight after the header, in instructions of two words.
  for (std::size_t k = 5; (module[k] & spv::OpCodeMask) == spv::OpCapability; k += 2) {
    switch (module[k + 1]) {
      case spv::CapabilityFloat64: need(features.float64, "shaderFloat64"); break;
      case spv::CapabilityInt8: need(features.int8, "shaderInt8"); break;
      case spv::CapabilityInt16: need(features.int16, "shaderInt16"); break;
      case spv::CapabilityStorageBuffer8BitAccess:
        need(features.storage8, "storageBuffer8BitAccess");
        break;
      case spv::CapabilityStorageBuffer16BitAccess:
        need(features.storage16, "storageBuffer16BitAccess");
        break;
      case spv::CapabilityInt64Atomics:
        need(features.buffer_atomics64 && features.shared_atomics64, "64-bit atomics");
        break;
      default: break;
    }
  }
}

std::vector<Adapter> find_adapters() {
  std::vector<Adapter> adapters;
  if (instance() == nullptr) return adapters;
  for (VkPhysicalDevice handle : enumerate<VkPhysicalDevice>([](auto* count, auto* items) {
         if (vkEnumeratePhysicalDevices(instance(), count, items) < 0) *count = 0;
       })) {
    adapters.emplace_back(handle, static_cast<std::uint32_t>(adapters.size()));
  }
  return adapters;
}

}  // namespace vyre::vulkan
