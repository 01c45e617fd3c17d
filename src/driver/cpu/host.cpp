#include "driver/cpu/host.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <thread>

#include "ir/literal.h"
#include "support/error.h"

namespace vyre::cpu {
namespace {

constexpr std::uint32_t kMaxThreads = 1024;

std::string_view trimmed(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\n");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t\n") - first + 1);
}

// Reads only the first processor's paragraph, which is quick however many there are.
void read_processor(Host& host) {
  constexpr std::array<std::string_view, 7> kIdentifying = {
      "vendor_id", "cpu family", "model", "flags", "CPU implementer", "CPU part", "Features"};
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen("/proc/cpuinfo", "re"),
                                                             std::fclose);
  std::array<char, 16384> buffer;
  while (file && std::fgets(buffer.data(), buffer.size(), file.get()) != nullptr) {
    const std::string_view line = buffer.data();
    const std::size_t colon = line.find(':');
    if (colon == std::string_view::npos) break;
    const std::string_view key = trimmed(line.substr(0, colon));
    if (key == "model name") host.name = trimmed(line.substr(colon + 1));
    if (std::count(kIdentifying.begin(), kIdentifying.end(), key) != 0) host.identity += line;
  }
}

// Taking a feature away takes all that build on it, and can never make code that the host lacks.
std::string features_for(std::string_view limit) {
  if (limit.empty() || limit == "native") return "";
#ifdef __x86_64__
  if (limit == "avx2") return "-avx512f";
  if (limit == "sse4") return "-avx";
  if (limit == "sse2") return "-sse3";
#endif
  throw bad_input("VYRE_CPU is '{}', which is not an instruction set of this processor", limit)
      .with_remedy("set it to native or, on x86-64, to avx2, sse4 or sse2");
}

std::uint32_t thread_count(std::string_view wanted) {
  if (wanted.empty()) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
    return std::clamp(std::thread::hardware_concurrency(), 1U, kMaxThreads);
  }
  const std::optional<Literal> count = parse_literal(Scalar::U32, wanted);
  if (!count || count->bits == 0 || count->bits > kMaxThreads) {
    throw bad_input("VYRE_THREADS is '{}', which is not a number from 1 to {}", wanted, kMaxThreads)
        .with_remedy("unset it to use every core");
  }
  return static_cast<std::uint32_t>(count->bits);
}

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

Host describe_host() {
  Host host{.name = "CPU",
            .machine = {.features = features_for(environment("VYRE_CPU"))},
            .threads = thread_count(environment("VYRE_THREADS"))};
  read_processor(host);
  host.cache_bytes = static_cast<std::uint64_t>(std::max(sysconf(_SC_LEVEL3_CACHE_SIZE), 0L));
  return host;
}

}  // namespace vyre::cpu
