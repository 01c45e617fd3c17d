#include <algorithm>

#include "emit/spirv/context.h"
#include "support/error.h"

namespace vyre::spirv {
namespace {

std::uint32_t semantics(bool acquire, bool release) {
  std::uint32_t bits = 0;
  if (acquire) bits |= spv::MemorySemanticsMakeVisibleMask;
  if (release) bits |= spv::MemorySemanticsMakeAvailableMask;
  if (bits == 0) return bits;
  bits |= spv::MemorySemanticsUniformMemoryMask | spv::MemorySemanticsWorkgroupMemoryMask;
  if (acquire && release) return bits | spv::MemorySemanticsAcquireReleaseMask;
  return bits | (acquire ? spv::MemorySemanticsAcquireMask : spv::MemorySemanticsReleaseMask);
}

spv::Op atomic_opcode(Op op, Scalar type) {
  switch (op) {
    case Op::AtomicLoad: return spv::OpAtomicLoad;
    case Op::AtomicStore: return spv::OpAtomicStore;
    case Op::AtomicAdd: return spv::OpAtomicIAdd;
    case Op::AtomicMin: return is_signed(type) ? spv::OpAtomicSMin : spv::OpAtomicUMin;
    case Op::AtomicMax: return is_signed(type) ? spv::OpAtomicSMax : spv::OpAtomicUMax;
    case Op::AtomicAnd: return spv::OpAtomicAnd;
    case Op::AtomicOr: return spv::OpAtomicOr;
    case Op::AtomicXor: return spv::OpAtomicXor;
    case Op::AtomicExchange: return spv::OpAtomicExchange;
    case Op::AtomicCompareExchange: return spv::OpAtomicCompareExchange;
    default: internal_error("an instruction is not an atomic");
  }
}

}  // namespace

MemoryPrinter::MemoryPrinter(Context& context, const Function& function, Code& code)
    : context_(context),
      module_(context.module),
      function_(function),
      code_(code),
      synchronises_(function.contains(Effect::Synchronise) || function.contains(Effect::Atomic)) {
  const Table<MemoryId, Usage> usage = function.usage();
  const auto& scratch_offsets = context.entry.interface.scratch_offsets;
  for (const MemoryId id : function.memories.ids()) {
    if (function.memories[id].space == Space::Buffer) {
      places_.add({.base = argument_address(index_of(id)), .read_only = !usage[id].written});
    } else if (scratch_offsets.contains(id) && scratch_offsets[id]) {
      const Id offset = module_.constant(Scalar::U64, *scratch_offsets[id]);
      places_.add({.base = code.compute(spv::OpIAdd, Scalar::U64, {scratch_address(), offset})});
    } else {
      places_.add(array_for(id));
    }
  }
}

Id MemoryPrinter::argument_address(std::uint32_t position) {
  const Id low = context_.argument_word(code_, 2 * position);
  const Id high = context_.argument_word(code_, 2 * position + 1);
  const Id pair =
      code_.compute(spv::OpCompositeConstruct, module_.vector(Scalar::U32, 2), {low, high});
  return code_.compute(spv::OpBitcast, Scalar::U64, {pair});
}

// This workgroup's part of the scratch memory.
Id MemoryPrinter::scratch_address() {
  const Interface& interface = context_.entry.interface;
  const Id group = context_.builtin(code_, spv::BuiltInWorkgroupId, 3);
  const Id count = context_.builtin(code_, spv::BuiltInNumWorkgroups, 3);
  const auto along = [&](Id vector, std::uint32_t axis) {
    const Id word = code_.compute(spv::OpCompositeExtract, Scalar::U32, {vector, axis});
    return code_.compute(spv::OpUConvert, Scalar::U64, {word});
  };
  const auto multiply_add = [&](Id a, Id b, Id c) {
    return code_.compute(spv::OpIAdd, Scalar::U64,
                         {code_.compute(spv::OpIMul, Scalar::U64, {a, b}), c});
  };
  Id position = along(group, 2);
  for (const std::uint32_t axis : {1, 0}) {
    const Id size = along(count, axis);
    position = multiply_add(position, size, along(group, axis));
  }
  const Id base = argument_address(interface.address_count - 1);
  return multiply_add(position, module_.constant(Scalar::U64, interface.scratch_bytes), base);
}

MemoryPrinter::Place MemoryPrinter::array_for(MemoryId id) {
  const Memory& memory = function_.memories[id];
  const Scalar element = memory.type.element;
  Id element_type = module_.type(element);
  if (memory.space == Space::Shared && size_of(element) < 4) {
    module_.require(size_of(element) == 1 ? spv::CapabilityInt8 : spv::CapabilityInt16);
    element_type = module_.integer(8 * size_of(element));
  }
  const std::uint32_t length = std::max(element_count(memory.type.shape).evaluate({}), 1U);
  const Id type = module_.declare_type(spv::OpTypeArray, {element_type, module_.u32(length)});
  if (memory.space == Space::Local) {
    return {spv::StorageClassFunction, code_.variable(type), element_type};
  }
  Id& variable = context_.entry.shared_arrays[id];
  if (variable == 0) variable = module_.variable(spv::StorageClassWorkgroup, type);
  context_.entry.globals.insert(variable);
  return {spv::StorageClassWorkgroup, variable, element_type};
}

// Buffers are accessed as unsigned integers, whatever they hold.
Id MemoryPrinter::piece_type(std::uint32_t bytes) {
  if (bytes >= 4) return module_.vector(Scalar::U32, bytes / 4);
  module_.require(bytes == 1 ? spv::CapabilityStorageBuffer8BitAccess
                             : spv::CapabilityStorageBuffer16BitAccess);
  return module_.integer(8 * bytes);
}

Id MemoryPrinter::element_pointer(const Place& place, Id index, std::uint32_t step) {
  if (step > 0) index = code_.compute(spv::OpIAdd, Scalar::U32, {index, module_.u32(step)});
  return code_.compute(spv::OpAccessChain, module_.pointer(place.storage, place.element_type),
                       {place.base, index});
}

Id MemoryPrinter::piece_pointer(const Inst& inst, Id index, Id type) {
  const Place& place = places_[inst.access().memory];
  const Id size = module_.constant(Scalar::U64, size_of(function_.memory(inst).type.element));
  Id address = code_.compute(spv::OpUConvert, Scalar::U64, {index});
  address = code_.compute(spv::OpIMul, Scalar::U64, {address, size});
  address = code_.compute(spv::OpIAdd, Scalar::U64, {place.base, address});
  const Id block_type = module_.pointer(place.storage, module_.block(type, place.read_only));
  const Id block = code_.compute(spv::OpConvertUToPtr, block_type, {address});
  return code_.compute(spv::OpAccessChain, module_.pointer(place.storage, type),
                       {block, module_.u32(0)});
}

Words MemoryPrinter::access_operands(const Inst& inst, std::uint32_t alignment) const {
  const Place& place = places_[inst.access().memory];
  std::uint32_t mask = spv::MemoryAccessMaskNone;
  // Barriers and atomics order only the accesses that are marked as not private.
  if (synchronises_ && !place.read_only && place.storage != spv::StorageClassFunction) {
    mask |= spv::MemoryAccessNonPrivatePointerMask;
  }
  if (place.is_array()) return {mask};
  if (inst.access().streaming) mask |= spv::MemoryAccessNontemporalMask;
  return {mask | spv::MemoryAccessAlignedMask, alignment};
}

// These two convert between a narrow number or a bool, and the u32 that has its bits in memory.
Id MemoryPrinter::to_memory(Scalar scalar, Id value) {
  if (scalar != Scalar::Bool) return value;
  return code_.compute(spv::OpSelect, Scalar::U32, {value, module_.u32(1), module_.u32(0)});
}

Id MemoryPrinter::from_memory(Scalar scalar, Id word) {
  if (scalar != Scalar::Bool) return word;
  return code_.compute(spv::OpINotEqual, Scalar::Bool, {word, module_.u32(0)});
}

void MemoryPrinter::split_piece(Scalar scalar, Id piece, std::uint32_t bytes, Words& elements) {
  const std::uint32_t size = size_of(scalar);
  if (bytes < 4) piece = code_.compute(spv::OpUConvert, Scalar::U32, {piece});
  for (std::uint32_t offset = 0; offset < bytes; offset += size) {
    const std::uint32_t word = offset / 4;
    Id bits = piece;
    if (size == 8) {
      bits = code_.compute(spv::OpVectorShuffle, piece_type(8), {piece, piece, word, word + 1});
    } else if (bytes > 4) {
      bits = code_.compute(spv::OpCompositeExtract, Scalar::U32, {piece, word});
    }
    if (size < 4 && size < bytes) {
      bits = code_.compute(spv::OpBitFieldUExtract, Scalar::U32,
                           {bits, module_.u32(offset % 4 * 8), module_.u32(size * 8)});
    }
    elements.push_back(size == 8 || scalar == Scalar::F32
                           ? code_.compute(spv::OpBitcast, scalar, {bits})
                           : from_memory(scalar, bits));
  }
}

Id MemoryPrinter::join_piece(Scalar scalar, std::span<const Id> elements) {
  const std::uint32_t size = size_of(scalar);
  Words parts;
  std::uint32_t bytes = 0;
  for (const Id element : elements) {
    if (size == 8 || scalar == Scalar::F32) {
      parts.push_back(code_.compute(spv::OpBitcast, piece_type(size), {element}));
    } else if (bytes % 4 == 0) {
      parts.push_back(to_memory(scalar, element));
    } else {
      const Id shifted = code_.compute(spv::OpShiftLeftLogical, Scalar::U32,
                                       {element, module_.u32(bytes % 4 * 8)});
      parts.back() = code_.compute(spv::OpBitwiseOr, Scalar::U32, {parts.back(), shifted});
    }
    bytes += size;
  }
  if (bytes < 4) return code_.compute(spv::OpUConvert, piece_type(bytes), {parts[0]});
  if (parts.size() == 1) return parts[0];
  return code_.compute(spv::OpCompositeConstruct, piece_type(bytes), {}, parts);
}

// A wide access is one instruction for a buffer, and one for each element of an array.
Words MemoryPrinter::load(const Inst& inst, Id index) {
  const Place& place = places_[inst.access().memory];
  const Scalar scalar = inst.type.scalar;
  const std::uint32_t total = size_of(scalar) * inst.type.width;
  const std::uint32_t bytes = place.is_array() ? size_of(scalar) : total;
  Words elements;
  for (std::uint32_t offset = 0; offset < total; offset += bytes) {
    const Id type = place.is_array() ? place.element_type : piece_type(bytes);
    const Id pointer = place.is_array() ? element_pointer(place, index, offset / bytes)
                                        : piece_pointer(inst, index, type);
    const Id piece = code_.compute(spv::OpLoad, type, {pointer}, access_operands(inst, bytes));
    if (place.is_array() && type == module_.type(scalar)) {
      elements.push_back(piece);
    } else {
      split_piece(scalar, piece, bytes, elements);
    }
  }
  return elements;
}

void MemoryPrinter::store(const Inst& inst, Id index, const Words& elements) {
  const Place& place = places_[inst.access().memory];
  const Scalar scalar = function_.memory(inst).type.element;
  const auto width = static_cast<std::uint32_t>(elements.size());
  const std::uint32_t count = place.is_array() ? 1 : width;
  const std::uint32_t bytes = count * size_of(scalar);
  for (std::uint32_t first = 0; first < width; first += count) {
    const Id piece = place.is_array() && place.element_type == module_.type(scalar)
                         ? elements[first]
                         : join_piece(scalar, std::span(elements).subspan(first, count));
    const Id pointer = place.is_array() ? element_pointer(place, index, first)
                                        : piece_pointer(inst, index, piece_type(bytes));
    code_.add(spv::OpStore, {pointer, piece}, access_operands(inst, bytes));
  }
}

Id MemoryPrinter::atomic(const Inst& inst, Id index, const Words& values) {
  const Access access = inst.access();
  const Place& place = places_[access.memory];
  const Scalar scalar = function_.memory(inst).type.element;
  const Id type = module_.type(scalar);
  if (size_of(scalar) == 8) module_.require(spv::CapabilityInt64Atomics);
  const Id pointer =
      place.is_array() ? element_pointer(place, index, 0) : piece_pointer(inst, index, type);
  const Id scope = module_.u32(access.scope == AtomicScope::Workgroup ? spv::ScopeWorkgroup
                                                                      : spv::ScopeQueueFamily);
  const bool both = access.ordering == Ordering::AcquireRelease;
  const bool acquire = reads_memory(inst.op) && (both || access.ordering == Ordering::Acquire);
  const bool release = writes_memory(inst.op) && (both || access.ordering == Ordering::Release);
  const Id order = module_.u32(semantics(acquire, release));
  const spv::Op opcode = atomic_opcode(inst.op, scalar);
  if (inst.op == Op::AtomicStore) {
    code_.add(opcode, {pointer, scope, order}, values);
    return 0;
  }
  if (inst.op != Op::AtomicCompareExchange) {
    return code_.compute(opcode, type, {pointer, scope, order}, values);
  }
  const Id failed_order = module_.u32(semantics(acquire, false));
  return code_.compute(opcode, type, {pointer, scope, order, failed_order, values[1], values[0]});
}

void MemoryPrinter::barrier() {
  const Id workgroup = module_.u32(spv::ScopeWorkgroup);
  code_.add(spv::OpControlBarrier, {workgroup, workgroup, module_.u32(semantics(true, true))});
}

}  // namespace vyre::spirv
