#include "driver/vulkan/gpu.h"

#include <algorithm>

#include "driver/cache.h"

namespace vyre::vulkan {
namespace {

VkDevice create_device(const Adapter& adapter) {
  const Features& has = adapter.features;
  VkPhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR reconvergence = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SUBGROUP_UNIFORM_CONTROL_FLOW_FEATURES_KHR,
      .shaderSubgroupUniformControlFlow = VK_TRUE};
  VkPhysicalDeviceVulkan12Features v12 = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
      .pNext = has.subgroup_reconvergence ? &reconvergence : nullptr,
      .storageBuffer8BitAccess = has.storage8,
      .shaderBufferInt64Atomics = has.buffer_atomics64,
      .shaderSharedInt64Atomics = has.shared_atomics64,
      .shaderInt8 = has.int8,
      .bufferDeviceAddress = VK_TRUE,
      .vulkanMemoryModel = VK_TRUE};
  VkPhysicalDeviceVulkan11Features v11 = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES,
      .pNext = &v12,
      .storageBuffer16BitAccess = has.storage16};
  const VkPhysicalDeviceFeatures v10 = {
      .shaderFloat64 = has.float64, .shaderInt64 = VK_TRUE, .shaderInt16 = has.int16};
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                         .queueFamilyIndex = adapter.queue_family,
                                         .queueCount = 1,
                                         .pQueuePriorities = &priority};
  const char* const extension = VK_KHR_SHADER_SUBGROUP_UNIFORM_CONTROL_FLOW_EXTENSION_NAME;
  const VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                   .pNext = &v11,
                                   .queueCreateInfoCount = 1,
                                   .pQueueCreateInfos = &queue,
                                   .enabledExtensionCount = has.subgroup_reconvergence ? 1U : 0U,
                                   .ppEnabledExtensionNames = &extension,
                                   .pEnabledFeatures = &v10};
  VkDevice device = nullptr;
  check(vkCreateDevice(adapter.handle, &info, nullptr, &device), "open " + adapter.info.name);
  return device;
}

template <typename T>
std::string_view text_of(std::span<const T> items) {
  return {reinterpret_cast<const char*>(items.data()), items.size_bytes()};
}

}  // namespace

Gpu::Gpu(Adapter adapter) : adapter_(std::move(adapter)), device_(create_device(adapter_)) {
  vkGetDeviceQueue(device(), adapter_.queue_family, 0, &queue_);
  const VkPushConstantRange range = {VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(spirv::PushConstants)};
  layout_ = create(device(), vkCreatePipelineLayout, vkDestroyPipelineLayout,
                   {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                    .pushConstantRangeCount = 1,
                    .pPushConstantRanges = &range},
                   "create a pipeline layout");
}

// Vulkan lists the plainest type with given properties first, and always has one that is coherent.
std::uint32_t Gpu::memory_type(std::uint32_t allowed, Residence residence) const {
  constexpr VkMemoryPropertyFlags kMappable =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  using Wishes = std::array<VkMemoryPropertyFlags, 2>;
  const Wishes wishes = residence == Residence::Host
                            ? Wishes{kMappable | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, kMappable}
                            : Wishes{VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 0};
  for (const VkMemoryPropertyFlags wish : wishes) {
    for (std::uint32_t type = 0; type < adapter_.memory.memoryTypeCount; ++type) {
      const VkMemoryPropertyFlags flags = adapter_.memory.memoryTypes[type].propertyFlags;
      if ((allowed >> type & 1) != 0 && (flags & wish) == wish) return type;
    }
  }
  throw system_failure("{} has no memory that can hold a buffer", adapter_.info.name);
}

