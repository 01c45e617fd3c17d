// The ops of neural networks.

#include "ops/dialects.h"
#include "ops/routines.h"

namespace vyre::ops {
namespace {

// The function of that name in activations.vyre, on every element.
OpDef activation(std::string_view name, std::string summary) {
  const auto element_type = [name](Operands types) {
    require_float(name, types[0]);
    return types[0].element;
  };
  const auto body = [name](Builder& b, Vals elements) {
    const Scalar type = elements[0].scalar();
    const Val x = cast(widened(type), elements[0]);
    const Function& routine = float_routine({"nn/activations.vyre"}, name, x.scalar());
    return cast(type, b.call(routine, {&x, 1}).front());
  };
  return elementwise(std::string(name), std::move(summary), {"x"}, element_type, body);
}

OpDef relu() {
  const auto element_type = [](Operands types) {
    require_number("relu", types[0]);
    return types[0].element;
  };
  return elementwise("relu", "max(x, 0)", {"x"}, element_type,
                     [](Builder&, Vals v) { return max(v[0], 0); });
}

TensorType infer_softmax(Operands types, Attributes attributes) {
  require_float("softmax", types[0]);
  axis_of("softmax", types[0], attributes);
  return types[0];
}

void expand_softmax(GraphBuilder& graph, const Call& call) {
  const Scalar element = graph.program().type_of(call.operands[0]).element;
  const std::vector<Attribute> row = {{"axis", attribute<std::int64_t>(call.attributes, "axis")},
                                      {"keepdims", true}};
  const Operand x = widen(graph, call.operands[0]);
  const BufferId peak = graph.call("reduce_max", {x}, row);
  const BufferId e = graph.call("exp", {graph.call("sub", {x, peak})});
  const BufferId total = graph.call("sum", {e}, row);
  if (is_narrow(element)) {
    graph.call("cast", {graph.call("div", {e, total})}, {{"to", element}}, call.result);
  } else {
    graph.call("div", {e, total}, {}, call.result);
  }
}

}  // namespace

void add_nn_ops(OpRegistry& ops) {
  ops.add(relu());
  ops.add(activation("sigmoid", "1 / (1 + exp(-x))"));
  ops.add(activation("silu", "x * sigmoid(x)"));
  ops.add(activation("gelu", "x times the normal distribution function of x"));
  ops.add(activation("gelu_tanh", "the tanh approximation of gelu"));
  ops.add({.name = "softmax",
           .summary = "exp(x - reduce_max(x)), divided by its sum along an axis",
           .operands = {"x"},
           .attributes = {axis_attribute()},
           .infer = infer_softmax,
           .expand = expand_softmax});
}

}  // namespace vyre::ops
