// Instructions, and what the table in instructions.def says about them.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "ir/origin.h"
#include "ir/type.h"

namespace vyre {

enum class Op : std::uint8_t {
#define VYRE_OP(name, ...) name,
#include "ir/instructions.def"
};

// The operands and result of an instruction, where T is a scalar type of its Domain.
enum class Form : std::uint8_t {
  Leaf,             // () -> T
  Unary,            // (T) -> T
  Binary,           // (T, T) -> T
  Ternary,          // (T, T, T) -> T
  Compare,          // (T, T) -> bool
  Select,           // (bool, T, T) -> T
  Cast,             // (T) -> any scalar
  Bitcast,          // (T) -> a number of the same size
  Pack,             // (T...) -> vector of T
  Extract,          // (vector of T) -> T
  Declare,          // (T) -> variable of T
  Get,              // (variable of T) -> T
  Set,              // (variable of T, T)
  Load,             // (u32...) -> T, or a vector of T if not atomic
  Store,            // (u32..., T, or a vector of T if not atomic)
  Update,           // (u32..., T) -> T
  CompareExchange,  // (u32..., expected T, desired T) -> T
  Shuffle,          // (T, u32) -> T
  Ballot,           // (bool) -> u32
  Condition,        // (bool)
  Marker,           // ()
  Report,           // (any scalars)
};

// Bits is integers and bool. The wide domains have the 32-bit and 64-bit types only.
enum class Domain : std::uint8_t { Any, Number, Integer, Float, Bits, WideInteger, WideNumber };

enum class Effect : std::uint8_t {
  None,
  Library,  // Pure, but defined by the math library rather than by evaluate.h.
  Variable,
  Read,
  Write,
  Atomic,
  Subgroup,
  Reduction,
  Control,
  Synchronise,
  Report,
};

struct OpInfo {
  Op op;
  std::string_view spelling;
  Form form;
  Domain domain;
  Effect effect;
};

inline constexpr OpInfo kOps[] = {
#define VYRE_OP(name, spelling, form, domain, effect) \
  {Op::name, spelling, Form::form, Domain::domain, Effect::effect},
#include "ir/instructions.def"
};

constexpr const OpInfo& info(Op op) { return kOps[static_cast<std::size_t>(op)]; }
std::optional<Op> op_named(std::string_view spelling);
bool admits(Domain domain, Scalar type);

constexpr bool is_leaf(Op op) { return info(op).form == Form::Leaf; }
// The result depends on the operands alone.
constexpr bool is_pure(Op op) {
  return info(op).effect == Effect::None || info(op).effect == Effect::Library;
}
constexpr bool accesses_memory(Op op) {
  const Effect effect = info(op).effect;
  return effect == Effect::Read || effect == Effect::Write || effect == Effect::Atomic;
}
constexpr bool reads_memory(Op op) { return accesses_memory(op) && info(op).form != Form::Store; }
constexpr bool writes_memory(Op op) { return accesses_memory(op) && info(op).form != Form::Load; }
constexpr bool is_loop(Op op) { return op == Op::For || op == Op::Loop; }
constexpr bool opens_scope(Op op) { return op == Op::If || is_loop(op); }
constexpr bool is_jump(Op op) { return op == Op::Break || op == Op::Continue || op == Op::Return; }

// How many operands of a memory access follow its indices.
constexpr std::size_t value_operand_count(Op op) {
  const Form form = info(op).form;
  return form == Form::Load ? 0 : form == Form::CompareExchange ? 2 : 1;
}

// The type of `op` on these operands. `declared` gives what they do not: the type of a leaf, of a
// load, and the target of a cast. Throws bad input, with a message for users, if they do not fit.
Type result_type(Op op, std::span<const Type> operands, Type declared = {});

// The ids of a lane. Lanes are numbered with x fastest, and subgroup k of a workgroup is its lanes
// 32k to 32k + 31. The numbers are part of the file format.
enum class Builtin : std::uint8_t {
  GlobalIdX,
  GlobalIdY,
  GlobalIdZ,
  LocalIdX,
  LocalIdY,
  LocalIdZ,
  GroupIdX,
  GroupIdY,
  GroupIdZ,
  GroupCountX,
  GroupCountY,
  GroupCountZ,
  LocalIndex,
  LaneId,
  SubgroupId,
};

inline constexpr std::uint32_t kSubgroupSize = 32;
inline constexpr std::array<std::string_view, 15> kBuiltinSpellings = {
    "global_id.x",   "global_id.y",   "global_id.z", "local_id.x", "local_id.y",
    "local_id.z",    "group_id.x",    "group_id.y",  "group_id.z", "group_count.x",
    "group_count.y", "group_count.z", "local_index", "lane_id",    "subgroup_id"};

// along(Builtin::GroupIdX, 1) is GroupIdY; family_of and axis_of take it apart again.
constexpr Builtin along(Builtin x, std::uint32_t axis) {
  return static_cast<Builtin>(static_cast<std::uint32_t>(x) + axis);
}
constexpr std::uint32_t axis_of(Builtin id) {
  return id < Builtin::LocalIndex ? static_cast<std::uint32_t>(id) % 3 : 0;
}
constexpr Builtin family_of(Builtin id) {
  return static_cast<Builtin>(static_cast<std::uint32_t>(id) - axis_of(id));
}

enum class MemoryId : std::uint16_t {};
enum class Ordering : std::uint8_t { Relaxed, Acquire, Release, AcquireRelease };
enum class AtomicScope : std::uint8_t { Device, Workgroup };

// The immediate of a memory access.
struct Access {
  MemoryId memory{};
  // One row-major index into the whole memory, rather than one index for each axis. Always false
  // for a memory of rank 1, where the two are the same.
  bool flat = false;
  Ordering ordering = Ordering::Relaxed;
  AtomicScope scope = AtomicScope::Device;

  // Facts that the compiler has proved. Files and source cannot state them, and the interpreter
  // does not rely on them.
  bool in_bounds = false;
  bool aligned = false;    // A wide access starts at a multiple of its width.
  bool streaming = false;  // The launch touches this element only once, so caching it is no gain.

  std::uint64_t immediate() const { return std::bit_cast<std::uint64_t>(*this); }
};

// An instruction's position in its function, which also names its result.
enum class ValueId : std::uint32_t {};

struct Inst {
  Op op = Op::Const;
  Type type;
  std::uint8_t operand_count = 0;
  std::uint32_t first_operand = 0;  // In Function::operand_pool.
  std::uint64_t immediate = 0;
  Origin origin;

  Access access() const { return std::bit_cast<Access>(immediate); }
  Builtin builtin() const { return static_cast<Builtin>(immediate); }
};

}  // namespace vyre
