// What the corpus cannot see of the CPU back end: its effect on the calling process, its threads,
// and its code for other processors.
#include <doctest/doctest.h>
#include <elf.h>

#include <atomic>
#include <cfenv>
#include <cstring>
#include <numeric>
#include <thread>

#include "driver/cpu/compiler.h"
#include "driver/cpu/image.h"
#include "driver/cpu/thread_pool.h"
#include "driver/run.h"
#include "driver/scoped_environment.h"
#include "emit/llvm/llvm.h"
#include "frontend/frontend.h"
#include "ops/library.h"
#include "opt/pipeline.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace vyre {
namespace {

const bool kNoLlvm = !cpu::find_llvm();

Program build(std::string_view source) {
  return build_program({"test.vyre", source}, standard_ops()).program;
}

template <typename T>
NamedTensor input(std::string name, Scalar element, const std::vector<T>& values) {
  return {std::move(name),
          {element, {values.size()}, Bytes::copy_of(std::as_bytes(std::span(values)))}};
}

std::vector<std::uint32_t> run(Device& device, std::string_view source, const Tensors& inputs) {
  const Bytes data =
      run_on_device(build(source), standard_ops(), inputs, device).outputs.at(0).tensor.data;
  std::vector<std::uint32_t> words(data.size() / 4);
  std::memcpy(words.data(), data.data(), data.size());
  return words;
}

struct CpuFixture {
  ScopedEnvironment no_cache{"VYRE_CACHE_MB", "0"};
  ScopedEnvironment threads{"VYRE_THREADS", "4"};
  std::unique_ptr<Device> device = cpu::open(std::nullopt);
};

std::string llvm_text(std::string_view source) {
  Program program = build(source);
  resolve_launches(program);
  compile(program, standard_ops(), device_profile("cpu"), llvm::kTarget);
  return llvm::emit(program, device_profile("cpu")).text;
}

TEST_CASE("a thread pool does every item once, for several callers at a time") {
  cpu::ThreadPool pool(4);
  std::atomic<int> wrong = 0;
  const auto call = [&] {
    for (std::uint64_t count = 0; count < 3000; count += 37) {
      std::vector<std::atomic<int>> visits(count);
      std::array<std::atomic<int>, 4> users{};
      pool.run(count, [&](std::uint32_t thread, std::uint64_t begin, std::uint64_t end) {
        wrong += users.at(thread)++;
        for (std::uint64_t item = begin; item < end; ++item) ++visits[item];
        --users.at(thread);
      });
      for (const auto& each : visits) wrong += each != 1 ? 1 : 0;
    }
  };
  {
    const std::jthread callers[] = {std::jthread(call), std::jthread(call)};
  }
  CHECK(wrong.load() == 0);
}

TEST_CASE_FIXTURE(CpuFixture, "the caller's float mode neither affects a run nor is changed by it" *
                                  doctest::skip(kNoLlvm)) {
  Program program = build("in x: f32[n]\nout y: f32[n]\ny = x * 0.5");
  compile(program, standard_ops(), device->profile(), device->target());
  const auto executor = device->load(program);
  // Half of five times the least subnormal is a tie: 2 to even, 3 upward, and 0 if flushed.
  constexpr std::uint32_t kCount = 1 << 20;
  const Tensors inputs = {input("x", Scalar::F32, std::vector<std::uint32_t>(kCount, 5))};

  std::fenv_t original;
  std::fegetenv(&original);
  std::fesetround(FE_UPWARD);
#ifdef __x86_64__
  constexpr unsigned kFlushToZero = 0x8040;
  _mm_setcsr(_mm_getcsr() | kFlushToZero);
#endif
  const RunResult result = execute(program, inputs, {{"n", kCount}}, *executor);
  CHECK(std::fegetround() == FE_UPWARD);
#ifdef __x86_64__
  CHECK((_mm_getcsr() & kFlushToZero) == kFlushToZero);
#endif
  std::fesetenv(&original);
  CHECK(result.outputs.at(0).tensor.data ==
        input("y", Scalar::F32, std::vector<std::uint32_t>(kCount, 2)).tensor.data);
}

TEST_CASE_FIXTURE(CpuFixture,
                  "workgroups that wait on earlier tickets finish, from several threads" *
                      doctest::skip(kNoLlvm)) {
  constexpr std::string_view kChain = R"(
    out totals: u32[500]
    temp tickets: u32[1]
    kernel chain workgroup(64) {
      if local_id.x == 40 {
        let ticket = atomic_add(tickets[0], 1)
        var before: u32 = 0
        while ticket > 0 && before == 0 { before = atomic_load(totals[max(ticket, 1) - 1], order=acquire) }
        atomic_store(totals[ticket], before + 1, order=release)
      }
    }
    launch chain grid(500))";
  const ScopedEnvironment two("VYRE_THREADS", "2");
  device = cpu::open(std::nullopt);
  std::vector<std::uint32_t> expected(500);
  std::iota(expected.begin(), expected.end(), 1U);
  std::vector<std::uint32_t> other;
  std::thread second([&] { other = run(*device, kChain, {}); });
  CHECK(run(*device, kChain, {}) == expected);
  second.join();
  CHECK(other == expected);
}

