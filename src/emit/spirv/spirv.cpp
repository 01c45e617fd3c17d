#include "emit/spirv/spirv.h"

#include <cstddef>

#include "emit/spirv/context.h"
#include "lower/shader/emulate_subgroups.h"
#include "lower/shader/expand.h"
#include "lower/shader/route_floats.h"
#include "lower/shader/share_routines.h"
#include "lower/shader/soft_float.h"

namespace vyre::spirv {
namespace {

using shader::Setting;

constexpr std::size_t kFirstArgument = offsetof(PushConstants, arguments) / 4;

std::uint64_t padded_size(const TensorType& type) {
  const std::uint64_t count = std::max(element_count(type.shape).evaluate({}), 1U);
  return (count * size_of(type.element) + 15) / 16 * 16;
}

void print_expanded(Context& context, const Function& function, const Extent3& workgroup, Id id,
                    spv::FunctionControlMask control = {}) {
  Function expanded = shader::expand_instructions(function, workgroup);
  if (context.options.separate_loads) expanded = shader::separate_loads(expanded);
  print_function(context, shader::hide_values(expanded), id, control);
}

void print_kernel(Context& context, const Kernel& kernel, std::uint32_t native_lanes, Id id) {
  const Function body = native_lanes < kSubgroupSize
                            ? shader::emulate_subgroups(kernel, native_lanes)
                            : kernel.function;
  const shader::Routes& routes = context.options.routes;
  const Function routed = shader::share_routines(shader::route_floats(body, routes), routes);
  print_expanded(context, routed, kernel.workgroup, id);
}

// Prints the kernel twice, and lets the specialisation constant choose.
void print_for_any_subgroup(Context& context, const Kernel& kernel, Id id) {
  Module& module = context.module;
  const Id nothing = module.declare_type(spv::OpTypeVoid);
  const Id native = module.new_id();
  const Id emulated = module.new_id();
  const Id merge = module.new_id();
  Code code(module);
  const Id is_native =
      code.compute(spv::OpIEqual, Scalar::Bool,
                   {context.setting(Setting::SubgroupLanes), module.u32(kSubgroupSize)});
  code.add(spv::OpSelectionMerge, {merge, spv::SelectionControlMaskNone});
  code.add(spv::OpBranchConditional, {is_native, native, emulated});
  for (const Id label : {native, emulated}) {
    const Id body = module.new_id();
    print_kernel(context, kernel, label == native ? kSubgroupSize : 1, body);
    code.add(spv::OpLabel, {label});
    code.compute(spv::OpFunctionCall, nothing, {body});
    code.add(spv::OpBranch, {merge});
  }
  code.add(spv::OpLabel, {merge});
  code.add(spv::OpReturn);
  code.finish(id, nothing);
}

EntryPoint print_entry_point(Context& context, const Kernel& kernel) {
  const shader::Routes& routes = context.options.routes;
  const Id id = context.module.new_id();
  context.entry = {
      &kernel, interface_of(kernel, context.options), id, {}, {context.push_constants}};
  if (routes.is_open() && kernel.function.contains(Effect::Subgroup)) {
    print_for_any_subgroup(context, kernel, id);
  } else {
    print_kernel(context, kernel, routes[Setting::SubgroupLanes], id);
  }
  return std::exchange(context.entry, {});
}

void declare_float_modes(Module& module, Id entry, std::uint32_t bits, const FloatModes& modes) {
  const auto declare = [&](bool wanted, spv::Capability capability, spv::ExecutionMode mode) {
    if (!wanted) return;
    module.require(capability);
    append(module.execution_modes, spv::OpExecutionMode, {entry, mode, bits});
  };
  declare(modes.round_to_even, spv::CapabilityRoundingModeRTE, spv::ExecutionModeRoundingModeRTE);
  declare(modes.keep_special_values, spv::CapabilitySignedZeroInfNanPreserve,
          spv::ExecutionModeSignedZeroInfNanPreserve);
  declare(modes.keep_subnormals, spv::CapabilityDenormPreserve, spv::ExecutionModeDenormPreserve);
}

void declare_entry_point(Module& module, const EntryPoint& entry, const Options& options) {
  Words rest = string_words(entry.kernel->name);
  rest.insert(rest.end(), entry.globals.begin(), entry.globals.end());
  append(module.entry_points, spv::OpEntryPoint, {spv::ExecutionModelGLCompute, entry.function},
         rest);
  append(module.execution_modes, spv::OpExecutionMode,
         {entry.function, spv::ExecutionModeLocalSize, entry.kernel->lanes(), 1, 1});
  declare_float_modes(module, entry.function, 32, options.f32_modes);
  if (module.needs(spv::CapabilityFloat64)) {
    declare_float_modes(module, entry.function, 64, options.f64_modes);
  }
  if (options.subgroup_reconvergence && entry.kernel->function.contains(Effect::Subgroup)) {
    append(module.execution_modes, spv::OpExecutionMode,
           {entry.function, spv::ExecutionModeSubgroupUniformControlFlowKHR});
    if (module.extensions.empty()) {
      append(module.extensions, spv::OpExtension, {},
             string_words("SPV_KHR_subgroup_uniform_control_flow"));
    }
  }
}

// NVIDIA's driver compiles several times faster if it need not inline the routines, but then may
// crash on a kernel that has a local array.
spv::FunctionControlMask routine_control(std::span<const Kernel> kernels) {
  for (const Kernel& kernel : kernels) {
    for (const Memory& memory : kernel.function.memories) {
      if (memory.space == Space::Local) return spv::FunctionControlMaskNone;
    }
  }
  return spv::FunctionControlDontInlineMask;
}

Words emit_module(std::span<const Kernel> kernels, const Options& options) {
  Context context(options);
  std::vector<EntryPoint> entries;
  for (const Kernel& kernel : kernels) entries.push_back(print_entry_point(context, kernel));
  for (const auto& [call, id] : context.routines) {
    print_expanded(context, shader::exact_routine(call, options.routes), {1, 1, 1}, id,
                   routine_control(kernels));
  }
  for (const EntryPoint& entry : entries) declare_entry_point(context.module, entry, options);
  return context.module.finish();
}

}  // namespace

Context::Context(const Options& options)
    : options(options),
      push_constants(
          module.variable(spv::StorageClassPushConstant,
                          module.block(module.word_array(sizeof(PushConstants) / 4), false))) {}

Id Context::push_constant(Code& code, std::size_t word) const {
  Module& module = code.module();
  const Id type = module.pointer(spv::StorageClassPushConstant, module.type(Scalar::U32));
  const Id pointer =
      code.compute(spv::OpAccessChain, type,
                   {push_constants, module.u32(0), module.u32(static_cast<std::uint32_t>(word))});
  return code.compute(spv::OpLoad, Scalar::U32, {pointer});
}

Id Context::argument_word(Code& code, std::uint32_t position) const {
  if (entry.interface.has_inline_arguments()) return push_constant(code, kFirstArgument + position);
  Module& module = code.module();
  const spv::StorageClass storage = spv::StorageClassPhysicalStorageBuffer;
  const Id halves =
      code.compute(spv::OpCompositeConstruct, module.vector(Scalar::U32, 2),
                   {push_constant(code, kFirstArgument), push_constant(code, kFirstArgument + 1)});
  const Id address = code.compute(spv::OpBitcast, Scalar::U64, {halves});
  const Id layout = module.block(module.word_array(entry.interface.argument_words()), true);
  const Id block = code.compute(spv::OpConvertUToPtr, module.pointer(storage, layout), {address});
  const Id pointer =
      code.compute(spv::OpAccessChain, module.pointer(storage, module.type(Scalar::U32)),
                   {block, module.u32(0), module.u32(position)});
  return code.compute(spv::OpLoad, Scalar::U32, {pointer, spv::MemoryAccessAlignedMask, 4});
}

Id Context::builtin(Code& code, spv::BuiltIn which, std::uint32_t width) {
  const Id type = module.vector(Scalar::U32, width);
  const Id variable = module.builtin(which, type);
  entry.globals.insert(variable);
  return code.compute(spv::OpLoad, type, {variable});
}

Id Context::setting(Setting which) {
  return module.specialisation_constant(index_of(which), options.routes[which],
                                        shader::name_of(which));
}

Id Context::routine(const shader::FloatCall& call) {
  Id& id = routines[call];
  if (id == 0) id = module.new_id();
  return id;
}

Interface interface_of(const Kernel& kernel, const Options& options) {
  const Function& function = kernel.function;
  const bool may_exchange =
      function.contains(Effect::Subgroup) && options.routes[Setting::SubgroupLanes] < kSubgroupSize;
  std::uint64_t used = may_exchange ? padded_size(shader::exchange_type(kernel)) : 0;
  Interface interface;
  for (const Memory& memory : function.memories) {
    const std::uint64_t size = memory.space == Space::Shared ? padded_size(memory.type) : 0;
    const bool fits = size == 0 || used + size <= options.shared_bytes;
    interface.scratch_offsets.add(fits ? std::nullopt : std::optional(interface.scratch_bytes));
    (fits ? used : interface.scratch_bytes) += size;
  }
  interface.address_count =
      static_cast<std::uint32_t>(function.buffer_count()) + (interface.scratch_bytes > 0 ? 1 : 0);
  interface.word_count = static_cast<std::uint32_t>(function.dims.size());
  return interface;
}

std::vector<std::uint32_t> emit(const Program& program, const Options& options) {
  // Vulkan has no module without an entry point.
  if (program.kernels.empty()) return emit(Kernel{.name = "no_kernels"}, options);
  return emit_module({program.kernels.begin(), program.kernels.end()}, options);
}

std::vector<std::uint32_t> emit(const Kernel& kernel, const Options& options) {
  return emit_module({&kernel, 1}, options);
}

}  // namespace vyre::spirv
