#include "driver/device.h"

#include <algorithm>
#include <array>

#include "driver/cache.h"
#include "driver/cuda/executor.h"
#include "emit/ptx/ptx.h"

namespace vyre::cuda {
namespace {

constexpr std::uint32_t kOldestCapability = 80;

class Gpu {
 public:
  explicit Gpu(std::uint32_t index) : index_(index) {
    check(api().cuDeviceGet(&handle_, static_cast<int>(index)), fmt::format("find GPU {}", index));
  }

  int handle() const { return handle_; }

  std::uint32_t operator[](Attribute attribute) const {
    int value = 0;
    check(api().cuDeviceGetAttribute(&value, static_cast<int>(attribute), handle_),
          "query the GPU");
    return static_cast<std::uint32_t>(value);
  }

  std::uint32_t capability() const {
    return 10 * (*this)[Attribute::CapabilityMajor] + (*this)[Attribute::CapabilityMinor];
  }

  DeviceInfo info() const {
    std::array<char, 256> name{};
    check(api().cuDeviceGetName(name.data(), name.size() - 1, handle_), "query the GPU");
    int version = 0;
    check(api().cuDriverGetVersion(&version), "query the driver");
    return {.backend = "cuda",
            .index = index_,
            .name = name.data(),
            .driver = fmt::format("CUDA {}.{}, sm_{}", version / 1000, version % 1000 / 10,
                                  capability())};
  }

  // The clocks take milliseconds to query, so a listing leaves these out.
  void add_peaks(DeviceInfo& info) const {
    const Gpu& gpu = *this;
    const double fma_lanes = capability() == kOldestCapability ? 64 : 128;
    info.peak_bytes_per_second =
        2e3 * gpu[Attribute::MemoryClockKilohertz] * gpu[Attribute::MemoryBusBits] / 8;
    info.peak_flops = 2e3 * gpu[Attribute::ClockKilohertz] * gpu[Attribute::Processors] * fma_lanes;
  }

 private:
  std::uint32_t index_;
  int handle_ = 0;
};

std::uint32_t gpu_count() {
  int count = 0;
  check(api().cuDeviceGetCount(&count), "count the GPUs");
  return static_cast<std::uint32_t>(count);
}

Bytes assemble(const std::string& text) {
  std::array<char, 4096> log{};
  std::array options = {kErrorLog, kErrorLogSize};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the API passes numbers as pointers.
  std::array<void*, 2> values = {log.data(), reinterpret_cast<void*>(log.size() - 1)};
  Linker handle = nullptr;
  check(api().cuLinkCreate_v2(options.size(), options.data(), values.data(), &handle),
        "start the PTX assembler");
  const Owned<Linker> linker(handle, api().cuLinkDestroy);

  void* cubin = nullptr;
  std::size_t size = 0;
  Status status = api().cuLinkAddData_v2(handle, kPtxInput, text.c_str(), text.size() + 1, "vyre",
                                         0, nullptr, nullptr);
  if (status == 0) status = api().cuLinkComplete(handle, &cubin, &size);
  check(status, fmt::format("assemble the PTX ({})", log.data()));
  return Bytes::copy_of({static_cast<const std::byte*>(cubin), size});
}

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(const Gpu& gpu)
      : info_(gpu.info()),
        profile_{.name = info_.name,
                 .processors = gpu[Attribute::Processors],
                 .shared_bytes = gpu[Attribute::SharedBytes],
                 .has_fast_f64 = gpu[Attribute::F32PerF64] <= 2,
                 .cache_bytes = gpu[Attribute::CacheBytes]} {
    if (gpu.capability() < kOldestCapability) {
      throw system_failure("{} is sm_{}, and the CUDA back end needs sm_{} or later", info_.name,
                           gpu.capability(), kOldestCapability)
          .with_remedy("use --backend vulkan");
    }
    gpu.add_peaks(info_);
    can_cooperate_ = gpu[Attribute::CooperativeLaunch] != 0;
    // The primary context is the process's, and releasing it would only slow the exit.
    check(api().cuDevicePrimaryCtxRetain(&context_, gpu.handle()), "open the GPU");
  }

  const DeviceInfo& info() const override { return info_; }
  const DeviceProfile& profile() const override { return profile_; }
  Target target() const override {
    Target target = ptx::kTarget;
    target.shared_bytes = profile_.shared_bytes;
    target.resident_workgroups = can_cooperate_ ? profile_.processors : 0;
    return target;
  }

  std::unique_ptr<Executor> load(const Program& program) override {
    check(api().cuCtxSetCurrent(context_), "open the GPU");
    const std::string text = ptx::emit(program);
    return make_executor(context_, program,
                         cached({"cubin", info_.driver, text}, [&] { return assemble(text); }));
  }

 private:
  DeviceInfo info_;
  DeviceProfile profile_;
  bool can_cooperate_ = false;
  Context context_ = nullptr;
};

}  // namespace

std::vector<DeviceInfo> list() {
  try {
    api();
  } catch (const Error&) {
    return {};
  }
  std::vector<DeviceInfo> devices(gpu_count());
  for (std::uint32_t index = 0; index < devices.size(); ++index) devices[index] = Gpu(index).info();
  return devices;
}

// The driver numbers GPUs from the fastest down.
std::unique_ptr<Device> open(std::optional<std::uint32_t> index) {
  return std::make_unique<CudaDevice>(Gpu(index.value_or(0)));
}

}  // namespace vyre::cuda
