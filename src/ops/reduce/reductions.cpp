// Ops that reduce one axis, in the order of ir/reduction.h.

#include "ops/dialects.h"

namespace vyre::ops {
namespace {

using Requirement = void (*)(std::string_view op, const TensorType& operand);
using Reducer = std::function<void(GraphBuilder&, const Call&, std::uint32_t axis, bool keep_axis)>;

OpDef reduction_op(std::string_view name, std::string summary, Requirement require,
                   Reducer reduce) {
  const auto infer = [name, require](Operands types, Attributes attributes) {
    require(name, types[0]);
    return TensorType{types[0].element,
                      reduced_shape(types[0].shape, axis_of(name, types[0], attributes),
                                    attribute<bool>(attributes, "keepdims"))};
  };
  auto expand = [reduce = std::move(reduce)](GraphBuilder& graph, const Call& call) {
    const TensorType type = graph.program().type_of(call.operands[0]);
    reduce(graph, call, axis_of(call.op, type, call.attributes),
           attribute<bool>(call.attributes, "keepdims"));
  };
  return {.name = std::string(name),
          .summary = std::move(summary),
          .operands = {"x"},
          .attributes = {axis_attribute(), {"keepdims", false}},
          .infer = infer,
          .expand = std::move(expand)};
}

Reducer primitive(Op reduction) {
  return [reduction](GraphBuilder& graph, const Call& call, std::uint32_t axis, bool keep_axis) {
    graph.reduce(reduction, call.operands[0], axis, keep_axis, call.result);
  };
}

void mean(GraphBuilder& graph, const Call& call, std::uint32_t axis, bool keep_axis) {
  const TensorType type = graph.program().type_of(call.operands[0]);
  const BufferId total = graph.reduce(Op::AxisSum, widen(graph, call.operands[0]), axis, keep_axis);
  const auto divide = [&](Builder&, Vals v) {
    return cast(type.element, v[0] / cast(v[0].scalar(), v[1]));
  };
  graph.map({total, type.shape[axis]}, divide, call.result);
}

}  // namespace

void add_reduction_ops(OpRegistry& ops) {
  ops.add(reduction_op("sum", "the sum along an axis", require_number, primitive(Op::AxisSum)));
  ops.add(
      reduction_op("mean", "the sum along an axis, divided by its length", require_float, mean));
  ops.add(reduction_op("reduce_min", "the least value along an axis", require_number,
                       primitive(Op::AxisMin)));
  ops.add(reduction_op("reduce_max", "the greatest value along an axis", require_number,
                       primitive(Op::AxisMax)));
}

}  // namespace vyre::ops
