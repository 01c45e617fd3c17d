// The places where a case is checked: the devices, and two that need none.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "driver/device.h"

namespace vyre::testing {

struct Backend {
  enum class Kind : std::uint8_t {
    Interpreter,  // Every stage of the compiler, interpreted; round trips; plain commands.
    Assembler,    // ptxas accepts the PTX.
    Device,
  };

  std::string name;
  Kind kind = Kind::Interpreter;
  std::string absence;  // Why its checks are skipped; empty if it is present.
  std::unique_ptr<Device> device;
  std::mutex running;  // Programs are compiled in parallel, but a device runs one at a time.

  bool is_present() const { return absence.empty(); }
};

using Backends = std::vector<std::unique_ptr<Backend>>;

// Each of "interp", "ptxas", "cuda", "vulkan:1" and so on opens, or throws. Without names, all that
// there could be, present or not.
Backends open_backends(const std::vector<std::string>& names);

}  // namespace vyre::testing
