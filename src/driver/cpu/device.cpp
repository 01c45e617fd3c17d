// The CPU as a Device. Memory is the host's own, and a launch returns when it is done.
#include "driver/device.h"

#include <algorithm>
#include <cfenv>
#include <set>
#include <utility>

#include "driver/cache.h"
#include "driver/cpu/host.h"
#include "driver/cpu/image.h"
#include "driver/cpu/thread_pool.h"
#include "emit/llvm/llvm.h"

namespace vyre::cpu {
namespace {

// Below these, waking other threads costs more than they would save.
constexpr double kLeastSharedInstructions = 50000;
constexpr std::size_t kLeastSharedBytes = std::size_t{1} << 20;

// Rounds to nearest-even, keeps subnormals and traps nothing, whatever the caller had set.
class ExactFloatMode {
 public:
  ExactFloatMode() {
    fegetmode(&saved_);
    fesetmode(FE_DFL_MODE);
  }
  ExactFloatMode(const ExactFloatMode&) = delete;
  ExactFloatMode& operator=(const ExactFloatMode&) = delete;
  ~ExactFloatMode() { fesetmode(&saved_); }

 private:
  femode_t saved_{};
};

// Roughly the vector instructions that one workgroup runs.
double estimate_work(const Kernel& kernel) {
  constexpr double kUnknownRounds = 256;
  const Function& function = kernel.function;
  std::vector<double> repeats = {1};
  double work = 0;
  for (const Inst& inst : function.body) {
    if (!is_leaf(inst.op)) work += repeats.back();
    if (inst.op == Op::End) repeats.pop_back();
    if (!opens_scope(inst.op)) continue;
    double rounds = inst.op == Op::If ? 1 : kUnknownRounds;
    if (inst.op == Op::For) {
      const std::optional<Literal> begin = function.literal(function.operands(inst)[0]);
      const std::optional<Literal> end = function.literal(function.operands(inst)[1]);
      if (begin && end) rounds = std::max(end->as_double() - begin->as_double(), 0.0);
    }
    repeats.push_back(std::min(repeats.back() * rounds, kLeastSharedInstructions));
  }
  const std::uint32_t gangs = (kernel.lanes() + kSubgroupSize - 1) / kSubgroupSize;
  return work * gangs;
}

// The kernels that are launched whichever way the Program's branches go.
void find_certain_kernels(const Steps& steps, std::set<KernelId>& kernels) {
  for (const Step& step : steps) {
    if (const auto* launch = std::get_if<Launch>(&step.action)) kernels.insert(launch->kernel);
    if (const auto* loop = std::get_if<Repeat>(&step.action))
      find_certain_kernels(loop->body, kernels);
  }
}

class CpuExecutor final : public Executor {
 public:
  using Compiler = std::function<Bytes(const std::string& text)>;

  // Schedules for free dimensions make many kernels, of which a run needs few. So those under a
  // Branch are compiled when they are first launched.
  CpuExecutor(const Program& program, const DeviceProfile& profile, Compiler compiler,
              ThreadPool& pool)
      : program_(program),
        profile_(profile),
        compiler_(std::move(compiler)),
        pool_(pool),
        kernels_(program.kernels.size()),
        scratch_(pool.size()) {
    std::set<KernelId> certain;
    find_certain_kernels(program.steps, certain);
    if (!certain.empty()) compile(std::vector(certain.begin(), certain.end()));
  }

  void allocate(Slot slot, std::size_t size) override { hold(slot, {Bytes::zeros(size), true}); }
  void upload(Slot slot, const Bytes& data, bool /*writable*/) override {
    hold(slot, {data, false});
  }

  void zero(Slot slot) override {
    Block& block = blocks_[slot];
    if (std::exchange(block.is_zero, true)) return;
    share_bytes(block.bytes.size(), [&](std::uint32_t, std::uint64_t begin, std::uint64_t end) {
      std::fill(block.bytes.data() + begin, block.bytes.data() + end, std::byte{0});
    });
  }

  void copy(Slot to, Slot from) override {
    const Bytes& source = blocks_[from].bytes;
    Block& target = blocks_[to];
    target.is_zero = false;
    share_bytes(source.size(), [&](std::uint32_t, std::uint64_t begin, std::uint64_t end) {
      std::copy(source.data() + begin, source.data() + end, target.bytes.data() + begin);
    });
  }

  Bytes read(Slot slot, std::size_t offset, std::size_t size) override {
    return blocks_[slot].bytes.slice(offset, size);
  }

