// Prints a Program in legal form as SPIR-V 1.5, for Vulkan 1.2. docs/vulkan.md has the interface
// in full.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ir/program.h"
#include "lower/legalize.h"
#include "lower/shader/routes.h"

namespace vyre::spirv {

// Min and Max are expanded later, in a form that needs no exact float comparison.
inline constexpr Target kTarget = {.f32_min_max = true, .f64_min_max = true};

// The execution modes to ask for, for floats of one size.
struct FloatModes {
  bool round_to_even = true;
  bool keep_special_values = true;
  bool keep_subnormals = false;
};

// The defaults give one module for every device, with the routes as specialisation constants.
struct Options {
  shader::Routes routes = shader::Routes::open();
  std::uint32_t shared_bytes = 32 * 1024;  // Shared arrays that do not fit go to scratch memory.
  FloatModes f32_modes;
  FloatModes f64_modes;
  bool separate_loads = true;           // Whether to apply the pass of that name.
  bool subgroup_reconvergence = false;  // Whether to use SPV_KHR_subgroup_uniform_control_flow.
};

// The push constants of every entry point. The grid can be launched in pieces.
struct PushConstants {
  Extent3 first_group;  // Of this piece.
  Extent3 group_count;  // Of the whole grid.
  // The arguments if they fit, and if not, the address of a copy of them.
  std::array<std::uint32_t, 26> arguments;
};

// An entry point has its kernel's name. Its arguments are the 64-bit address of each buffer, then
// that of the scratch memory if it needs any, then a u32 for each of Function::dims. Buffers are
// aligned to 16 bytes.
struct Interface {
  std::uint32_t address_count = 0;
  std::uint32_t word_count = 0;
  std::uint64_t scratch_bytes = 0;  // For each workgroup of a piece.
  Table<MemoryId, std::optional<std::uint64_t>> scratch_offsets;

  std::uint32_t argument_words() const { return 2 * address_count + word_count; }
  bool has_inline_arguments() const { return argument_words() <= PushConstants{}.arguments.size(); }
};

Interface interface_of(const Kernel& kernel, const Options& options = {});

std::vector<std::uint32_t> emit(const Program& program, const Options& options = {});
std::vector<std::uint32_t> emit(const Kernel& kernel, const Options& options);

}  // namespace vyre::spirv
