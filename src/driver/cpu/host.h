// The processor that this process runs on, found without LLVM.
#pragma once

#include <cstdint>
#include <string>

#include "driver/cpu/compiler.h"

namespace vyre::cpu {

struct Host {
  std::string name;
  // Equal on two hosts only if code compiled for one suits the other. Empty if unknown.
  std::string identity;
  Machine machine;                // Limited by $VYRE_CPU.
  std::uint32_t threads = 1;      // $VYRE_THREADS, or the cores that the process may use.
  std::uint64_t cache_bytes = 0;  // Of the last level; 0 if unknown.
};

// Throws bad input if either variable has a value that makes no sense.
Host describe_host();

}  // namespace vyre::cpu
