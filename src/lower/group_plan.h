// What schedules and fusion need to know about a Group: how it addresses memory, what it costs,
// and the simplest iteration space that covers its domain.
#pragma once

#include <optional>
#include <vector>

#include "ir/builder.h"
#include "ir/program.h"

namespace vyre {

// One index of an access that stays in bounds by its very form.
struct Subscript {
  std::optional<std::uint32_t> axis;  // Of the domain, whose extent the buffer shares.
  std::uint32_t constant = 0;         // If there is no axis, as for every axis of extent 1.

  bool operator==(const Subscript&) const = default;
};

// The indices of a regular access: a scalar one to a buffer, with each index a constant in range or
// a distinct axis of the domain. Others are gathers and scatters.
std::optional<std::vector<Subscript>> regular_subscripts(const Group& group, const Inst& access);

// Whether different points of the domain, or different rows if `ignoring` is the reduced axis,
// always reach different elements.
bool separates_points(const Shape& domain, const std::vector<Subscript>& subscripts,
                      std::optional<std::uint32_t> ignoring = std::nullopt);

// Roughly the machine instructions at one point.
std::size_t cost_of(const Function& body);
// Above this cost a lane computes only one point, so that code stays small.
inline constexpr std::size_t kMaxUnrolledCost = 384;

// A regular access as a function of the point: offset + sum(coordinate[a] * strides[a]).
struct Stream {
  Dim offset;
  Shape strides;       // For the axes of the plan.
  bool dense = false;  // The address is the point's row-major number.
};

class GroupPlan {
 public:
  // The group must outlive the plan.
  explicit GroupPlan(const Group& group);

  const Group& group() const { return group_; }
  const Function& body() const { return group_.body; }

  // The domain, less axes of extent 1, and with neighbours joined where no stream can tell. There
  // is at least one axis, and the reduced axis is always one by itself.
  const Shape& extents() const { return extents_; }
  std::optional<std::uint32_t> reduced_axis() const { return reduced_axis_; }
  // The group's own index on `axis`, from coordinates on the axes of the plan.
  Val index_on(std::uint32_t axis, Vals coordinates) const;

  const std::optional<Stream>& stream(ValueId access) const { return streams_[access]; }
  // Along the reduced axis. Without one, everything varies.
  bool varies(ValueId id) const { return varies_[id]; }
  // The reductions in order, in stages such that each needs only the results of earlier stages.
  const std::vector<std::vector<ValueId>>& stages() const { return stages_; }

  bool is_unrollable() const;
  bool has_store(bool varying) const;
  // Whether the points of a row have an effect that no stage's pass has: a store, or a checked load
  // after the last reduction.
  bool needs_last_pass() const;
  // Whether a value that a whole row reads is also overwritten, which lanes cannot do at once.
  bool updates_row_in_place() const;
  // The size of the largest element that is accessed consecutively along the last axis, or 0.
  std::uint32_t consecutive_element_size() const;
  // The bytes of all dense streams, if that is known.
  std::optional<std::uint64_t> dense_bytes() const;

 private:
  void join_axes();
  void find_stages();

  const Group& group_;
  Shape extents_;
  std::optional<std::uint32_t> reduced_axis_;
  std::vector<std::vector<std::uint32_t>> members_;  // The group's axes in each of the plan's.
  Table<ValueId, std::optional<Stream>> streams_;
  Table<ValueId, bool> varies_;
  std::vector<std::vector<ValueId>> stages_;
};

// The coordinates of the point with this row-major number.
std::vector<Val> unflatten(Val number, const Shape& extents);

}  // namespace vyre
