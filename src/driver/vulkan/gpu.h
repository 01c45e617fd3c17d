// An opened device: its memory, its pipelines and its one queue. Safe to use from several threads.
#pragma once

#include <mutex>

#include "driver/vulkan/adapter.h"

namespace vyre::vulkan {

struct Allocation {
  Owned<VkDeviceMemory> memory;
  Owned<VkBuffer> buffer;
  std::size_t size = 0;
  VkDeviceAddress address = 0;
  std::byte* mapped = nullptr;  // Of host memory.
};

enum class Residence : std::uint8_t { Device, Host };

class Gpu {
 public:
  explicit Gpu(Adapter adapter);

  const Adapter& adapter() const { return adapter_; }
  VkDevice device() const { return device_.get(); }
  VkPipelineLayout layout() const { return layout_.get(); }

  // The buffer is padded to whole words, and is never empty.
  Allocation allocate(std::size_t size, Residence residence) const;
  // Specialisation constants, if the module has any, take their values from `routes`.
  Owned<VkPipeline> compile(const Kernel& kernel, std::span<const std::uint32_t> module,
                            const shader::Routes& routes) const;
  void submit(VkCommandBuffer commands, VkFence fence);

 private:
  std::uint32_t memory_type(std::uint32_t allowed, Residence residence) const;

  Adapter adapter_;
  std::unique_ptr<VkDevice_T, DeviceDestroyer> device_;
  Owned<VkPipelineLayout> layout_;
  VkQueue queue_ = nullptr;
  std::mutex queue_mutex_;
};

}  // namespace vyre::vulkan
