#include "driver/vulkan/executor.h"

#include <algorithm>

#include "driver/vulkan/stream.h"
#include "ir/launch_plan.h"

namespace vyre::vulkan {
namespace {

// A grid whose workgroups need more scratch memory than this between them runs in pieces.
constexpr std::uint64_t kScratchBudget = std::uint64_t{64} << 20;
constexpr std::size_t kMostUpdateWords = 16384;  // Of vkCmdUpdateBuffer.

void append_address(std::vector<std::uint32_t>& words, VkDeviceAddress address) {
  words.push_back(static_cast<std::uint32_t>(address));
  words.push_back(static_cast<std::uint32_t>(address >> 32));
}

class VulkanExecutor final : public Executor {
 public:
  VulkanExecutor(Gpu& gpu, const Program& program, const spirv::Options& options,
                 const shader::Routes& routes)
      : gpu_(gpu), stream_(gpu) {
    for (const Kernel& kernel : program.kernels) {
      pipelines_.add({gpu.compile(kernel, spirv::emit(kernel, options), routes),
                      spirv::interface_of(kernel, options)});
    }
  }

  void allocate(Slot slot, std::size_t size) override {
    if (!slots_.contains(slot)) slots_.resize(index_of(slot) + 1);
    if (!slots_[slot].buffer || slots_[slot].size != size) replace(slots_[slot], size);
  }

  void upload(Slot slot, const Bytes& data, bool /*writable*/) override {
    allocate(slot, data.size());
    stream_.upload(slots_[slot], data.span());
  }

  void zero(Slot slot) override {
    vkCmdFillBuffer(stream_.next(), slots_[slot].buffer.get(), 0, VK_WHOLE_SIZE, 0);
  }

  void copy(Slot to, Slot from) override {
    const VkBufferCopy region = {.size = std::min(slots_[to].size, slots_[from].size)};
    if (region.size == 0) return;
    vkCmdCopyBuffer(stream_.next(), slots_[from].buffer.get(), slots_[to].buffer.get(), 1, &region);
  }

  Bytes read(Slot slot, std::size_t offset, std::size_t size) override {
    Bytes data = Bytes::zeros(size);
    stream_.download(slots_[slot], offset, data.span());
    return data;
  }

  void launch(const Dispatch& dispatch) override {
    const auto& [pipeline, interface] = pipelines_[dispatch.kernel];
    const Extent3 limit = largest_piece(dispatch.grid, interface.scratch_bytes);
    reserve(scratch_, interface.scratch_bytes * limit[0] * limit[1] * limit[2]);
    spirv::PushConstants constants = {.group_count = dispatch.grid};
    const std::vector<std::uint32_t> arguments = pass_arguments(dispatch, interface);
    std::copy(arguments.begin(), arguments.end(), constants.arguments.begin());
    for (const GridPiece& piece : split_grid(dispatch.grid, limit)) {
      constants.first_group = piece.first;
      VkCommandBuffer commands = stream_.next();
      vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.get());
      vkCmdPushConstants(commands, gpu_.layout(), VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof constants,
                         &constants);
      vkCmdDispatch(commands, piece.count[0], piece.count[1], piece.count[2]);
    }
  }

  std::vector<double> time(const std::function<void()>& run, bool replayable) override {
    stream_.finish();
    if (!replayable || gpu_.adapter().timestamp_bits == 0) {
      const auto run_and_wait = [&] {
        run();
        stream_.finish();
      };
      return Executor::time(run_and_wait, replayable);
    }
    // Short runs are timed several at a time, so that reading the timer does not count.
    constexpr double kBatchMicroseconds = 1000;
    constexpr double kEnoughMicroseconds = 3e5;
    constexpr std::size_t kFewestSamples = 5;
    constexpr std::size_t kMostSamples = 200;
    const double once = stream_.record_timed(run, 1)();
    const auto rounds = static_cast<std::uint32_t>(kBatchMicroseconds / std::max(once, 10.0)) + 1;
    const std::function<double()> replay = stream_.record_timed(run, rounds);
    std::vector<double> samples;
    double total = 0;
    while (samples.size() < (total < kEnoughMicroseconds ? kMostSamples : kFewestSamples)) {
      total += samples.emplace_back(replay() / rounds) * rounds;
    }
    return samples;
  }

 private:
  struct Pipeline {
    Owned<VkPipeline> handle;
    spirv::Interface interface;
  };

  void replace(Allocation& allocation, std::size_t size) {
    if (allocation.buffer) stream_.finish();  // A recorded command may use it.
    allocation = {};
    allocation = gpu_.allocate(size, Residence::Device);
  }

  void reserve(Allocation& allocation, std::size_t size) {
    if (allocation.size < size) replace(allocation, size);
  }

  Extent3 largest_piece(const Extent3& grid, std::uint64_t scratch_bytes) const {
    // Drivers count a launch's workgroups in 32 bits.
    std::uint64_t room = scratch_bytes == 0
                             ? std::uint64_t{0x7fffffff}
                             : std::max<std::uint64_t>(kScratchBudget / scratch_bytes, 1);
    Extent3 piece{};
    for (std::size_t axis = 0; axis < piece.size(); ++axis) {
      piece[axis] = std::min({grid[axis], static_cast<std::uint32_t>(room),
                              gpu_.adapter().properties.limits.maxComputeWorkGroupCount[axis]});
      room /= piece[axis];
    }
    return piece;
  }

  // Gives the words that go in the push constants.
  std::vector<std::uint32_t> pass_arguments(const Dispatch& dispatch,
                                            const spirv::Interface& interface) {
    std::vector<std::uint32_t> words;
    for (const Slot slot : dispatch.buffers) append_address(words, slots_[slot].address);
    if (interface.scratch_bytes > 0) append_address(words, scratch_.address);
    words.insert(words.end(), dispatch.words.begin(), dispatch.words.end());
    if (interface.has_inline_arguments()) return words;

    reserve(arguments_, 4 * words.size());
    for (std::size_t first = 0; first < words.size(); first += kMostUpdateWords) {
      const std::size_t count = std::min(words.size() - first, kMostUpdateWords);
      vkCmdUpdateBuffer(stream_.next(), arguments_.buffer.get(), 4 * first, 4 * count,
                        &words[first]);
    }
    words.clear();
    append_address(words, arguments_.address);
    return words;
  }

  Gpu& gpu_;
  Table<KernelId, Pipeline> pipelines_;
  Table<Slot, Allocation> slots_;
  Allocation scratch_;
  Allocation arguments_;
  Stream stream_;
};

}  // namespace

std::unique_ptr<Executor> make_executor(Gpu& gpu, const Program& program,
                                        const spirv::Options& options,
                                        const shader::Routes& routes) {
  return std::make_unique<VulkanExecutor>(gpu, program, options, routes);
}

}  // namespace vyre::vulkan
