// What an expression or a name stands for while source is being lowered.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "frontend/ast.h"
#include "ir/builder.h"

namespace vyre::frontend {

// A buffer, or a shared or local array.
struct Storage {
  std::string name;
  TensorType type;
  std::uint32_t width = 1;  // Above 1, the last axis holds the elements of a vector.
  std::optional<BufferId> buffer;
  std::optional<MemoryId> memory;  // Unset for a buffer that is bound where it is first used.
  std::string_view frozen_by;      // "in", "const" or "let", if it may not be written.
  Location declared;
  const Builder* owner = nullptr;  // Of `memory`.

  std::size_t rank() const { return type.shape.size() - (width > 1 ? 1 : 0); }
  Type element() const { return {type.element, width}; }
  void require_writable(const Location& use) const;
};
using StoragePtr = std::shared_ptr<const Storage>;

// Storage with its indices, before it is known whether it will be read or written.
struct Element {
  StoragePtr storage;
  std::vector<Val> indices;
  std::uint32_t width = 1;
  bool flat = false;
};

// A `var`: one IR variable for each element.
struct Cells {
  std::vector<Val> variables;
};

// A vector, scalarised. One that is a single IR value, from a wide load, is a Val.
struct Vector {
  std::vector<Val> elements;
};

// A typed expression of literals and dimensions, which is copied to wherever it is used.
struct Formula {
  std::shared_ptr<const Function> routine;
  Type type;
};

struct Term;
struct Tuple {
  std::vector<Term> items;
};

struct Untyped;
using UntypedPtr = std::shared_ptr<const Untyped>;

using Value = std::variant<std::monostate, UntypedPtr, Literal, Dim, Formula, Val, Vector, Tuple,
                           Cells, Element, StoragePtr>;

// A value, and where it was written.
struct Term {
  Value value;
  Location location;

  template <typename T>
  const T* as() const {
    return std::get_if<T>(&value);
  }
};

using Terms = std::span<const Term>;

// A number, or arithmetic on numbers, that waits for its context to give it a type.
struct Untyped {
  Op op = Op::Const;
  std::string digits;             // Of a Const.
  std::vector<Term> operands;     // A shift count or a condition among them may be typed.
  Scalar fallback = Scalar::U32;  // The type without a context: u32, i32 or f32.
  std::uint32_t height = 1;
  bool is_constant = true;  // It refers to no instruction.
};

UntypedPtr number(std::string digits, bool is_float);
// The literal that a number is in `type`. Throws if it has no such value.
Literal literal_of(const Untyped& number, Scalar type, const Location& use);
// The type that untyped terms take together when nothing else decides.
Scalar fallback_of(Terms terms);

// The type of a scalar or a vector. Nothing for what is untyped, or not a value.
std::optional<Type> type_of(const Value& value);
std::string describe(const Value& value);  // "f32", "an integer literal", "the array 'x'".
// The error for a term where `expected` is needed.
Error mismatch(const Term& term, Type expected);

class Scope {
 public:
  // Between steps, only a plain value may be hidden by another of its name.
  enum class Meaning : std::uint8_t { Plain, Constant, Declared };
  struct Entry {
    Value value;
    Location declared;
    Meaning meaning = Meaning::Plain;
  };

  explicit Scope(const Scope* parent = nullptr) : parent_(parent) {}

  // The name must outlive the scope. It hides any earlier one.
  void bind(std::string_view name, Entry entry);
  void bind(const Declarator& name, Value value) {
    bind(name.name, {std::move(value), name.location});
  }
  const Entry* find(std::string_view name) const;
  const Entry* find_here(std::string_view name) const;
  std::vector<std::string_view> visible_names() const;

 private:
  const Scope* parent_;
  std::unordered_map<std::string_view, Entry> entries_;
};

// Gives a variable another value for as long as it lives.
template <typename T>
class Override {
 public:
  Override(T& variable, std::type_identity_t<T> value)
      : variable_(variable), saved_(std::exchange(variable, std::move(value))) {}
  Override(const Override&) = delete;
  Override& operator=(const Override&) = delete;
  ~Override() { variable_ = std::move(saved_); }

 private:
  T& variable_;
  T saved_;
};

}  // namespace vyre::frontend
