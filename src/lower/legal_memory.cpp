#include "lower/legal_memory.h"

#include <algorithm>
#include <bit>

#include "lower/legal_arithmetic.h"

namespace vyre {
namespace {

class AccessWriter {
 public:
  AccessWriter(Builder& b, const Inst& inst, Vals operands)
      : b_(b),
        inst_(inst),
        access_(inst.access()),
        memory_(b.memory(access_.memory)),
        indices_(operands.first(operands.size() - value_operand_count(inst.op))),
        values_(operands.last(value_operand_count(inst.op))),
        type_(values_.empty() ? inst.type : values_.back().type()),
        extents_(access_.flat ? Shape{element_count(memory_.type.shape)} : memory_.type.shape) {}

  Val is_in_bounds() const {
    Val inside = b_.boolean(true);
    for (std::size_t axis = 0; axis < indices_.size(); ++axis) {
      inside = inside && indices_[axis] < b_.dim(extents_[axis]);
    }
    if (type_.is_scalar()) return inside;
    if (indices_.empty()) return b_.boolean(false);
    return inside && b_.dim(extents_.back()) - indices_.back() >= type_.width;
  }

  Val zeros() const { return pack(std::vector(type_.width, b_.constant({type_.scalar, 0}))); }

  Val write(const Target& target) const {
    Val index = indices_.empty() ? b_.u32(0) : indices_[0];
    for (std::size_t axis = 1; axis < indices_.size(); ++axis) {
      index = index * b_.dim(extents_[axis]) + indices_[axis];
    }
    if (info(inst_.op).effect == Effect::Atomic) {
      std::vector<Val> operands = {index};
      operands.insert(operands.end(), values_.begin(), values_.end());
      return b_.emit(inst_.op, operands, inst_.type, legal_access(1));
    }
    const std::uint32_t piece = piece_width(target);
    return inst_.op == Op::Load ? load(index, piece) : store(index, piece);
  }

 private:
  std::uint32_t piece_width(const Target& target) const {
    if (!access_.aligned || !std::has_single_bit(type_.width) || type_.scalar == Scalar::Bool ||
        memory_.space == Space::Local) {
      return 1;
    }
    return std::clamp<std::uint32_t>(target.access_bytes / size_of(type_.scalar), 1, type_.width);
  }

  std::uint64_t legal_access(std::uint32_t width) const {
    Access access = access_;
    access.flat = true;
    access.in_bounds = true;
    access.aligned = width > 1;
    return access.immediate();
  }

  Val load(Val index, std::uint32_t piece) const {
    const auto load_at = [&](Val at) {
      return b_.emit(Op::Load, {at}, Type(type_.scalar, piece), legal_access(piece));
    };
    if (piece == type_.width) return load_at(index);
    std::vector<Val> elements;
    for (std::uint32_t first = 0; first < type_.width; first += piece) {
      for (const Val& element : unpack(load_at(index + first))) elements.push_back(element);
    }
    return pack(elements);
  }

  Val store(Val index, std::uint32_t piece) const {
    std::vector<Val> elements = unpack(values_[0]);
    if (memory_.space == Space::Buffer) {
      std::transform(elements.begin(), elements.end(), elements.begin(), canonical);
    }
    for (std::uint32_t first = 0; first < type_.width; first += piece) {
      b_.emit(Op::Store,
              {first == 0 ? index : index + first, pack(Vals(elements).subspan(first, piece))}, {},
              legal_access(piece));
    }
    return {};
  }

  Builder& b_;
  const Inst& inst_;
  Access access_;
  const Memory& memory_;
  Vals indices_;
  Vals values_;
  Type type_;
  Shape extents_;
};

Fault::Kind fault_kind(Op op) {
  if (op == Op::Load) return Fault::Kind::Load;
  return op == Op::Store ? Fault::Kind::Store : Fault::Kind::Atomic;
}

}  // namespace

Val legalize_access(Builder& b, const Inst& access, Vals operands, const Target& target,
                    const ReportFault& report) {
  const AccessWriter writer(b, access, operands);
  if (access.access().in_bounds) return writer.write(target);

  const Val inside = writer.is_in_bounds();
  Val result;
  if (access.type.is_void()) {
    b.when(inside, [&] { writer.write(target); });
  } else {
    result = b.guarded(inside, [&] { return writer.write(target); }, writer.zeros());
  }
  b.when(!inside, [&] { report(fault_kind(access.op), access.access().memory); });
  return result;
}

void fill_arrays(Builder& b, std::uint32_t workgroup_lanes) {
  bool filled_shared = false;
  for (const MemoryId id : b.function().memories.ids()) {
    Memory& memory = b.memory(id);
    if (memory.space == Space::Buffer || !std::exchange(memory.needs_fill, false)) continue;
    const Array array = b.array(id).flat().in_bounds();
    const Dim count = element_count(memory.type.shape);
    if (memory.space == Space::Local) {
      b.for_range(0, b.dim(count), [&](Val i) { array.store({i}, 0); });
      continue;
    }
    b.for_range(0, b.dim(ceil_div(count, workgroup_lanes)), [&](Val round) {
      const Val i = round * workgroup_lanes + b.builtin(Builtin::LocalIndex);
      b.when(i < b.dim(count), [&] { array.store({i}, 0); });
    });
    filled_shared = true;
  }
  if (filled_shared) b.barrier();
}

}  // namespace vyre
