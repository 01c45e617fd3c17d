// The ops of neural networks.

#include "ops/dialects.h"

namespace vyre::ops {
namespace {

Val exp(Val x) { return apply(Op::Exp, {x}); }

// x * sigmoid(-t). The bound makes -inf give -0 rather than NaN.
Val gated(Val x, Val t) { return max(x, -1e30) / (1.0 + exp(t)); }

Val sigmoid(Val x) { return 1.0 / (1.0 + exp(-x)); }
Val silu(Val x) { return gated(x, -x); }
Val gelu_tanh(Val x) { return gated(x, x * fma(x * x, -0.07135481627260025, -1.5957691216057308)); }
Val gelu(Val x) { return max(x, -1e30) * 0.5 * (1.0 + apply(Op::Erf, {x * 0.7071067811865476})); }

OpDef activation(std::string_view name, std::string summary, Val (*formula)(Val)) {
  const auto element_type = [name](Operands types) {
    require_float(name, types[0]);
    return types[0].element;
  };
  const auto body = [formula](Builder&, Vals v) {
    return cast(v[0].scalar(), formula(cast(widened(v[0].scalar()), v[0])));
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
  ops.add(activation("sigmoid", "1 / (1 + exp(-x))", sigmoid));
  ops.add(activation("silu", "x * sigmoid(x)", silu));
  ops.add(activation("gelu", "x times the normal distribution function of x", gelu));
  ops.add(activation("gelu_tanh", "the tanh approximation of gelu", gelu_tanh));
  ops.add({.name = "softmax",
           .summary = "exp(x - reduce_max(x)), divided by its sum along an axis",
           .operands = {"x"},
           .attributes = {axis_attribute()},
           .infer = infer_softmax,
           .expand = expand_softmax});
}

}  // namespace vyre::ops
