#include "ir/graph_builder.h"

#include <algorithm>

#include "ir/reduction.h"
#include "support/overloaded.h"

namespace vyre {
namespace {

std::vector<TensorType> types_of(const Program& program, const std::vector<Operand>& operands) {
  std::vector<TensorType> types;
  types.reserve(operands.size());
  for (const Operand& operand : operands) types.push_back(program.type_of(operand));
  return types;
}

[[noreturn]] void reject_broadcast(const Shape& a, const Shape& b, const Dim& a_extent,
                                   const Dim& b_extent) {
  const bool known = a_extent.constant() && b_extent.constant();
  throw bad_input("cannot broadcast {} with {}, as {} and {} {}", to_string(a), to_string(b),
                  to_string(a_extent), to_string(b_extent), known ? "differ" : "may differ")
      .with_remedy(known ? "counting from the last axis, extents must be equal, or one must be 1"
                         : "if they are always equal, declare both with the same dimension");
}

std::string_view describe(const AttributeValue& value) {
  return std::visit(
      Overloaded{[](bool) { return "true or false"; }, [](std::int64_t) { return "an integer"; },
                 [](double) { return "a float"; }, [](Scalar) { return "a type"; },
                 [](const Shape&) { return "a list of dimensions"; }},
      value);
}

std::string attribute_names(const OpDef& op) {
  std::string names;
  for (const AttributeSpec& spec : op.attributes) names += (names.empty() ? "" : ", ") + spec.name;
  return names.empty() ? "none" : names;
}

// Every attribute of the op, in its order.
std::vector<Attribute> complete(const OpDef& op, std::vector<Attribute> given) {
  std::vector<std::optional<AttributeValue>> values(op.attributes.size());
  for (Attribute& attribute : given) {
    const auto spec =
        std::find_if(op.attributes.begin(), op.attributes.end(),
                     [&](const AttributeSpec& s) { return s.name == attribute.name; });
    if (spec == op.attributes.end()) {
      throw bad_input("'{}' has no attribute '{}'", op.name, attribute.name)
          .with_remedy("it has " + attribute_names(op));
    }
    if (attribute.value.index() != spec->fallback.index()) {
      throw bad_input("'{}' of '{}' must be {}, not {}", spec->name, op.name,
                      describe(spec->fallback), describe(attribute.value));
    }
    std::optional<AttributeValue>& value = values[spec - op.attributes.begin()];
    if (value) throw bad_input("'{}' is given twice", attribute.name);
    value = std::move(attribute.value);
  }

  std::vector<Attribute> all;
  for (std::size_t k = 0; k < values.size(); ++k) {
    const AttributeSpec& spec = op.attributes[k];
    if (spec.required && !values[k]) {
      throw bad_input("'{}' needs the attribute '{}', which is {}", op.name, spec.name,
                      describe(spec.fallback));
    }
    all.push_back({spec.name, values[k].value_or(spec.fallback)});
  }
  return all;
}

}  // namespace

Shape broadcast(std::span<const TensorType> operands) {
  Shape result;
  for (const TensorType& operand : operands) {
    const Shape& shape = operand.shape;
    Shape merged = result;
    if (merged.size() < shape.size())
      merged.insert(merged.begin(), shape.size() - merged.size(), 1);
    const std::span<Dim> shared = std::span(merged).last(shape.size());
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shared[axis] == 1) {
        shared[axis] = shape[axis];
      } else if (shape[axis] != 1 && shape[axis] != shared[axis]) {
        reject_broadcast(result, shape, shared[axis], shape[axis]);
      }
    }
    result = std::move(merged);
  }
  return result;
}

Shape reduced_shape(Shape shape, std::uint32_t axis, bool keep_axis) {
  if (keep_axis) {
    shape[axis] = 1;
  } else {
    shape.erase(shape.begin() + axis);
  }
  return shape;
}

GroupBuilder::GroupBuilder(const Program& program, Shape domain,
                           std::optional<std::uint32_t> reduced_axis)
    : program_(program), group_{.domain = std::move(domain), .reduced_axis = reduced_axis} {}

Array GroupBuilder::array_of(BufferId id) {
  for (std::size_t k = 0; k < group_.buffers.size(); ++k) {
    if (group_.buffers[k] == id) return array(memories_[k]);
  }
  const Array bound = buffer(program_.buffers[id].name, program_.buffers[id].type);
  group_.buffers.push_back(id);
  memories_.push_back(bound.id());
  return bound;
}

