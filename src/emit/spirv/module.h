// A SPIR-V module under construction: ids, shared types and constants, and the sections.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <set>
#include <spirv/unified1/spirv.hpp>
#include <string_view>
#include <vector>

#include "ir/type.h"

namespace vyre::spirv {

using Id = std::uint32_t;
using Words = std::vector<std::uint32_t>;

// An id, a literal, or one of SPIR-V's enumerations.
struct Word {
  template <typename T>
  Word(T value) : value(static_cast<std::uint32_t>(value)) {}
  std::uint32_t value;
};
using Operands = std::initializer_list<Word>;

void append(Words& section, spv::Op op, Operands operands, const Words& more = {});
Words string_words(std::string_view text);

class Module {
 public:
  Module();

  Id new_id() { return next_id_++; }
  Id glsl() const { return glsl_; }  // The set of extended instructions.
  void require(spv::Capability capability) { capabilities_.insert(capability); }
  bool needs(spv::Capability capability) const { return capabilities_.contains(capability); }
  void decorate(Id target, spv::Decoration decoration, const Words& values = {});

  Id declare_type(spv::Op op, Operands operands = {}, const Words& more = {});
  // The type that holds a value. Integers have no sign, and narrow numbers are zero-extended.
  Id type(Scalar scalar);
  Id integer(std::uint32_t bits) { return declare_type(spv::OpTypeInt, {bits, 0}); }
  Id vector(Scalar element, std::uint32_t width);
  Id pointer(spv::StorageClass storage, Id pointee);
  // A struct of one member, as buffers and push constants need.
  Id block(Id member, bool read_only);
  // An array with a stride, to be a block's member.
  Id word_array(std::uint32_t length);

  Id constant(Scalar scalar, std::uint64_t bits);
  Id u32(std::uint32_t value) { return constant(Scalar::U32, value); }
  Id specialisation_constant(std::uint32_t number, std::uint32_t fallback, std::string_view name);
  Id variable(spv::StorageClass storage, Id pointee);
  Id builtin(spv::BuiltIn which, Id pointee);

  Words finish() const;

  Words extensions;
  Words entry_points;
  Words execution_modes;
  Words functions;

 private:
  // The id filed under `key`, which is 0 until the caller assigns one.
  Id& known(Operands key, const Words& more = {});

  Id next_id_ = 1;
  Id glsl_ = new_id();
  std::set<spv::Capability> capabilities_;
  std::map<Words, Id> known_;
  Words names_;
  Words decorations_;
  Words declarations_;
};

// The instructions of one function.
class Code {
 public:
  explicit Code(Module& module) : module_(module) {}

  Module& module() const { return module_; }
  void add(spv::Op op, Operands operands = {}, const Words& more = {}) {
    append(body_, op, operands, more);
  }
  Id compute(spv::Op op, Id type, Operands operands, const Words& more = {});
  Id compute(spv::Op op, Scalar type, Operands operands, const Words& more = {}) {
    return compute(op, module_.type(type), operands, more);
  }
  Id parameter(Id type);
  Id variable(Id pointee);

  // Adds the function to the module. The last block must have been terminated.
  void finish(Id function, Id result_type, spv::FunctionControlMask control = {});

 private:
  Module& module_;
  Words parameter_types_;
  Words parameters_;
  Words variables_;
  Words body_;
};

}  // namespace vyre::spirv
