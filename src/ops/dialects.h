// The parts of the op library, and what their definitions share.
#pragma once

#include "ir/graph_builder.h"
#include "ir/op_registry.h"

namespace vyre::ops {

void add_elementwise_ops(OpRegistry& ops);
void add_reduction_ops(OpRegistry& ops);
void add_nn_ops(OpRegistry& ops);

using Operands = std::span<const TensorType>;
using Attributes = std::span<const Attribute>;

// A call has every attribute that its op declares.
template <typename T>
const T& attribute(Attributes attributes, std::string_view name) {
  for (const Attribute& candidate : attributes) {
    if (candidate.name == name) return std::get<T>(candidate.value);
  }
  internal_error("an op reads an attribute that it does not declare");
}

// `axis`, which counts from the end if negative, and is the last axis unless given.
AttributeSpec axis_attribute();
std::uint32_t axis_of(std::string_view op, const TensorType& operand, Attributes attributes);

void require_number(std::string_view op, const TensorType& operand);
void require_float(std::string_view op, const TensorType& operand);

// The operand in the type that it is computed in: a 16-bit float as f32, others as they are.
Operand widen(GraphBuilder& graph, const Operand& operand);

// An op that applies `body` to the elements of its broadcast operands. `element_type` checks them.
OpDef elementwise(std::string name, std::string summary, std::vector<std::string> operands,
                  std::function<Scalar(Operands)> element_type, GraphBuilder::ScalarBody body);

}  // namespace vyre::ops