std::vector<Val> GroupBuilder::point() {
  std::vector<Val> indices;
  indices.reserve(group_.domain.size());
  for (std::uint32_t axis = 0; axis < group_.domain.size(); ++axis) indices.push_back(index(axis));
  return indices;
}

std::vector<Val> GroupBuilder::point_in(const Shape& shape) {
  auto axis = static_cast<std::uint32_t>(group_.domain.size() - shape.size());
  std::vector<Val> indices;
  for (const Dim& extent : shape) {
    indices.push_back(extent == 1 ? u32(0) : index(axis));
    ++axis;
  }
  return indices;
}

Val GroupBuilder::element_of(const Operand& operand) {
  const auto load = [&](BufferId id) {
    return array_of(id).load(point_in(program_.buffers[id].type.shape));
  };
  return std::visit(Overloaded{load, [&](const Literal& value) { return constant(value); },
                               [&](const Dim& size) { return dim(size); }},
                    operand);
}

Group GroupBuilder::finish_group() {
  group_.body = finish();
  return std::move(group_);
}

BufferId GraphBuilder::temp(TensorType type, std::string_view hint) {
  return program_.buffers.add(
      {.name = names_.take(hint), .role = Role::Temp, .type = std::move(type), .origin = origin});
}

void GraphBuilder::add(Group group) { steps_.push_back({std::move(group), origin}); }

BufferId GraphBuilder::destination(Target into, TensorType type) {
  if (!into) return temp(std::move(type));
  const Buffer& buffer = program_.buffers[*into];
  if (buffer.type == type) return *into;
  Error error = bad_input("'{}' is {}, but the value is {}", buffer.name, to_string(buffer.type),
                          to_string(type));
  if (buffer.type.element == type.element) throw std::move(error);
  throw std::move(error).with_remedy(fmt::format(
      "types never convert implicitly; cast it, as in {}(v)", name_of(buffer.type.element)));
}

BufferId GraphBuilder::call(std::string_view name, std::vector<Operand> operands,
                            std::vector<Attribute> attributes, Target into) {
  const OpDef& op = ops_.get(name);
  if (operands.size() != op.operands.size()) {
    throw bad_input("'{}' takes {} operand{}, not {}", name, op.operands.size(),
                    op.operands.size() == 1 ? "" : "s", operands.size());
  }
  attributes = complete(op, std::move(attributes));
  const BufferId result = destination(into, op.infer(types_of(program_, operands), attributes));
  steps_.push_back({Call{op.name, std::move(operands), std::move(attributes), result}, origin});
  return result;
}

BufferId GraphBuilder::map(const std::vector<Operand>& operands, const ScalarBody& body,
                           Target into) {
  Shape shape = broadcast(types_of(program_, operands));
  if (into) {
    const TensorType& target = program_.buffers[*into].type;
    const std::array both = {target, TensorType{target.element, shape}};
    if (broadcast(both) == target.shape) shape = target.shape;
  }

  GroupBuilder group(program_, shape);
  group.origin = origin;
  std::vector<Val> elements;
  elements.reserve(operands.size());
  for (const Operand& operand : operands) elements.push_back(group.element_of(operand));
  const Val value = body(group, elements);
  const BufferId result = destination(into, {value.scalar(), shape});
  group.array_of(result).store(group.point_in(shape), value);
  add(group.finish_group());
  return result;
}

BufferId GraphBuilder::copy(const Operand& operand, Target into) {
  return map({operand}, [](Builder&, Vals elements) { return elements[0]; }, into);
}

BufferId GraphBuilder::reduce(Op reduction, const Operand& operand, std::uint32_t axis,
                              bool keep_axis, Target into) {
  const TensorType type = program_.type_of(operand);
  const BufferId result =
      destination(into, {type.element, reduced_shape(type.shape, axis, keep_axis)});

  GroupBuilder group(program_, type.shape, axis);
  group.origin = origin;
  Val total = group.emit(reduction, {cast(widened(type.element), group.element_of(operand))});
  if (is_narrow(type.element) && is_integer(type.element) && reduction != Op::AxisSum) {
    // An empty row gives the wide type's extreme, which a cast would wrap.
    const Val extreme = group.constant(neutral_of(reduction, type.element));
    total = group.emit(combiner_of(reduction), {total, cast(total.scalar(), extreme)});
  }
  std::vector<Val> row = group.point_in(reduced_shape(type.shape, axis, true));
  if (!keep_axis) row.erase(row.begin() + axis);
  group.array_of(result).store(std::move(row), cast(type.element, total));
  add(group.finish_group());
  return result;
}

}  // namespace vyre
