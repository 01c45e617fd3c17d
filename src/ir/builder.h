// Writes a Function so that the C++ reads like the kernel:
//
//   Builder b;
//   const Array x = b.buffer("x", {Scalar::F32, {n}});
//   const Val i = b.builtin(Builtin::GlobalIdX);
//   b.when(i < b.dim(n), [&] { x.store({i}, x[i] * 2.0 + 1.0); });
//   Function scale = b.finish();
//
// The builder checks types and emits what it is told; simplifying is a pass.
#pragma once

#include <concepts>
#include <functional>
#include <initializer_list>
#include <span>
#include <unordered_map>
#include <vector>

#include "ir/function.h"

namespace vyre {

class Builder;

// A value in a Builder, or a C++ number that will take the type of the value beside it.
class Val {
 public:
  Val() = default;
  Val(Builder& builder, ValueId id) : builder_(&builder), id_(id) {}
  template <std::integral Integer>
  Val(Integer number) : number_{Scalar::I64, static_cast<std::uint64_t>(number)} {}
  Val(double number) : number_{Scalar::F64, std::bit_cast<std::uint64_t>(number)} {}

  bool is_placed() const { return builder_ != nullptr; }
  // These need a placed value.
  Builder& builder() const { return *builder_; }
  ValueId id() const { return id_; }
  const Inst& inst() const;  // Valid until the next instruction is added.
  Op op() const { return inst().op; }
  Type type() const { return inst().type; }
  Scalar scalar() const { return type().scalar; }
  Val operand(std::size_t position) const;
  std::optional<Literal> literal() const;

 private:
  friend class Builder;

  Builder* builder_ = nullptr;
  ValueId id_{};
  Literal number_;
};

using Vals = std::span<const Val>;

class Variable {
 public:
  explicit Variable(Val declaration) : declaration_(declaration) {}
  Val get() const;
  void set(Val value) const;

 private:
  Val declaration_;
};

// A memory, with the manner in which to access it.
class Array {
 public:
  Array(Builder& builder, Access access) : builder_(&builder), access_(access) {}

  MemoryId id() const { return access_.memory; }
  Array flat() const;       // Takes one row-major index.
  Array in_bounds() const;  // The caller vouches for the indices.
  Array aligned()
      const;  // The caller vouches that a wide access starts at a multiple of its width.
  Array streaming() const;

  Val operator[](Val index) const { return load({index}); }
  Val load(const std::vector<Val>& indices, std::uint32_t width = 1) const;
  void store(std::vector<Val> indices, Val value) const;
  Val atomic(Op op, std::vector<Val> indices, Val value) const;

 private:
  Array with(bool Access::* flag) const;

  Builder* builder_;
  Access access_;
};

class Builder {
 public:
  using Block = std::function<void()>;

  Builder() = default;
  // Starts with the memories, dims and texts of `model`, under the same numbers.
  explicit Builder(const Function& model);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  ~Builder() = default;

  Origin origin;  // Of the instructions added from now on.

  Array declare(Memory memory);
  Array buffer(std::string name, TensorType type);
  Array array(MemoryId memory) { return {*this, Access{.memory = memory}}; }
  Memory& memory(MemoryId id) { return function_.memories[id]; }

  // Leaves are shared, and visible in every scope.
  Val constant(Literal value);
  Val constant(Scalar type, Val number);  // A placed value is returned as it is.
  Val u32(std::uint32_t value) { return constant({Scalar::U32, value}); }
  Val boolean(bool value) { return constant({Scalar::Bool, value ? 1U : 0U}); }
  Val dim(const Dim& dim);  // A constant if the Dim is one.
  Val builtin(Builtin id);
  Val index(std::uint32_t axis);
  Val param(std::uint32_t position, Scalar type);

  // Any instruction. Numbers among the operands take the type that the instruction needs there.
  // `declared` is as for result_type.
  Val emit(Op op, Vals operands, Type declared = {}, std::uint64_t immediate = 0);
  Val emit(Op op, std::initializer_list<Val> operands = {}, Type declared = {},
           std::uint64_t immediate = 0) {
    return emit(op, Vals(operands.begin(), operands.size()), declared, immediate);
  }
  // The immediate of an Assert or Print with this text.
  std::uint64_t text(std::string_view text);

