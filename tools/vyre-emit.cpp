#include <array>

#include "common/product.h"
#include "common/program_options.h"
#include "common/tool.h"
#include "emit/dot.h"
#include "emit/layout.h"
#include "emit/llvm/llvm.h"
#include "emit/ptx/ptx.h"
#include "emit/spirv/spirv.h"
#include "frontend/frontend.h"
#include "ir/launch_plan.h"
#include "ops/library.h"
#include "opt/pipeline.h"

namespace vyre {
namespace {

struct Backend {
  std::string_view name;
  Target target;
  std::string_view profile;  // Unless --device names another.
};

constexpr std::array kBackends = {
    Backend{"cuda", ptx::kTarget, "h100"},
    Backend{"vulkan", spirv::kTarget, "gpu"},
    Backend{"cpu", llvm::kTarget, "cpu"},
};

struct Request {
  const Program& program;
  const Backend* backend;
  const DeviceProfile* profile;
};

struct Format {
  std::string_view name;
  std::string_view backend;  // Whose legal form it shows by default; empty for a Program as it is.
  std::string (*emit)(const Request&);
  bool takes_backend = false;
  bool is_binary = false;
};

std::string spirv_of(const Request& request) {
  const std::vector<std::uint32_t> words = spirv::emit(request.program);
  return {reinterpret_cast<const char*>(words.data()), words.size() * sizeof words[0]};
}

std::string ptx_of(const Request& request) { return ptx::emit(request.program); }
std::string text_of(const Request& request) { return print_program(request.program); }
std::string dot_of(const Request& request) { return emit_dot(request.program); }

std::string llvm_of(const Request& request) {
  return llvm::emit(request.program, *request.profile).text;
}

std::string layout_of(const Request& request) {
  return emit_layout(request.program, request.backend->name);
}

constexpr std::array kFormats = {
    Format{.name = "ptx", .backend = "cuda", .emit = ptx_of},
    Format{.name = "spirv", .backend = "vulkan", .emit = spirv_of, .is_binary = true},
    Format{.name = "llvm", .backend = "cpu", .emit = llvm_of},
    Format{.name = "text", .emit = text_of},
    Format{.name = "dot", .emit = dot_of, .takes_backend = true},
    Format{.name = "layout", .backend = "cuda", .emit = layout_of, .takes_backend = true},
};

template <typename Entries>
std::string names_of(const Entries& entries) {
  std::vector<std::string> names;
  names.reserve(entries.size());
  for (const auto& entry : entries) names.emplace_back(entry.name);
  return join(names);
}

template <typename Entries>
const auto& named(const Entries& entries, std::string_view name, std::string_view option) {
  for (const auto& entry : entries) {
    if (entry.name == name) return entry;
  }
  throw(name.empty() ? bad_input("{} is required", option)
                     : bad_input("{} cannot be '{}'", option, name))
      .with_remedy("choose one of " + names_of(entries));
}

const Backend* choose_backend(const Format& format, std::string_view name) {
  if (name.empty()) name = format.backend;
  if (name != format.backend && !format.takes_backend) {
    throw bad_input("--backend {} does not apply to --target {}", name, format.name);
  }
  return name.empty() ? nullptr : &named(kBackends, name, "--backend");
}

ExitStatus emit(CommandLine& command) {
  ProgramOptions input(command);
  ProductOptions output(command, "the result");
  std::string target;
  std::string backend_name;
  std::string device;
  command.option("--target", "FORMAT", target, "What to write: " + names_of(kFormats));
  command.option("--backend", "NAME", backend_name,
                 "Whose code a layout or a graph describes: " + names_of(kBackends));
  command.option("--device", "PROFILE", device, "Schedule for this device: " + profile_names());
  command.parse();

  const Format& format = named(kFormats, target, "--target");
  const Backend* backend = choose_backend(format, backend_name);
  if (device.empty() && backend != nullptr) device = backend->profile;
  const DeviceProfile* profile = device.empty() ? nullptr : &device_profile(device);

  LoadedProgram loaded = input.load();
  Program& program = loaded.program;
  const std::string contents = showing_source(loaded.provenance, [&] {
    if (backend != nullptr) {
      resolve_launches(program);
      compile(program, standard_ops(), *profile, backend->target);
    } else if (profile != nullptr) {
      schedule(program, standard_ops(), *profile);
    }
    return format.emit({program, backend, profile});
  });
  output.write({contents, format.is_binary}, loaded.provenance);
  return ExitStatus::Success;
}

}  // namespace
}  // namespace vyre

int main(int argc, char** argv) {
  return vyre::tool_main("vyre-emit", "Write a Program as target code, or a view of it.", argc,
                         argv, vyre::emit);
}
