// Commands that take effect in order, recorded until the host needs a result.
#pragma once

#include <functional>

#include "driver/vulkan/gpu.h"

namespace vyre::vulkan {

class Stream {
 public:
  explicit Stream(Gpu& gpu);

  // Where to record one command, which will see the effects of all those before it.
  VkCommandBuffer next();
  void upload(const Allocation& to, std::span<const std::byte> data);
  void download(const Allocation& from, std::size_t offset, std::span<std::byte> data);
  // Runs what has been recorded, and waits for it.
  void finish();

  // Records `rounds` calls of `run`, which may not wait, and gives a function that runs them and
  // returns their device time in microseconds. It is valid until the next command.
  std::function<double()> record_timed(const std::function<void()>& run, std::uint32_t rounds);

 private:
  void close();
  void run_and_wait();
  // Gives the offset of some free staging memory, and reduces `size` to what there is.
  std::size_t stage(std::size_t& size);

  Gpu& gpu_;
  Allocation staging_;
  std::size_t staged_ = 0;
  Owned<VkQueryPool> timestamps_;
  Owned<VkFence> fence_;
  Owned<VkCommandPool> pool_;
  VkCommandBuffer commands_ = nullptr;
  std::uint32_t recorded_ = 0;
  bool is_timing_ = false;
};

}  // namespace vyre::vulkan
