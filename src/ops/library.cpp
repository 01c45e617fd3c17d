#include "ops/library.h"

#include "ops/dialects.h"
#include "ops/routines.h"

namespace vyre {
namespace ops {

AttributeSpec axis_attribute() { return {"axis", std::int64_t{-1}}; }

std::uint32_t axis_of(std::string_view op, const TensorType& operand, Attributes attributes) {
  const auto axis = attribute<std::int64_t>(attributes, "axis");
  const auto rank = static_cast<std::int64_t>(operand.shape.size());
  if (rank == 0) {
    throw bad_input("'{}' works along an axis, but its operand is a scalar {}", op,
                    to_string(operand));
  }
  if (axis < -rank || axis >= rank) {
    throw bad_input("{} has no axis {}", to_string(operand), axis)
        .with_remedy(fmt::format("give '{}' an axis from {} to {}", op, -rank, rank - 1));
  }
  return static_cast<std::uint32_t>(axis < 0 ? axis + rank : axis);
}

void require_number(std::string_view op, const TensorType& operand) {
  if (admits(Domain::Number, operand.element)) return;
  throw bad_input("'{}' needs numbers, not {}", op, to_string(operand))
      .with_remedy("cast the operand, as in u32(v)");
}

void require_float(std::string_view op, const TensorType& operand) {
  if (is_float(operand.element)) return;
  throw bad_input("'{}' needs floats, not {}", op, to_string(operand))
      .with_remedy("cast the operand, as in f32(v)");
}

Operand widen(GraphBuilder& graph, const Operand& operand) {
  const Scalar type = graph.program().type_of(operand).element;
  if (!is_narrow(type)) return operand;
  return graph.call("cast", {operand}, {{"to", widened(type)}});
}

}  // namespace ops

const OpRegistry& standard_ops() {
  static const OpRegistry registry = [] {
    OpRegistry all;
    ops::add_elementwise_ops(all);
    ops::add_reduction_ops(all);
    ops::add_nn_ops(all);
    all.math = ops::math_routine;
    return all;
  }();
  return registry;
}

}  // namespace vyre
