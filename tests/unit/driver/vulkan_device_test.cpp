#include <doctest/doctest.h>

#include <cstring>
#include <future>
#include <numeric>

#include "driver/run.h"
#include "frontend/frontend.h"
#include "ops/library.h"

namespace vyre {

TEST_CASE("vulkan: threads share a device, and data larger than the staging buffer arrives whole") {
  if (vulkan::list().empty()) {
    MESSAGE("skipped: there is no Vulkan device");
    return;
  }
  const std::unique_ptr<Device> device = vulkan::open(std::nullopt);
  const auto adds = [&](std::uint32_t count) {
    const std::string text = fmt::format("in x: u32[n]\nout y: u32[n]\ny = x + {}", count);
    std::vector<std::uint32_t> numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0U);
    const Tensor x = {Scalar::U32, {count}, Bytes::copy_of(std::as_bytes(std::span(numbers)))};
    const Program program = build_program({"add.vyre", text}, standard_ops()).program;
    const Tensor y = run_on_device(program, standard_ops(), {{"x", x}}, *device).outputs[0].tensor;
    std::iota(numbers.begin(), numbers.end(), count);
    return y.count() == count && std::memcmp(y.data.data(), numbers.data(), y.data.size()) == 0;
  };
  std::vector<std::future<bool>> runs;
  for (const std::uint32_t count : {1U, 1000U, 70001U, 9000001U}) {
    runs.push_back(std::async(std::launch::async, adds, count));
  }
  for (std::future<bool>& run : runs) CHECK(run.get());
}

}  // namespace vyre
