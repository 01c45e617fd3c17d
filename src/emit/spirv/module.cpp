#include "emit/spirv/module.h"

namespace vyre::spirv {
namespace {

constexpr std::uint32_t kVersion = 0x00010500;

void extend(Words& words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
}

Words join(Operands operands, const Words& more) {
  Words words;
  words.reserve(operands.size() + more.size());
  for (const Word operand : operands) words.push_back(operand.value);
  extend(words, more);
  return words;
}

}  // namespace

void append(Words& section, spv::Op op, Operands operands, const Words& more) {
  const auto length = static_cast<std::uint32_t>(1 + operands.size() + more.size());
  section.push_back(length << spv::WordCountShift | op);
  for (const Word operand : operands) section.push_back(operand.value);
  extend(section, more);
}

Words string_words(std::string_view text) {
  Words words(text.size() / 4 + 1);
  for (std::size_t k = 0; k < text.size(); ++k) {
    words[k / 4] |= std::uint32_t{static_cast<std::uint8_t>(text[k])} << (k % 4 * 8);
  }
  return words;
}

Module::Module()
    : capabilities_{spv::CapabilityShader, spv::CapabilityVulkanMemoryModel,
                    spv::CapabilityPhysicalStorageBufferAddresses} {}

void Module::decorate(Id target, spv::Decoration decoration, const Words& values) {
  append(decorations_, spv::OpDecorate, {target, decoration}, values);
}

Id& Module::known(Operands key, const Words& more) { return known_[join(key, more)]; }

Id Module::declare_type(spv::Op op, Operands operands, const Words& more) {
  const Words all = join(operands, more);
  Id& id = known({op}, all);
  if (id == 0) {
    id = new_id();
    append(declarations_, op, {id}, all);
  }
  return id;
}

Id Module::type(Scalar scalar) {
  if (scalar == Scalar::Bool) return declare_type(spv::OpTypeBool);
  if (is_narrow(scalar)) return integer(32);
  if (size_of(scalar) == 8)
    require(is_float(scalar) ? spv::CapabilityFloat64 : spv::CapabilityInt64);
  return is_float(scalar) ? declare_type(spv::OpTypeFloat, {bits_of(scalar)})
                          : integer(bits_of(scalar));
}

Id Module::vector(Scalar element, std::uint32_t width) {
  return width == 1 ? type(element) : declare_type(spv::OpTypeVector, {type(element), width});
}

Id Module::pointer(spv::StorageClass storage, Id pointee) {
  return declare_type(spv::OpTypePointer, {storage, pointee});
}

Id Module::block(Id member, bool read_only) {
  Id& id = known({spv::OpTypeStruct, member, read_only});
  if (id != 0) return id;
  id = new_id();
  append(declarations_, spv::OpTypeStruct, {id, member});
  decorate(id, spv::DecorationBlock);
  append(decorations_, spv::OpMemberDecorate, {id, 0, spv::DecorationOffset, 0});
  if (read_only) append(decorations_, spv::OpMemberDecorate, {id, 0, spv::DecorationNonWritable});
  return id;
}

Id Module::word_array(std::uint32_t length) {
  const Id count = u32(length);
  Id& id = known({spv::OpTypeArray, count});
  if (id != 0) return id;
  id = new_id();
  append(declarations_, spv::OpTypeArray, {id, integer(32), count});
  decorate(id, spv::DecorationArrayStride, {4});
  return id;
}

Id Module::constant(Scalar scalar, std::uint64_t bits) {
  const Id of_type = type(scalar);
  Id& id = known({spv::OpConstant, of_type, bits, bits >> 32});
  if (id != 0) return id;
  id = new_id();
  if (scalar == Scalar::Bool) {
    append(declarations_, bits != 0 ? spv::OpConstantTrue : spv::OpConstantFalse, {of_type, id});
  } else if (size_of(scalar) == 8) {
    append(declarations_, spv::OpConstant, {of_type, id, bits, bits >> 32});
  } else {
    append(declarations_, spv::OpConstant, {of_type, id, bits});
  }
  return id;
}

Id Module::specialisation_constant(std::uint32_t number, std::uint32_t fallback,
                                   std::string_view name) {
  Id& id = known({spv::OpSpecConstant, number});
  if (id != 0) return id;
  id = new_id();
  append(declarations_, spv::OpSpecConstant, {integer(32), id, fallback});
  append(names_, spv::OpName, {id}, string_words(name));
  decorate(id, spv::DecorationSpecId, {number});
  return id;
}

Id Module::variable(spv::StorageClass storage, Id pointee) {
  const Id id = new_id();
  append(declarations_, spv::OpVariable, {pointer(storage, pointee), id, storage});
  return id;
}

Id Module::builtin(spv::BuiltIn which, Id pointee) {
  Id& id = known({spv::OpVariable, which});
  if (id != 0) return id;
  id = variable(spv::StorageClassInput, pointee);
  decorate(id, spv::DecorationBuiltIn, {which});
  return id;
}

Words Module::finish() const {
  Words words = {spv::MagicNumber, kVersion, 0, next_id_, 0};
  for (const spv::Capability capability : capabilities_) {
    append(words, spv::OpCapability, {capability});
  }
  extend(words, extensions);
  append(words, spv::OpExtInstImport, {glsl_}, string_words("GLSL.std.450"));
  append(words, spv::OpMemoryModel,
         {spv::AddressingModelPhysicalStorageBuffer64, spv::MemoryModelVulkan});
  for (const Words* section :
       {&entry_points, &execution_modes, &names_, &decorations_, &declarations_, &functions}) {
    extend(words, *section);
  }
  return words;
}

Id Code::compute(spv::Op op, Id type, Operands operands, const Words& more) {
  const Id id = module_.new_id();
  append(body_, op, {type, id}, join(operands, more));
  return id;
}

Id Code::parameter(Id type) {
  const Id id = module_.new_id();
  parameter_types_.push_back(type);
  append(parameters_, spv::OpFunctionParameter, {type, id});
  return id;
}

Id Code::variable(Id pointee) {
  const Id id = module_.new_id();
  append(variables_, spv::OpVariable,
         {module_.pointer(spv::StorageClassFunction, pointee), id, spv::StorageClassFunction});
  return id;
}

void Code::finish(Id function, Id result_type, spv::FunctionControlMask control) {
  Words& out = module_.functions;
  const Id signature = module_.declare_type(spv::OpTypeFunction, {result_type}, parameter_types_);
  append(out, spv::OpFunction, {result_type, function, control, signature});
  extend(out, parameters_);
  append(out, spv::OpLabel, {module_.new_id()});
  extend(out, variables_);
  extend(out, body_);
  append(out, spv::OpFunctionEnd, {});
}

}  // namespace vyre::spirv
