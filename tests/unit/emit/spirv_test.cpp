#include "emit/spirv/spirv.h"

#include <doctest/doctest.h>

#include <filesystem>
#include <spirv-tools/libspirv.hpp>

#include "frontend/frontend.h"
#include "ops/library.h"
#include "opt/pipeline.h"
#include "support/file.h"

namespace vyre {
namespace {

Program compiled(const Source& source) {
  Program program = build_program(source, standard_ops()).program;
  compile(program, standard_ops(), device_profile("gpu"), spirv::kTarget);
  return program;
}

// Empty if the module is valid.
std::string complaints_about(const std::vector<std::uint32_t>& module) {
  std::string complaints;
  spvtools::SpirvTools tools(SPV_ENV_VULKAN_1_2);
  tools.SetMessageConsumer([&](spv_message_level_t, const char*, const spv_position_t&,
                               const char* message) { complaints += message; });
  return tools.Validate(module) ? "" : "invalid: " + complaints;
}

std::string disassembly(const std::vector<std::uint32_t>& module) {
  std::string text;
  REQUIRE(spvtools::SpirvTools(SPV_ENV_VULKAN_1_2).Disassemble(module, &text));
  return text;
}

}  // namespace

TEST_CASE("spirv: the module of every corpus case is valid") {
  int validated = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(VYRE_CORPUS)) {
    if (entry.path().extension() != ".vyre") continue;
    const std::string path = entry.path();
    CAPTURE(path);
    const Bytes text = read_file(path);
    Program program;
    try {
      program = compiled({path, text.text()});
    } catch (const Error& error) {
      REQUIRE(error.status == ExitStatus::BadInput);  // A case about a diagnostic.
      continue;
    }
    CHECK(complaints_about(spirv::emit(program)) == "");
    ++validated;
  }
  CHECK(validated >= 5);
}

TEST_CASE("spirv: a Program without kernels still gives a valid module") {
  CHECK(complaints_about(spirv::emit(Program{})) == "");
}

TEST_CASE("spirv: floats are never contracted, and routes are specialisation constants") {
  const Program program = compiled({"a.vyre", "in x: f32[4096]\nout y: f32[4096]\ny = x * x + x"});
  const std::string open = disassembly(spirv::emit(program));
  for (const char* part : {"NoContraction", "RoundingModeRTE 32", "SignedZeroInfNanPreserve 32",
                           "%f32_add SpecId 0", "%f32_mul SpecId 1", "OpLoad %v4uint"}) {
    CHECK_MESSAGE(open.find(part) != std::string::npos, part);
  }

  shader::Routes native;
  for (const auto setting : IdRange<shader::Setting>(shader::kSettingCount)) native.set(setting, 0);
  const std::string fixed = disassembly(spirv::emit(program, {.routes = native}));
  for (const char* part : {"SpecId", "OpFunctionCall", "Float64"}) {
    CHECK_MESSAGE(fixed.find(part) == std::string::npos, part);
  }
}

TEST_CASE("spirv: shared arrays that do not fit go to scratch memory") {
  Kernel kernel;
  for (const int count : {6000, 4000, 2000, 1001}) {
    kernel.function.memories.add({"array", Space::Shared, {Scalar::F32, {count}}});
  }
  const spirv::Interface interface = spirv::interface_of(kernel);
  const Table<MemoryId, std::optional<std::uint64_t>> offsets = {std::nullopt, 0, std::nullopt,
                                                                 16000};
  CHECK((interface.scratch_offsets == offsets));
  CHECK(interface.scratch_bytes == 16000 + 4016);
  CHECK(interface.address_count == 1);
}

}  // namespace vyre
