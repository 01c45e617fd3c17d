#include "testing/backend.h"

#include <fmt/format.h>

#include <algorithm>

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
  backend.device = open_device(parse_device_choice(backend.name));
}

}  // namespace

Backends open_backends(const std::vector<std::string>& names) {
  std::vector<std::string> all = {kInterpreter, kAssembler};
  for (const std::string& name : backend_names()) all.push_back(name);

  Backends backends;
  for (const std::string& name : names.empty() ? all : names) {
    if (std::find(all.begin(), all.end(), name.substr(0, name.find(':'))) == all.end()) {
      throw bad_input("there is no back end named '{}'", name)
          .with_remedy(fmt::format("use one of {}, or leave --backend out", fmt::join(all, ", ")));
    }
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