Allocation Gpu::allocate(std::size_t size, Residence residence) const {
  const std::string doing = fmt::format("allocate {} bytes", size);
  const VkDeviceSize limit = adapter_.properties11.maxMemoryAllocationSize;
  const VkDeviceSize padded = std::max<VkDeviceSize>((size + 3) / 4 * 4, 4);
  if (padded > limit) {
    throw system_failure("a buffer has {} bytes, and {} allows {}", size, adapter_.info.name, limit)
        .with_remedy("split the buffer, or choose another device or back end");
  }
  Allocation result = {.size = size};
  result.buffer = create(
      device(), vkCreateBuffer, vkDestroyBuffer,
      {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
       .size = padded,
       .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT},
      doing);
  VkMemoryRequirements needs;
  vkGetBufferMemoryRequirements(device(), result.buffer.get(), &needs);
  const std::uint32_t type = memory_type(needs.memoryTypeBits, residence);
  if (needs.size > adapter_.memory.memoryHeaps[adapter_.memory.memoryTypes[type].heapIndex].size) {
    check(VK_ERROR_OUT_OF_DEVICE_MEMORY, doing);
  }
  const VkMemoryAllocateFlagsInfo addressable = {
      .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
      .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  result.memory =
      create(device(), vkAllocateMemory, vkFreeMemory,
             {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &addressable, needs.size, type}, doing);
  check(vkBindBufferMemory(device(), result.buffer.get(), result.memory.get(), 0), doing);
  const VkBufferDeviceAddressInfo which = {.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                           .buffer = result.buffer.get()};
  result.address = vkGetBufferDeviceAddress(device(), &which);
  if (residence == Residence::Host) {
    void* mapped = nullptr;
    check(vkMapMemory(device(), result.memory.get(), 0, VK_WHOLE_SIZE, 0, &mapped), doing);
    result.mapped = static_cast<std::byte*>(mapped);
  }
  return result;
}

Owned<VkPipeline> Gpu::compile(const Kernel& kernel, std::span<const std::uint32_t> module,
                               const shader::Routes& routes) const {
  adapter_.check_supports(kernel, module);
  const std::string doing = fmt::format("compile kernel '{}'", kernel.name);
  const Owned<VkShaderModule> code = create(device(), vkCreateShaderModule, vkDestroyShaderModule,
                                            {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                             .codeSize = module.size_bytes(),
                                             .pCode = module.data()},
                                            doing);
  const std::span<const std::uint32_t> values = routes.values();
  std::array<VkSpecializationMapEntry, shader::kSettingCount> entries{};
  for (std::uint32_t id = 0; id < entries.size(); ++id) entries[id] = {id, 4 * id, 4};
  const VkSpecializationInfo constants = {shader::kSettingCount, entries.data(),
                                          values.size_bytes(), values.data()};
  const VkComputePipelineCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = code.get(),
                .pName = kernel.name.c_str(),
                .pSpecializationInfo = &constants},
      .layout = layout()};

  Owned<VkPipeline> pipeline;
  const auto build = [&](const Bytes& saved) {
    Owned<VkPipelineCache> cache = create(device(), vkCreatePipelineCache, vkDestroyPipelineCache,
                                          {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                           .initialDataSize = saved.size(),
                                           .pInitialData = saved.data()},
                                          doing);
    VkPipeline handle = nullptr;
    const VkResult result =
        vkCreateComputePipelines(device(), cache.get(), 1, &info, nullptr, &handle);
    pipeline = {handle, {device(), vkDestroyPipeline}};
    check(result, doing);
    return cache;
  };
  const Bytes saved =
      cached({"vulkan pipeline", adapter_.identity(), text_of(module), text_of(values)}, [&] {
        const Owned<VkPipelineCache> cache = build({});
        std::size_t size = 0;
        check(vkGetPipelineCacheData(device(), cache.get(), &size, nullptr), doing);
        const Bytes data = Bytes::zeros(size);
        check(vkGetPipelineCacheData(device(), cache.get(), &size, data.data()), doing);
        return data.slice(0, size);
      });
  if (!pipeline) build(saved);
  return pipeline;
}

void Gpu::submit(VkCommandBuffer commands, VkFence fence) {
  const VkSubmitInfo info = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                             .commandBufferCount = 1,
                             .pCommandBuffers = &commands};
  const std::scoped_lock lock(queue_mutex_);
  check(vkQueueSubmit(queue_, 1, &info, fence), "start a run");
}

}  // namespace vyre::vulkan