  Variable variable(Val first) { return Variable(emit(Op::Var, {first})); }
  void when(Val condition, const Block& then, const Block& otherwise = nullptr);
  // The value of `compute` where the condition holds, without running it elsewhere. `otherwise`
  // must be placed, and may be a vector.
  Val guarded(Val condition, const std::function<Val()>& compute, Val otherwise);
  void for_range(Val begin, Val end, const std::function<void(Val)>& body);
  void loop(const Block& body);
  void leave_if(Val condition, Op jump);  // Break, Continue or Return.
  void barrier() { emit(Op::Barrier); }

  // Copies in a routine that uses no buffer, under the current origin, and gives its results.
  std::vector<Val> call(const Function& routine, Vals arguments);

  // What has been built so far, not yet in canonical layout.
  const Function& function() const { return function_; }
  // Puts the function in canonical layout, and leaves the builder spent. Buffers keep their order.
  // Leaves, Else and End are left without an origin.
  Function finish();

 private:
  struct LeafKey {
    Op op;
    Scalar type;
    std::uint64_t immediate;
    bool operator==(const LeafKey&) const = default;
  };
  struct LeafHash {
    std::size_t operator()(const LeafKey& key) const;
  };

  Val leaf(Op op, Scalar type, std::uint64_t immediate);
  Scalar operand_type(Op op, Vals operands, std::size_t position, std::uint64_t immediate) const;

  Function function_;
  std::unordered_map<LeafKey, ValueId, LeafHash> leaves_;
  std::vector<Type> operand_types_;  // Kept to spare emit an allocation.
};

// At least one operand of each of these must be placed. && and || evaluate both sides.
Val apply(Op op, std::initializer_list<Val> operands);
inline Val operator+(Val a, Val b) { return apply(Op::Add, {a, b}); }
inline Val operator-(Val a, Val b) { return apply(Op::Sub, {a, b}); }
inline Val operator*(Val a, Val b) { return apply(Op::Mul, {a, b}); }
inline Val operator/(Val a, Val b) { return apply(Op::Div, {a, b}); }
inline Val operator%(Val a, Val b) { return apply(Op::Rem, {a, b}); }
inline Val operator&(Val a, Val b) { return apply(Op::And, {a, b}); }
inline Val operator|(Val a, Val b) { return apply(Op::Or, {a, b}); }
inline Val operator^(Val a, Val b) { return apply(Op::Xor, {a, b}); }
inline Val operator&&(Val a, Val b) { return a & b; }
inline Val operator||(Val a, Val b) { return a | b; }
inline Val operator<<(Val a, Val b) { return apply(Op::Shl, {a, b}); }
inline Val operator>>(Val a, Val b) { return apply(Op::Shr, {a, b}); }
inline Val operator==(Val a, Val b) { return apply(Op::Eq, {a, b}); }
inline Val operator!=(Val a, Val b) { return apply(Op::Ne, {a, b}); }
inline Val operator<(Val a, Val b) { return apply(Op::Lt, {a, b}); }
inline Val operator<=(Val a, Val b) { return apply(Op::Le, {a, b}); }
inline Val operator>(Val a, Val b) { return b < a; }
inline Val operator>=(Val a, Val b) { return b <= a; }
inline Val operator-(Val a) { return apply(Op::Neg, {a}); }
inline Val operator~(Val a) { return apply(Op::Not, {a}); }
inline Val operator!(Val a) { return ~a; }
inline Val min(Val a, Val b) { return apply(Op::Min, {a, b}); }
inline Val max(Val a, Val b) { return apply(Op::Max, {a, b}); }
inline Val abs(Val a) { return apply(Op::Abs, {a}); }
inline Val fma(Val a, Val b, Val c) { return apply(Op::Fma, {a, b, c}); }
inline Val select(Val condition, Val a, Val b) { return apply(Op::Select, {condition, a, b}); }
inline Val shuffle(Val a, Val lane) { return apply(Op::Shuffle, {a, lane}); }
inline Val shuffle_xor(Val a, Val mask) { return apply(Op::ShuffleXor, {a, mask}); }

// These give the value itself if it has the type already.
Val cast(Scalar type, Val a);
Val bitcast(Scalar type, Val a);
Val raw_bitcast(Scalar type, Val a);

// One element packs to itself, and a scalar unpacks to itself.
Val pack(Vals elements);
std::vector<Val> unpack(Val vector);

// Folds each run of `lanes` lanes by halves with `combiner`, and gives the result to all of them.
// `lanes` is a power of two, at most 32.
Val subgroup_fold(Op combiner, Val a, std::uint32_t lanes = kSubgroupSize);

}  // namespace vyre
