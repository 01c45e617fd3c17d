// The interface of tensor ops. The library (src/ops) fills a registry; the front end and the
// verifier receive it as an argument.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/program.h"

namespace vyre {

class GraphBuilder;

struct AttributeSpec {
  std::string name;
  AttributeValue fallback;  // Gives the attribute's type, and its value if it is not required.
  bool required = false;
};

struct OpDef {
  std::string name;
  std::string summary;
  std::vector<std::string> operands;  // Their names.
  std::vector<AttributeSpec> attributes;
  // The type of the result. Throws bad input, with a message for users, if the operands do not fit.
  std::function<TensorType(std::span<const TensorType>, std::span<const Attribute>)> infer;
  // Adds the steps that define the op: groups, launches and calls of simpler ops. The call has
  // passed `infer`, and its result is not one of its operands.
  std::function<void(GraphBuilder&, const Call&)> expand;
};

class OpRegistry {
 public:
  // Gives the routine that defines an instruction with Effect::Library, for F32 or F64. It has no
  // such instruction itself.
  using MathLibrary = std::function<const Function&(Op, Scalar)>;

  void add(OpDef op);  // A second op of the same name is an error.
  const OpDef* find(std::string_view name) const;
  const OpDef& get(std::string_view name) const;  // An unknown name is bad input.
  const std::map<std::string, OpDef, std::less<>>& all() const { return ops_; }

  MathLibrary math;

 private:
  std::map<std::string, OpDef, std::less<>> ops_;
};

// Replaces every Call by its definition, in a Region with the op's name, until none is left.
void expand_calls(Program& program, const OpRegistry& ops);

// Replaces every instruction with Effect::Library by its definition. f16 and bf16 compute in f32
// and round once.
Function expand_math(const Function& function, const OpRegistry& ops);

}  // namespace vyre
