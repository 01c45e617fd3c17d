// Typed SSA with structured control flow, in one flat array.
//
// A Function is a kernel (the work of one lane), the body of a group (the work at one point of a
// tensor) or a routine (parameters in, results out, always inlined). It refers to nothing outside
// itself but dimensions and Origins. A value is visible from its instruction to the end of the
// enclosing scope; only variables carry values out of a scope or around a loop.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/dim.h"
#include "ir/instruction.h"
#include "ir/literal.h"
#include "support/table.h"

namespace vyre {

enum class Space : std::uint8_t {
  Buffer,  // Bound by the step. The buffers of one step are all different.
  Shared,  // Of constant shape; zero when the workgroup starts.
  Local,   // Of constant shape; zero when the lane starts.
};

struct Memory {
  std::string name;
  Space space = Space::Buffer;
  TensorType type;
  // Cleared by the compiler, never by a file, for an array that is written before it is read.
  bool needs_fill = true;
};

struct Usage {
  bool read = false;
  bool written = false;
};

// Builder::finish gives the canonical layout that all code may assume: the buffers come first in
// `memories`; the leaves come first in `body`; leaves, `dims` and `texts` are distinct, used, and
// in order of first use.
struct Function {
  Table<MemoryId, Memory> memories;
  std::vector<Dim> dims;  // The parameter words of a kernel. None is a constant.
  std::vector<std::string> texts;
  Table<ValueId, Inst> body;
  std::vector<ValueId> operand_pool;

  const Inst& operator[](ValueId id) const { return body[id]; }
  std::span<const ValueId> operands(const Inst& inst) const {
    return {operand_pool.data() + inst.first_operand, inst.operand_count};
  }
  // The two parts of a memory access's operands.
  std::span<const ValueId> indices(const Inst& inst) const {
    return operands(inst).first(inst.operand_count - value_operand_count(inst.op));
  }
  std::span<const ValueId> values(const Inst& inst) const {
    return operands(inst).last(value_operand_count(inst.op));
  }
  const Memory& memory(const Inst& inst) const { return memories[inst.access().memory]; }
  // What a memory access moves: a scalar, or a vector if it is wide.
  Type accessed_type(const Inst& inst) const {
    return inst.type.is_void() ? body[operands(inst).back()].type : inst.type;
  }
  std::optional<Literal> literal(ValueId id) const {
    const Inst& inst = body[id];
    if (inst.op != Op::Const) return std::nullopt;
    return Literal{inst.type.scalar, inst.immediate};
  }

  std::size_t buffer_count() const;
  bool contains(Op op) const;
  bool contains(Effect effect) const;
  Table<MemoryId, Usage> usage() const;
  // For each If, Else, For and Loop, the Else or End that closes its scope; for each End, the If,
  // For or Loop that began the construct.
  Table<ValueId, ValueId> scope_partners() const;
};

}  // namespace vyre
