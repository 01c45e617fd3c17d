#include "driver/device.h"

#include <algorithm>
#include <cfenv>
#include <cstdio>

#include "driver/cache.h"
#include "driver/vulkan/executor.h"
#include "driver/vulkan/self_test.h"

namespace vyre::vulkan {
namespace {

// A software driver's threads inherit the float mode of the thread that starts them.
class DefaultFloatMode {
 public:
  DefaultFloatMode() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;
  ~DefaultFloatMode() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
};

shader::Routes tested_routes(Gpu& gpu) {
  const Adapter& adapter = gpu.adapter();
  const Bytes verdict = cached({"vulkan routes", adapter.identity()}, [&] {
    const Candidate candidate = {
        .name = fmt::format("{} ({})", adapter.info.name, adapter.info.driver),
        .has_f64 = adapter.features.float64,
        .subgroup_lanes = adapter.subgroup_lanes,
        .run = [&](const Program& program, const shader::Routes& routes, const Tensors& inputs) {
          const auto executor =
              make_executor(gpu, program, adapter.emitter_options(routes), routes);
          return execute(program, inputs, {}, *executor).outputs;
        }};
    const shader::Routes routes = find_routes(candidate);
    return Bytes::copy_of(std::as_bytes(routes.values()));
  });
  shader::Routes routes;
  for (const auto setting : IdRange<shader::Setting>(shader::kSettingCount)) {
    const Literal value = Literal::load(Scalar::U32, verdict.data() + 4UL * index_of(setting));
    routes.set(setting, static_cast<std::uint32_t>(value.bits));
  }
  return routes;
}

class VulkanDevice final : public Device {
 public:
  explicit VulkanDevice(const Adapter& adapter)
      : gpu_(adapter), profile_(adapter.profile()), routes_(tested_routes(gpu_)) {
    if (!is_switched_on("VYRE_VULKAN_PORTABLE")) options_ = adapter.emitter_options(routes_);
    if (!is_switched_on("VYRE_VULKAN_SHOW_ROUTES")) return;
    for (const auto setting : IdRange<shader::Setting>(shader::kSettingCount)) {
      fmt::print(stderr, "{}\t{}\t{}\n", index_of(setting), name_of(setting), routes_[setting]);
    }
  }

  const DeviceInfo& info() const override { return gpu_.adapter().info; }
  const DeviceProfile& profile() const override { return profile_; }
  Target target() const override { return spirv::kTarget; }

  std::unique_ptr<Executor> load(const Program& program) override {
    return make_executor(gpu_, program, options_, routes_);
  }

 private:
  Gpu gpu_;
  DeviceProfile profile_;
  shader::Routes routes_;
  spirv::Options options_;
};

const Adapter& best_of(const std::vector<Adapter>& adapters) {
  const auto merit = [](const Adapter& adapter) {
    return std::array{adapter.missing.empty(), adapter.info.is_hardware,
                      adapter.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU};
  };
  return *std::max_element(adapters.begin(), adapters.end(),
                           [&](const Adapter& a, const Adapter& b) { return merit(a) < merit(b); });
}

}  // namespace

std::vector<DeviceInfo> list() {
  const DefaultFloatMode mode;
  std::vector<DeviceInfo> devices;
  for (Adapter& adapter : find_adapters()) devices.push_back(std::move(adapter.info));
  return devices;
}

std::unique_ptr<Device> open(std::optional<std::uint32_t> index) {
  const DefaultFloatMode mode;
  const std::vector<Adapter> adapters = find_adapters();
  if (adapters.empty()) {
    throw system_failure("there is no Vulkan device")
        .with_remedy("install libvulkan1 and a driver for Vulkan 1.2, or choose another back end");
  }
  if (index && *index >= adapters.size()) {
    throw system_failure("there is no Vulkan device number {}", *index)
        .with_remedy("vyre-run --list-devices shows the numbers");
  }
  const Adapter& adapter = index ? adapters[*index] : best_of(adapters);
  if (!adapter.missing.empty()) {
    throw system_failure("{} lacks {}, which vyre needs", adapter.info.name, adapter.missing)
        .with_remedy("update its driver, or choose another device or back end");
  }
  return std::make_unique<VulkanDevice>(adapter);
}

}  // namespace vyre::vulkan
