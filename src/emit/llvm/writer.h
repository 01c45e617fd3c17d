// Writes the text of one LLVM function. It knows LLVM's syntax, and nothing of kernels.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "ir/literal.h"

namespace vyre::llvm {

struct ValueType {
  enum class Kind : std::uint8_t { Integer, Float, Pointer };

  Kind kind = Kind::Integer;
  std::uint32_t bits = 0;
  std::uint32_t lanes = 1;

  // 16-bit floats are held as their bits.
  static ValueType of(Scalar scalar, std::uint32_t lanes = 1);
  ValueType times(std::uint32_t count) const { return {kind, bits, count}; }
  ValueType element() const { return times(1); }
  std::uint32_t bytes() const { return (bits * lanes + 7) / 8; }
  std::string text() const;     // "<32 x float>"
  std::string mangled() const;  // "v32f32"

  bool operator==(const ValueType&) const = default;
};

constexpr ValueType integer_type(std::uint32_t bits, std::uint32_t lanes = 1) {
  return {ValueType::Kind::Integer, bits, lanes};
}
inline constexpr ValueType kVoid;
inline constexpr ValueType kI1 = integer_type(1);
inline constexpr ValueType kI8 = integer_type(8);
inline constexpr ValueType kI32 = integer_type(32);
inline constexpr ValueType kI64 = integer_type(64);
inline constexpr ValueType kPointer = {ValueType::Kind::Pointer, 64};

struct Value {
  ValueType type;
  std::string name;  // A register, or the text of a constant.

  bool is_constant() const { return name[0] != '%'; }
  bool is_vector() const { return type.lanes > 1; }
  std::string typed() const { return type.text() + ' ' + name; }

  bool operator==(const Value&) const = default;
};

Value constant(ValueType type, std::int64_t integer);  // In every lane.
Value constant(Literal value);
Value constant(std::span<const std::uint32_t> lanes);

// Memory that holds one value.
struct Cell {
  Value address;
  ValueType type;
};

struct Label {
  std::string name;
};

// The metadata that an access may carry, and the definitions that a module then needs.
inline constexpr std::string_view kInvariant = ", !invariant.load !0";
inline constexpr std::string_view kNonTemporal = ", !nontemporal !1";
inline constexpr std::string_view kMetadata = "!0 = !{}\n!1 = !{i32 1}\n";

class Writer {
 public:
  using Block = std::function<void()>;

  // `declarations` collects the intrinsics that the function calls.
  explicit Writer(std::set<std::string>& declarations) : declarations_(declarations) {}

  // An instruction of any kind, whose result has `type`.
  template <typename... Args>
  Value emit(ValueType type, fmt::format_string<Args...> format, Args&&... args) {
    return instruction(type, fmt::format(format, std::forward<Args>(args)...));
  }

  Value binary(std::string_view op, const Value& a, const Value& b);
  Value binary(std::string_view op, const Value& a, std::int64_t b);
  Value compare(std::string_view predicate, const Value& a, const Value& b);
  Value compare(std::string_view predicate, const Value& a, std::int64_t b);
  Value select(const Value& condition, const Value& a, const Value& b);
  Value convert(std::string_view op, const Value& a, ValueType element);  // Lane by lane.
  Value bitcast(const Value& a, ValueType type);
  const Value* bitcast_source(const Value& result) const;  // Null unless `bitcast` made it.
  Value freeze(const Value& a);
  Value call(std::string_view function, ValueType result, std::initializer_list<Value> arguments);
  // An intrinsic whose result and overload are the type of its first argument.
  Value intrinsic(std::string_view name, std::initializer_list<Value> arguments);

  Value splat(const Value& scalar, std::uint32_t lanes);
  Value extract(const Value& vector, const Value& lane);
  // Lane k of the result is lane source(k) of `a`.
  Value permute(const Value& a, std::uint32_t lanes,
                const std::function<std::uint32_t(std::uint32_t)>& source);
  Value concatenate(std::span<const Value> vectors);  // Of a power of two of them.

  // The index counts elements, and is signed.
  Value offset(const Value& address, ValueType element, const Value& index);
  // These two need only the alignment of an element.
  Value load(ValueType type, const Value& address, std::string_view metadata = {});
  void store(const Value& value, const Value& address);
  Cell stack_cell(ValueType type);
  Value load(const Cell& cell) { return load(cell.type, cell.address); }
  void store(const Value& value, const Cell& cell) { store(value, cell.address); }

  Label label(std::string_view hint);
  void start(const Label& label);  // An unfinished block falls into it.
  void jump(const Label& label);
  void branch(const Value& condition, const Label& yes, const Label& no);
  void jump_if(const Value& condition, const Label& label);
  void when(const Value& condition, const Block& then, const Block& otherwise = nullptr);
  // A terminator of any other kind. Code that follows a terminator goes in an unreachable block.
  void terminate(std::string_view text);

  // What `block` writes is returned rather than kept, for the caller to place with `append`.
  std::string divert(const Block& block);
  void append(std::string_view text) { body_ += text; }
  std::string finish() const { return stack_cells_ + body_; }

 private:
  Value instruction(ValueType type, std::string_view text);
  Value shuffle(const Value& a, const Value& b, std::span<const std::uint32_t> sources);

  std::set<std::string>& declarations_;
  std::map<std::string, Value> bitcast_sources_;
  std::string stack_cells_;
  std::string body_;
  std::uint32_t next_name_ = 0;
  bool block_is_open_ = true;
};

}  // namespace vyre::llvm
