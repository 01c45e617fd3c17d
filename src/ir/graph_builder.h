// Adds tensor steps to a Program: op calls, and the primitives that ops are defined over.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "ir/builder.h"
#include "ir/names.h"
#include "ir/op_registry.h"

namespace vyre {

// NumPy's rule. Throws bad input unless each pair of extents is provably equal or has a 1.
Shape broadcast(std::span<const TensorType> operands);
// The shape of a reduction's result.
Shape reduced_shape(Shape shape, std::uint32_t axis, bool keep_axis);

// Writes one Group.
class GroupBuilder : public Builder {
 public:
  GroupBuilder(const Program& program, Shape domain,
               std::optional<std::uint32_t> reduced_axis = std::nullopt);

  Array array_of(BufferId id);  // Binds the buffer on first use.
  std::vector<Val> point();     // The index on every axis.
  // The current point in a shape that broadcasts to the domain. An axis of constant extent 1 is
  // indexed by the constant 0.
  std::vector<Val> point_in(const Shape& shape);
  Val element_of(const Operand& operand);  // At point_in its shape.
  Group finish_group();

 private:
  const Program& program_;
  Group group_;
  std::vector<MemoryId> memories_;  // Of group_.buffers.
};

// Each method that adds a step writes `into` if it is given, which must have the result's type,
// and otherwise a new temporary. It gives the buffer written.
class GraphBuilder {
 public:
  using Target = std::optional<BufferId>;
  using ScalarBody = std::function<Val(Builder&, Vals)>;

  GraphBuilder(Program& program, Steps& steps, FreshNames& names, const OpRegistry& ops)
      : program_(program), steps_(steps), names_(names), ops_(ops) {}

  Origin origin;  // Of the steps, buffers and instructions added from now on.

  Program& program() const { return program_; }
  BufferId temp(TensorType type, std::string_view hint = "t");
  void add(Group group);

  // `attributes` may be any of the op's, in any order.
  BufferId call(std::string_view name, std::vector<Operand> operands,
                std::vector<Attribute> attributes = {}, Target into = {});
  // `body` on the elements of the broadcast operands. With `into`, they broadcast to its shape.
  BufferId map(const std::vector<Operand>& operands, const ScalarBody& body, Target into = {});
  BufferId copy(const Operand& operand, Target into = {});
  // AxisSum, AxisMin or AxisMax. Narrow types are widened first and converted back once.
  BufferId reduce(Op reduction, const Operand& operand, std::uint32_t axis, bool keep_axis,
                  Target into = {});

 private:
  BufferId destination(Target into, TensorType type);

  Program& program_;
  Steps& steps_;
  FreshNames& names_;
  const OpRegistry& ops_;
};

}  // namespace vyre
