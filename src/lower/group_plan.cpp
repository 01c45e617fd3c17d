#include "lower/group_plan.h"

#include <algorithm>

#include "ir/uniformity.h"
#include "lower/dead_code.h"

namespace vyre {
namespace {

// Bounds the registers and shared memory that one stage needs.
constexpr std::size_t kMaxStageReductions = 4;
constexpr std::size_t kMathFunctionCost = 24;

Shape row_major_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis > 1; --axis) {
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  }
  return strides;
}

// With one stride for each axis of the group's own domain.
std::optional<Stream> stream_of(const Group& group, const Inst& access) {
  const auto subscripts = regular_subscripts(group, access);
  if (!subscripts) return std::nullopt;
  const Shape strides = row_major_strides(group.body.memory(access).type.shape);
  Stream stream = {.strides = Shape(group.domain.size(), 0)};
  for (std::size_t k = 0; k < strides.size(); ++k) {
    const Subscript& subscript = (*subscripts)[k];
    if (subscript.axis) stream.strides[*subscript.axis] = strides[k];
    stream.offset = stream.offset + strides[k] * subscript.constant;
  }
  return stream;
}

bool names_axis(const std::vector<Subscript>& subscripts, std::uint32_t axis) {
  return std::any_of(subscripts.begin(), subscripts.end(),
                     [&](const Subscript& subscript) { return subscript.axis == axis; });
}

}  // namespace

std::optional<std::vector<Subscript>> regular_subscripts(const Group& group, const Inst& access) {
  const Function& body = group.body;
  if (!accesses_memory(access.op) || body.memory(access).space != Space::Buffer ||
      access.access().flat || !body.accessed_type(access).is_scalar()) {
    return std::nullopt;
  }
  std::vector<Subscript> subscripts;
  for (const ValueId operand : body.indices(access)) {
    const Inst& index = body[operand];
    const Dim& extent = body.memory(access).type.shape[subscripts.size()];
    const auto number = static_cast<std::uint32_t>(index.immediate);
    if (index.op == Op::Const && number < extent.constant().value_or(0)) {
      subscripts.push_back({.constant = number});
    } else if (index.op == Op::Index && group.domain[number] == extent &&
               !names_axis(subscripts, number)) {
      subscripts.push_back(extent == 1 ? Subscript{} : Subscript{.axis = number});
    } else {
      return std::nullopt;
    }
  }
  return subscripts;
}

bool separates_points(const Shape& domain, const std::vector<Subscript>& subscripts,
                      std::optional<std::uint32_t> ignoring) {
  for (std::uint32_t axis = 0; axis < domain.size(); ++axis) {
    if (domain[axis] != 1 && axis != ignoring && !names_axis(subscripts, axis)) return false;
  }
  return true;
}

std::size_t cost_of(const Function& body) {
  std::size_t cost = 0;
  for (const Inst& inst : body.body) {
    if (!is_leaf(inst.op)) cost += info(inst.op).effect == Effect::Library ? kMathFunctionCost : 1;
  }
  return cost;
}

GroupPlan::GroupPlan(const Group& group)
    : group_(group),
      varies_(group.reduced_axis ? varies_along_row(group.body, *group.reduced_axis)
                                 : Table<ValueId, bool>(group.body.body.size(), true)) {
  for (const Inst& inst : body().body) streams_.add(stream_of(group, inst));
  join_axes();
  find_stages();
}

void GroupPlan::join_axes() {
  const Shape& domain = group_.domain;
  const auto continues = [&](std::uint32_t outer, std::uint32_t inner) {
    return outer != group_.reduced_axis && inner != group_.reduced_axis &&
           std::all_of(streams_.begin(), streams_.end(), [&](const std::optional<Stream>& stream) {
             return !stream || stream->strides[outer] == stream->strides[inner] * domain[inner];
           });
  };
  for (std::uint32_t axis = 0; axis < domain.size(); ++axis) {
    if (axis == group_.reduced_axis) {
      reduced_axis_ = static_cast<std::uint32_t>(members_.size());
    } else if (domain[axis] == 1) {
      continue;
    }
    if (members_.empty() || !continues(members_.back().back(), axis)) {
      members_.emplace_back();
      extents_.emplace_back(1);
    }
    members_.back().push_back(axis);
    extents_.back() = extents_.back() * domain[axis];
  }
  if (members_.empty()) {
    members_.emplace_back();
    extents_.emplace_back(1);
  }

  const Shape dense_strides = row_major_strides(extents_);
  for (std::optional<Stream>& stream : streams_) {
    if (!stream) continue;
    Shape strides;
    for (const auto& members : members_) {
      strides.push_back(members.empty() ? 0 : stream->strides[members.back()]);
    }
    stream->strides = std::move(strides);
    stream->dense = stream->offset == 0 && stream->strides == dense_strides;
  }
}

