#include "driver/vulkan/stream.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace vyre::vulkan {
namespace {

// These bound the host memory that a run holds, however long it is.
constexpr std::uint32_t kMostCommands = 1024;
constexpr std::size_t kLeastStaging = std::size_t{1} << 16;
constexpr std::size_t kMostStaging = std::size_t{16} << 20;

constexpr VkPipelineStageFlags kStages =
    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags kWrites = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
constexpr VkAccessFlags kReads = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;

void add_barrier(VkCommandBuffer commands, VkPipelineStageFlags stages, VkAccessFlags accesses) {
  const VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, kWrites, accesses};
  vkCmdPipelineBarrier(commands, kStages, stages, 0, 1, &barrier, 0, nullptr, 0, nullptr);
}

}  // namespace

Stream::Stream(Gpu& gpu)
    : gpu_(gpu),
      fence_(create(gpu.device(), vkCreateFence, vkDestroyFence,
                    {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO}, "create a fence")),
      pool_(create(gpu.device(), vkCreateCommandPool, vkDestroyCommandPool,
                   {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                    .queueFamilyIndex = gpu.adapter().queue_family},
                   "create a command pool")) {
  const VkCommandBufferAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                            .commandPool = pool_.get(),
                                            .commandBufferCount = 1};
  check(vkAllocateCommandBuffers(gpu.device(), &info, &commands_), "create a command buffer");
}

VkCommandBuffer Stream::next() {
  if (recorded_ >= kMostCommands && !is_timing_) {
    close();
    run_and_wait();
  }
  if (recorded_++ == 0) {
    const VkCommandBufferBeginInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    check(vkResetCommandPool(gpu_.device(), pool_.get(), 0), "record a run");
    check(vkBeginCommandBuffer(commands_, &info), "record a run");
  }
  add_barrier(commands_, kStages, kReads | kWrites);
  return commands_;
}

void Stream::close() {
  recorded_ = 0;
  add_barrier(commands_, VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
  check(vkEndCommandBuffer(commands_), "record a run");
}

void Stream::run_and_wait() {
  VkFence fence = fence_.get();
  gpu_.submit(commands_, fence);
  check(vkWaitForFences(gpu_.device(), 1, &fence, VK_TRUE, ~std::uint64_t{0}), "finish a run");
  check(vkResetFences(gpu_.device(), 1, &fence), "finish a run");
}

void Stream::finish() {
  if (recorded_ > 0) {
    close();
    run_and_wait();
  }
  staged_ = 0;
}

std::size_t Stream::stage(std::size_t& size) {
  size = std::min(size, kMostStaging);
  if (staged_ + size > staging_.size) finish();
  if (size > staging_.size) {
    staging_ = gpu_.allocate(std::bit_ceil(std::max(size, kLeastStaging)), Residence::Host);
  }
  return std::exchange(staged_, staged_ + size);
}

void Stream::upload(const Allocation& to, std::span<const std::byte> data) {
  for (std::size_t done = 0, size = 0; done < data.size(); done += size) {
    size = data.size() - done;
    const VkBufferCopy region = {stage(size), done, size};
    std::memcpy(staging_.mapped + region.srcOffset, data.data() + done, size);
    vkCmdCopyBuffer(next(), staging_.buffer.get(), to.buffer.get(), 1, &region);
  }
}

void Stream::download(const Allocation& from, std::size_t offset, std::span<std::byte> data) {
  for (std::size_t done = 0, size = 0; done < data.size(); done += size) {
    size = data.size() - done;
    const VkBufferCopy region = {offset + done, stage(size), size};
    vkCmdCopyBuffer(next(), from.buffer.get(), staging_.buffer.get(), 1, &region);
    finish();
    std::memcpy(data.data() + done, staging_.mapped + region.dstOffset, size);
  }
}

std::function<double()> Stream::record_timed(const std::function<void()>& run,
                                             std::uint32_t rounds) {
  finish();
  if (!timestamps_) {
    timestamps_ = create(gpu_.device(), vkCreateQueryPool, vkDestroyQueryPool,
                         {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                          .queryType = VK_QUERY_TYPE_TIMESTAMP,
                          .queryCount = 2},
                         "create a timer");
  }
  is_timing_ = true;
  vkCmdResetQueryPool(next(), timestamps_.get(), 0, 2);
  vkCmdWriteTimestamp(next(), VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, timestamps_.get(), 0);
  for (std::uint32_t round = 0; round < rounds; ++round) run();
  vkCmdWriteTimestamp(commands_, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, timestamps_.get(), 1);
  is_timing_ = false;
  close();
  return [this] {
    run_and_wait();
    std::array<std::uint64_t, 2> ticks{};
    check(vkGetQueryPoolResults(gpu_.device(), timestamps_.get(), 0, 2, sizeof ticks, ticks.data(),
                                sizeof ticks[0], VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
          "read a timer");
    const Adapter& adapter = gpu_.adapter();
    const std::uint64_t elapsed = (ticks[1] - ticks[0]) & (~0ULL >> (64 - adapter.timestamp_bits));
    return static_cast<double>(elapsed) * adapter.properties.limits.timestampPeriod / 1000;
  };
}

}  // namespace vyre::vulkan