TEST_CASE_FIXTURE(CpuFixture, "arrays larger than a thread's stack work" * doctest::skip(kNoLlvm)) {
  // 16 MiB of local arrays and 4 MiB of shared.
  const auto result = run(*device, R"(
    out y: u32[512]
    kernel large workgroup(256) {
      local own: u32[16384]
      shared all: u32[1048576]
      own[local_id.x * 64] = global_id.x
      all[local_id.x * 4096] = 7
      barrier()
      y[global_id.x] = own[local_id.x * 64] + own[16383] + all[(255 - local_id.x) * 4096]
    }
    launch large grid(2))",
                          {});
  std::vector<std::uint32_t> expected(512);
  std::iota(expected.begin(), expected.end(), 7U);
  CHECK(result == expected);
}

TEST_CASE("settings that make no sense are refused" * doctest::skip(kNoLlvm)) {
  for (const auto& [name, value] :
       {std::pair{"VYRE_CPU", "pentium"}, {"VYRE_THREADS", "0"}, {"VYRE_THREADS", "many"}}) {
    const ScopedEnvironment setting(name, value);
    CHECK_THROWS_AS(cpu::open(std::nullopt), Error);
  }
  CHECK_THROWS_AS(cpu::open(1), Error);
}

TEST_CASE("consecutive lanes become vector accesses, and uniform values stay scalar") {
  const std::string text = llvm_text(R"(
    in x: f32[4096]
    in k: f32
    out y: f32[4096]
    kernel scale { y[global_id.x] = x[global_id.x] * sqrt(k) }
    launch scale grid(16))");
  CHECK(text.find("load <32 x float>") != std::string::npos);
  CHECK(text.find("store <32 x float>") != std::string::npos);
  CHECK(text.find("@llvm.sqrt.f32") != std::string::npos);
  CHECK(text.find("gather") == std::string::npos);
}

TEST_CASE("code for AArch64 compiles and links" * doctest::skip(kNoLlvm)) {
  const std::string text = llvm_text(R"(
    in x: f16[rows, 100]
    out y: f16[rows, 100]
    out bins: u64[4]
    y = softmax(x)
    kernel count workgroup(64) {
      shared seen: u64[4]
      atomic_add(seen[u32(y.flat[global_id.x]) % 4], u64(subgroup_ballot(lane_id < 5)))
      barrier()
      if local_id.x < 4 { atomic_max(bins[local_id.x], seen[local_id.x]) }
    }
    launch count grid(rows))");
  const Bytes object = cpu::compile_object(text, {.triple = "aarch64-unknown-linux-gnu"});
  CHECK(reinterpret_cast<const Elf64_Ehdr*>(object.data())->e_machine == EM_AARCH64);
  CHECK(cpu::Image(object).function("vyre_count") != nullptr);
}

}  // namespace
}  // namespace vyre