  void launch(const Dispatch& dispatch) override {
    if (kernels_[dispatch.kernel].entry == nullptr) compile({&dispatch.kernel, 1});
    const Compiled& kernel = kernels_[dispatch.kernel];
    const Extent3& grid = dispatch.grid;
    buffers_.clear();
    for (const Slot slot : dispatch.buffers) {
      buffers_.push_back(blocks_[slot].bytes.data());
      blocks_[slot].is_zero = false;
    }
    words_.assign(grid.begin(), grid.end());
    words_.insert(words_.end(), dispatch.words.begin(), dispatch.words.end());

    std::int64_t count = 0;
    if (__builtin_mul_overflow(std::uint64_t{grid[0]} * grid[1], grid[2], &count)) {
      throw bad_input("a grid of {} by {} by {} workgroups is too large to run", grid[0], grid[1],
                      grid[2]);
    }
    const bool is_shared =
        count > 1 && static_cast<double>(count) * kernel.work >= kLeastSharedInstructions;
    for (Bytes& scratch : std::span(scratch_).first(is_shared ? pool_.size() : 1)) {
      if (scratch.size() < kernel.scratch_bytes) scratch = Bytes::zeros(kernel.scratch_bytes);
    }
    const auto work = [&](std::uint32_t thread, std::uint64_t begin, std::uint64_t end) {
      run_workgroups(kernel, grid, scratch_[thread], begin, end);
    };
    is_shared ? pool_.run(count, work) : work(0, 0, count);
  }

 private:
  struct Compiled {
    llvm::EntryFunction* entry = nullptr;
    std::uint64_t scratch_bytes = 0;
    double work = 0;
  };

  struct Block {
    Bytes bytes;
    bool is_zero = false;  // Fresh pages are, and need not be touched to fill them.
  };

  void compile(std::span<const KernelId> ids) {
    const llvm::Module module = llvm::emit(program_, profile_, ids);
    const Image& image = images_.emplace_back(compiler_(module.text));
    for (const llvm::Entry& entry : module.entries) {
      kernels_[entry.kernel] = {
          reinterpret_cast<llvm::EntryFunction*>(image.function(entry.symbol)), entry.scratch_bytes,
          estimate_work(program_.kernels[entry.kernel])};
    }
  }

  void hold(Slot slot, Block block) {
    if (!blocks_.contains(slot)) blocks_.resize(index_of(slot) + 1);
    blocks_[slot] = std::move(block);
  }

  void share_bytes(std::size_t size, const ThreadPool::Work& work) {
    size < kLeastSharedBytes ? work(0, 0, size) : pool_.run(size, work);
  }

  // Workgroups are numbered with x fastest.
  void run_workgroups(const Compiled& kernel, const Extent3& grid, const Bytes& scratch,
                      std::uint64_t begin, std::uint64_t end) const {
    const ExactFloatMode mode;
    while (begin < end) {
      const auto x = static_cast<std::uint32_t>(begin % grid[0]);
      const std::uint64_t line = begin / grid[0];
      const auto count =
          static_cast<std::uint32_t>(std::min<std::uint64_t>(grid[0] - x, end - begin));
      kernel.entry(buffers_.data(), words_.data(), scratch.data(), x, x + count,
                   static_cast<std::uint32_t>(line % grid[1]),
                   static_cast<std::uint32_t>(line / grid[1]));
      begin += count;
    }
  }

  const Program& program_;
  const DeviceProfile& profile_;
  Compiler compiler_;
  ThreadPool& pool_;
  std::vector<Image> images_;
  Table<KernelId, Compiled> kernels_;
  Table<Slot, Block> blocks_;
  std::vector<Bytes> scratch_;  // For each thread.
  std::vector<std::byte*> buffers_;
  std::vector<std::uint32_t> words_;
};

class CpuDevice final : public Device {
 public:
  explicit CpuDevice(LlvmLibrary library)
      : library_(std::move(library)),
        host_(describe_host()),
        info_{.backend = "cpu", .name = host_.name, .driver = "LLVM " + library_.version},
        profile_(device_profile("cpu")),
        pool_(host_.threads) {
    profile_.processors = host_.threads;
    if (host_.cache_bytes != 0) profile_.cache_bytes = host_.cache_bytes;
  }

  const DeviceInfo& info() const override { return info_; }
  const DeviceProfile& profile() const override { return profile_; }
  Target target() const override { return llvm::kTarget; }

  std::unique_ptr<Executor> load(const Program& program) override {
    const auto compiler = [this](const std::string& text) { return object_for(text); };
    return std::make_unique<CpuExecutor>(program, profile_, compiler, pool_);
  }

 private:
  Bytes object_for(const std::string& text) const {
    const auto compile = [&] { return compile_object(text, host_.machine); };
    if (host_.identity.empty()) return compile();
    return cached({"cpu", library_.stamp, host_.identity, host_.machine.features, text}, compile);
  }

  LlvmLibrary library_;
  Host host_;
  DeviceInfo info_;
  DeviceProfile profile_;
  ThreadPool pool_;
};

}  // namespace

std::vector<DeviceInfo> list() {
  if (!find_llvm()) return {};
  return {open(std::nullopt)->info()};
}

std::unique_ptr<Device> open(std::optional<std::uint32_t> index) {
  std::optional<LlvmLibrary> library = find_llvm();
  if (!library) {
    throw system_failure("the CPU back end needs LLVM, which this build of vyre does not have")
        .with_remedy("install LLVM 18 or later with its headers, and build vyre again");
  }
  if (index.value_or(0) != 0) {
    throw system_failure("there is no CPU device {}", *index)
        .with_remedy("all the cores together are device 0");
  }
  return std::make_unique<CpuDevice>(std::move(*library));
}

}  // namespace vyre::cpu
