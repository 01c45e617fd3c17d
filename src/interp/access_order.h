// Happens-before: which accesses of one step every device is sure to keep in order.
#pragma once

#include <cstdint>
#include <queue>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "ir/function.h"

namespace vyre::interp {

// Says who made an access, and when. Never 0.
using Stamp = std::uint64_t;

// Lanes are named by their position in the step. As it stands this is the order of a group, whose
// points never synchronise.
class AccessOrder {
 public:
  virtual ~AccessOrder() = default;

  virtual Stamp now(std::uint64_t lane) const { return lane + 1; }
  virtual std::uint64_t lane_of(Stamp stamp) const { return stamp - 1; }
  // Whether the order of the lane's own instructions, or a barrier, puts `earlier` first.
  virtual bool plainly_precedes(Stamp earlier, std::uint64_t lane, Space /*space*/) const {
    return earlier == now(lane);
  }
  // Whether the lane has acquired a release that followed `earlier`.
  virtual bool has_acquired(Stamp /*earlier*/, std::uint64_t /*lane*/) { return false; }
  virtual bool in_this_workgroup(Stamp /*earlier*/) const { return false; }

  // `place` names one element of one memory.
  virtual void acquire(std::uint64_t /*lane*/, Space /*space*/, std::uint64_t /*place*/) {}
  virtual void release(std::uint64_t /*lane*/, Space /*space*/, std::uint64_t /*place*/) {}
  // After a store, earlier releases of the place can no longer be acquired.
  virtual void overwrite(Space /*space*/, std::uint64_t /*place*/) {}
};

// The order of a launch whose workgroups take turns, each running up to its next grid barrier.
//
// One clock serves all lanes, so a time also tells the workgroup. Vector clocks would grow with the
// grid, and be copied by every acquire. Instead releases form a graph, which is searched only when
// two accesses conflict, and only as far back as the earlier of them.
class KernelOrder final : public AccessOrder {
 public:
  explicit KernelOrder(std::uint32_t workgroup_lanes) : acquired_(workgroup_lanes) {}

  void begin_turn(std::uint64_t workgroup);
  void barrier();
  void grid_barrier();

  Stamp now(std::uint64_t lane) const override { return time_ << kLaneBits | local(lane); }
  std::uint64_t lane_of(Stamp stamp) const override;
  bool plainly_precedes(Stamp earlier, std::uint64_t lane, Space space) const override;
  bool has_acquired(Stamp earlier, std::uint64_t lane) override;
  bool in_this_workgroup(Stamp earlier) const override;
  void acquire(std::uint64_t lane, Space space, std::uint64_t place) override;
  void release(std::uint64_t lane, Space space, std::uint64_t place) override;
  void overwrite(Space space, std::uint64_t place) override;

 private:
  using Time = std::uint64_t;
  using NodeId = std::size_t;  // 0 stands for knowing nothing.
  static constexpr unsigned kLaneBits = 16;

  struct Turn {
    Time start = 0;
    std::uint64_t first_lane = 0;
  };

  // A release, which follows all that its parents do; or, without a stamp, just their union.
  struct Node {
    std::array<NodeId, 2> parents{};
    Time time = 0;
    Stamp stamp = 0;
    Time last_barrier = 0;
  };

  // A walk back from one node, latest first, that later questions resume.
  struct Search {
    std::priority_queue<std::pair<Time, NodeId>> frontier;
    std::unordered_set<NodeId> seen;
    // The first time that is not known to precede: for each turn, and for each lane in a turn.
    std::unordered_map<Time, Time> workgroup_horizons;
    std::unordered_map<Stamp, Time> lane_horizons;
  };

  static Time time_of(Stamp stamp) { return stamp >> kLaneBits; }
  static std::uint64_t local_of(Stamp stamp) { return stamp & ((1U << kLaneBits) - 1); }
  std::uint64_t local(std::uint64_t lane) const { return lane - turns_.back().first_lane; }
  const Turn& turn_of(Stamp stamp) const;
  NodeId unite(NodeId a, NodeId b);
  bool follows(NodeId root, Stamp earlier);
  std::unordered_map<std::uint64_t, NodeId>& releases(Space space) {
    return space == Space::Shared ? shared_releases_ : buffer_releases_;
  }

  Time time_ = 0;
  Time last_barrier_ = 0;
  std::vector<Turn> turns_;  // Since the last grid barrier.

  std::vector<Node> nodes_ = {Node{}};
  NodeId acquired_by_all_ = 0;
  std::vector<NodeId> acquired_;  // By each lane, since the last barrier.
  std::unordered_map<std::uint64_t, NodeId> buffer_releases_;
  std::unordered_map<std::uint64_t, NodeId> shared_releases_;
  std::unordered_map<NodeId, Search> searches_;
};

}  // namespace vyre::interp