void GroupPlan::find_stages() {
  bool is_open = false;  // No result of the last stage has been used yet.
  for (const ValueId id : body().body.ids()) {
    const Inst& inst = body()[id];
    for (const ValueId operand : body().operands(inst)) {
      if (is_open && std::count(stages_.back().begin(), stages_.back().end(), operand) != 0) {
        is_open = false;
      }
    }
    if (info(inst.op).effect != Effect::Reduction) continue;
    if (!is_open || stages_.back().size() == kMaxStageReductions) stages_.emplace_back();
    stages_.back().push_back(id);
    is_open = true;
  }
}

Val GroupPlan::index_on(std::uint32_t axis, Vals coordinates) const {
  for (std::size_t joined = 0; joined < members_.size(); ++joined) {
    const auto& members = members_[joined];
    const auto member = std::find(members.begin(), members.end(), axis);
    if (member == members.end()) continue;
    Shape extents;
    for (const std::uint32_t each : members) extents.push_back(group_.domain[each]);
    return unflatten(coordinates[joined], extents)[member - members.begin()];
  }
  return coordinates[0].builder().u32(0);
}

bool GroupPlan::is_unrollable() const {
  const bool has_local_array = body().memories.size() > body().buffer_count();
  return !has_local_array && cost_of(body()) <= kMaxUnrolledCost;
}

bool GroupPlan::has_store(bool varying) const {
  for (const ValueId id : body().body.ids()) {
    const Inst& inst = body()[id];
    if (inst.op == Op::Store && body().memory(inst).space == Space::Buffer &&
        varies(id) == varying) {
      return true;
    }
  }
  return false;
}

bool GroupPlan::needs_last_pass() const {
  const ValueId last_reduction = stages_.empty() ? ValueId{} : stages_.back().back();
  for (const ValueId id : body().body.ids()) {
    if (id >= last_reduction && varies(id) && can_fail(body()[id])) return true;
  }
  return has_store(true);
}

bool GroupPlan::updates_row_in_place() const {
  const Table<MemoryId, Usage> usage = body().usage();
  for (const ValueId id : body().body.ids()) {
    const Inst& inst = body()[id];
    if (inst.op == Op::Load && !varies(id) && usage[inst.access().memory].written) return true;
  }
  return false;
}

std::uint32_t GroupPlan::consecutive_element_size() const {
  std::uint32_t size = 0;
  for (const ValueId id : streams_.ids()) {
    if (!streams_[id] || streams_[id]->strides.back() != 1) continue;
    size = std::max(size, size_of(body().memory(body()[id]).type.element));
  }
  return size;
}

std::optional<std::uint64_t> GroupPlan::dense_bytes() const {
  const auto points = element_count(extents_).constant();
  if (!points) return std::nullopt;
  std::uint64_t bytes = 0;
  for (const ValueId id : streams_.ids()) {
    if (streams_[id] && streams_[id]->dense)
      bytes += size_of(body().memory(body()[id]).type.element);
  }
  return bytes * static_cast<std::uint64_t>(*points);
}

std::vector<Val> unflatten(Val number, const Shape& extents) {
  std::vector<Val> coordinates(extents.size());
  for (std::size_t axis = extents.size() - 1; axis > 0; --axis) {
    const Val extent = number.builder().dim(extents[axis]);
    const Val rest = number / extent;
    coordinates[axis] = number - rest * extent;
    number = rest;
  }
  coordinates[0] = number;
  return coordinates;
}

}  // namespace vyre
