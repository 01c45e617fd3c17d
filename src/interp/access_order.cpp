#include "interp/access_order.h"

#include <algorithm>
#include <utility>

namespace vyre::interp {

void KernelOrder::begin_turn(std::uint64_t workgroup) {
  last_barrier_ = ++time_;
  turns_.push_back({time_, workgroup * acquired_.size()});
  acquired_by_all_ = 0;
  std::fill(acquired_.begin(), acquired_.end(), 0);
  shared_releases_.clear();
  searches_.clear();
}

void KernelOrder::barrier() {
  last_barrier_ = ++time_;
  NodeId previous = 0;
  for (NodeId& node : acquired_) {
    if (node != previous) acquired_by_all_ = unite(acquired_by_all_, node);
    previous = std::exchange(node, 0);
  }
}

void KernelOrder::grid_barrier() {
  turns_.clear();
  nodes_.resize(1);
  buffer_releases_.clear();
}

const KernelOrder::Turn& KernelOrder::turn_of(Stamp stamp) const {
  const auto started = [&](const Turn& turn) { return turn.start <= time_of(stamp); };
  return *(std::partition_point(turns_.begin(), turns_.end(), started) - 1);
}

std::uint64_t KernelOrder::lane_of(Stamp stamp) const {
  return turn_of(stamp).first_lane + local_of(stamp);
}

bool KernelOrder::in_this_workgroup(Stamp earlier) const {
  return time_of(earlier) >= turns_.back().start;
}

bool KernelOrder::plainly_precedes(Stamp earlier, std::uint64_t lane, Space space) const {
  if (in_this_workgroup(earlier)) {
    return time_of(earlier) < last_barrier_ || local_of(earlier) == local(lane);
  }
  // Another workgroup's shared array is not this one at all.
  return space == Space::Shared || time_of(earlier) < turns_.front().start;
}

bool KernelOrder::has_acquired(Stamp earlier, std::uint64_t lane) {
  return follows(acquired_by_all_, earlier) || follows(acquired_[local(lane)], earlier);
}

bool KernelOrder::follows(NodeId root, Stamp earlier) {
  constexpr std::size_t kMostSearches = 2048;
  const Time time = time_of(earlier);
  if (nodes_[root].time < time) return false;
  if (searches_.size() > kMostSearches) searches_.clear();
  Search& search = searches_[root];
  const auto visit = [&](NodeId id) {
    if (id != 0 && search.seen.insert(id).second) search.frontier.emplace(nodes_[id].time, id);
  };
  const auto lane_key = [](Time turn, Stamp stamp) { return turn << kLaneBits | local_of(stamp); };
  const auto raise = [](Time& horizon, Time to) { horizon = std::max(horizon, to); };

  visit(root);
  const Time turn = turn_of(earlier).start;
  const Time& workgroup_horizon = search.workgroup_horizons[turn];
  const Time& lane_horizon = search.lane_horizons[lane_key(turn, earlier)];
  while (time >= std::max(workgroup_horizon, lane_horizon)) {
    if (search.frontier.empty() || search.frontier.top().first < time) return false;
    const Node& node = nodes_[search.frontier.top().second];
    search.frontier.pop();
    for (const NodeId parent : node.parents) visit(parent);
    if (node.stamp == 0) continue;
    const Time its_turn = turn_of(node.stamp).start;
    raise(search.workgroup_horizons[its_turn], node.last_barrier);
    raise(search.lane_horizons[lane_key(its_turn, node.stamp)], node.time + 1);
  }
  return true;
}

KernelOrder::NodeId KernelOrder::unite(NodeId a, NodeId b) {
  // Parents come before their children, so only the later can hold the other already.
  const auto [earlier, later] = std::minmax(a, b);
  const auto [first, second] = nodes_[later].parents;
  if (earlier == 0 || earlier == later || earlier == first || earlier == second) return later;
  nodes_.push_back({.parents = {a, b}, .time = std::max(nodes_[a].time, nodes_[b].time)});
  return nodes_.size() - 1;
}

void KernelOrder::acquire(std::uint64_t lane, Space space, std::uint64_t place) {
  const auto found = releases(space).find(place);
  if (found == releases(space).end()) return;
  acquired_[local(lane)] = unite(acquired_[local(lane)], found->second);
}

void KernelOrder::release(std::uint64_t lane, Space space, std::uint64_t place) {
  NodeId& last = releases(space)[place];
  const NodeId acquired = unite(acquired_by_all_, acquired_[local(lane)]);
  nodes_.push_back({{acquired, last}, time_, now(lane), last_barrier_});
  last = nodes_.size() - 1;
  ++time_;
}

void KernelOrder::overwrite(Space space, std::uint64_t place) { releases(space).erase(place); }

}  // namespace vyre::interp
