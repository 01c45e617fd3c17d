#include "driver/cuda/executor.h"

#include <algorithm>

#include "emit/ptx/ptx.h"
#include "ir/launch_plan.h"

namespace vyre::cuda {
namespace {

class Allocation {
 public:
  Allocation() = default;
  explicit Allocation(std::size_t size) : size_(size) {
    if (size == 0) return;
    check(api().cuMemAlloc_v2(&address_, size), fmt::format("allocate {} bytes on the GPU", size));
  }
  Allocation(Allocation&& other) noexcept { *this = std::move(other); }
  Allocation& operator=(Allocation&& other) noexcept {
    std::swap(address_, other.address_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Allocation() {
    if (address_ != 0) api().cuMemFree_v2(address_);
  }

  Address address() const { return address_; }
  std::size_t size() const { return size_; }

 private:
  Address address_ = 0;
  std::size_t size_ = 0;
};

// Calls a function whose first argument receives a new handle.
template <typename Handle, typename... Parameters, typename... Arguments>
Owned<Handle> create(std::string_view action, Status (*destroy)(Handle),
                     Status (*make)(Handle*, Parameters...), Arguments... arguments) {
  Handle handle = nullptr;
  check(make(&handle, arguments...), action);
  return {handle, destroy};
}

class CudaExecutor final : public Executor {
 public:
  CudaExecutor(Context context, const Program& program, const Bytes& cubin)
      : context_(context),
        program_(program),
        module_(
            create("load the kernels", cu().cuModuleUnload, cu().cuModuleLoadData, cubin.data())),
        stream_(create("create a stream", cu().cuStreamDestroy_v2, cu().cuStreamCreate,
                       kNonBlockingStream)) {
    for (const Kernel& kernel : program.kernels) {
      LoadedKernel loaded = {.shared_bytes = ptx::shared_bytes(kernel),
                             .has_grid_barrier = kernel.function.contains(Op::GridBarrier)};
      check(cu().cuModuleGetFunction(&loaded.entry, module_.get(), ptx::entry_name(kernel).c_str()),
            "find a kernel");
      check(cu().cuFuncSetAttribute(loaded.entry, kMaxDynamicSharedBytes,
                                    static_cast<int>(loaded.shared_bytes)),
            fmt::format("give '{}' {} bytes of shared memory", kernel.name, loaded.shared_bytes));
      kernels_.add(loaded);
    }
  }

  ~CudaExecutor() override { cu().cuStreamSynchronize(stream_.get()); }

  void allocate(Slot slot, std::size_t size) override {
    cu();
    if (!slots_.contains(slot)) slots_.resize(index_of(slot) + 1);
    if (slots_[slot].size() == size) return;
    if (slots_[slot].size() != 0) wait();
    slots_[slot] = {};
    slots_[slot] = Allocation(size);
  }

  void upload(Slot slot, const Bytes& data, bool /*writable*/) override {
    allocate(slot, data.size());
    if (data.empty()) return;
    check(
        cu().cuMemcpyHtoDAsync_v2(slots_[slot].address(), data.data(), data.size(), stream_.get()),
        "copy to the GPU");
  }

  void zero(Slot slot) override {
    if (slots_[slot].size() == 0) return;
    check(cu().cuMemsetD8Async(slots_[slot].address(), 0, slots_[slot].size(), stream_.get()),
          "clear a buffer");
  }

  void copy(Slot to, Slot from) override {
    const std::size_t size = std::min(slots_[to].size(), slots_[from].size());
    if (size == 0) return;
    check(cu().cuMemcpyDtoDAsync_v2(slots_[to].address(), slots_[from].address(), size,
                                    stream_.get()),
          "copy a buffer");
  }

  Bytes read(Slot slot, std::size_t offset, std::size_t size) override {
    Bytes data = Bytes::zeros(size);
    if (size == 0) return data;
    check(cu().cuMemcpyDtoHAsync_v2(data.data(), slots_[slot].address() + offset, size,
                                    stream_.get()),
          "copy from the GPU");
    wait();
    return data;
  }

  void launch(const Dispatch& dispatch) override {
    std::vector<Address> addresses;
    addresses.reserve(dispatch.buffers.size());
    for (const Slot slot : dispatch.buffers) addresses.push_back(slots_[slot].address());
    const Kernel& kernel = program_.kernels[dispatch.kernel];
    const LoadedKernel& loaded = kernels_[dispatch.kernel];

    for (const GridPiece& piece : split_grid(dispatch.grid, ptx::kMaxGrid)) {
      std::vector<std::uint32_t> words(dispatch.words.begin(), dispatch.words.end());
      words.insert(words.end(),
                   {piece.first[1], piece.first[2], dispatch.grid[1], dispatch.grid[2]});
      std::vector<void*> parameters;
      parameters.reserve(addresses.size() + words.size());
      for (Address& address : addresses) parameters.push_back(&address);
      for (std::uint32_t& word : words) parameters.push_back(&word);
      const auto start = [&](auto launcher, auto... extra) {
        return launcher(loaded.entry, piece.count[0], piece.count[1], piece.count[2],
                        kernel.workgroup[0], kernel.workgroup[1], kernel.workgroup[2],
                        loaded.shared_bytes, stream_.get(), parameters.data(), extra...);
      };
      const Status status = loaded.has_grid_barrier ? start(cu().cuLaunchCooperativeKernel)
                                                    : start(cu().cuLaunchKernel, nullptr);
      if (status != 0) check(status, fmt::format("launch '{}'", kernel.name));
    }
  }

  std::vector<double> time(const std::function<void()>& run, bool replayable) override {
    constexpr double kBatchMicroseconds = 2000;
    constexpr double kMostRunsInBatch = 200;
    constexpr double kTotalMicroseconds = 2e5;
    constexpr std::size_t kFewestSamples = 5;

    // A graph of several runs keeps the host, and the cost of starting a graph, out of the time.
    const double first = measure(run);
    const int runs = replayable
                         ? static_cast<int>(std::clamp(kBatchMicroseconds / std::max(first, 1.0),
                                                       1.0, kMostRunsInBatch))
                         : 1;
    const Owned<GraphInstance> graph =
        replayable ? record(run, runs) : Owned<GraphInstance>(nullptr, nullptr);
    const auto replay = [&] {
      check(cu().cuGraphLaunch(graph.get(), stream_.get()), "run a graph");
    };
    const std::function<void()> batch = replayable ? replay : run;

    measure(batch);
    std::vector<double> samples;
    constexpr std::size_t kMostSamples = 1000;
    for (double total = 0;
         samples.size() < (total < kTotalMicroseconds ? kMostSamples : kFewestSamples);) {
      const double taken = measure(batch);
      total += taken;
      samples.push_back(taken / runs);
    }
    return samples;
  }

 private:
  struct LoadedKernel {
    Entry entry = nullptr;
    std::uint32_t shared_bytes = 0;
    bool has_grid_barrier = false;
  };

  // The API, with this executor's context current on the calling thread.
  const Api& cu() const {
    api().cuCtxSetCurrent(context_);
    return api();
  }

  void wait() { check(cu().cuStreamSynchronize(stream_.get()), "finish the work on the GPU"); }

  Owned<GraphInstance> record(const std::function<void()>& run, int runs) {
    check(cu().cuStreamBeginCapture_v2(stream_.get(), kThreadLocalCapture), "record a graph");
    for (int k = 0; k < runs; ++k) run();
    Graph recorded = nullptr;
    check(cu().cuStreamEndCapture(stream_.get(), &recorded), "record a graph");
    const Owned<Graph> graph(recorded, cu().cuGraphDestroy);
    return create("build a graph", cu().cuGraphExecDestroy, cu().cuGraphInstantiateWithFlags,
                  graph.get(), 0ULL);
  }

  // In microseconds.
  double measure(const std::function<void()>& work) {
    constexpr std::string_view kAction = "time the run";
    const auto start = create(kAction, cu().cuEventDestroy_v2, cu().cuEventCreate, 0U);
    const auto stop = create(kAction, cu().cuEventDestroy_v2, cu().cuEventCreate, 0U);
    check(cu().cuEventRecord(start.get(), stream_.get()), kAction);
    work();
    check(cu().cuEventRecord(stop.get(), stream_.get()), kAction);
    check(cu().cuEventSynchronize(stop.get()), kAction);
    float milliseconds = 0;
    check(cu().cuEventElapsedTime(&milliseconds, start.get(), stop.get()), kAction);
    return 1000.0 * milliseconds;
  }

  Context context_;
  const Program& program_;
  Owned<Module> module_;
  Owned<Stream> stream_;
  Table<KernelId, LoadedKernel> kernels_;
  Table<Slot, Allocation> slots_;
};

}  // namespace

std::unique_ptr<Executor> make_executor(Context context, const Program& program,
                                        const Bytes& cubin) {
  return std::make_unique<CudaExecutor>(context, program, cubin);
}

}  // namespace vyre::cuda
