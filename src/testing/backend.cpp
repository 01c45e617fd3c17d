#include "testing/backend.h"

#include "driver/run.h"
#include "testing/shell.h"

namespace vyre::testing {
namespace {

constexpr const char* kInterpreter = "interp";
constexpr const char* kAssembler = "ptxas";

void open(Backend& backend) {
  if (backend.name == kInterpreter) return;
  if (backend.name == kAssembler) {
    backend.kind = Backend::Kind::Assembler;
    if (Scratch().run("ptxas --version").status != 0) throw system_failure("ptxas is not on PATH");
    return;
  }
  backend.kind = Backend::Kind::Device;
  const DeviceChoice choice = parse_device_choice(backend.name);
  if (choice.backend == "auto") {
    throw bad_input("'auto' names no back end to test").with_remedy("leave --backend out for all");
  }
  backend.device = open_device(choice);
}

}  // namespace

Backends open_backends(const std::vector<std::string>& names) {
  std::vector<std::string> all = {kInterpreter, kAssembler};
  for (const std::string& name : backend_names()) all.push_back(name);

  Backends backends;
  for (const std::string& name : names.empty() ? all : names) {
    for (const auto& earlier : backends) {
      if (earlier->name == name) throw bad_input("the back end '{}' is named twice", name);
    }
    Backend& backend = *backends.emplace_back(std::make_unique<Backend>());
    backend.name = name;
    try {
      open(backend);
    } catch (const Error& error) {
      if (!names.empty()) throw;
      backend.absence = error.message;
    }
  }
  return backends;
}

}  // namespace vyre::testing
