// How the lanes that share a row combine their values in the order of ir/reduction.h.
//
// Folding by halves removes the bits of a position from the highest down. A team therefore deals
// out the positions of a block with the run in the high bits, the lane in the middle and the
// element of a wide access in the low bits, and folds in just that order.
#pragma once

#include <vector>

#include "lower/tile.h"

namespace vyre {

struct TeamLayout {
  std::uint32_t width = 1;  // Points in a run.
  std::uint32_t lanes = 1;  // That share a block: a power of two, at most a subgroup.
  std::uint32_t runs = 1;   // Of each lane. They may reach past one block only in a lone subgroup.
  std::uint32_t subgroups = 1;  // If more than one, each is whole and has one block.
  std::uint32_t teams = 1;      // In a workgroup.
  // Whether neighbouring lanes belong to neighbouring teams, as suits rows that are columns in
  // memory. Width and subgroups are then 1.
  bool interleaved = false;

  std::uint32_t workgroup_lanes() const { return lanes * subgroups * teams; }
  std::uint32_t reach() const { return width * lanes * runs * subgroups; }  // Positions in a row.
};

// The view from one lane.
class Team {
 public:
  Team(Builder& builder, const TeamLayout& layout);

  Val number() const { return number_; }  // Of the team in the grid.
  Guard is_leader() const;
  Val block() const { return subgroup_; }  // Of those that the team reaches.
  Val first_position() const;  // In the row. Each later run is lanes * width further on.

  // Reducing a stage takes these two, and gives every lane the results. The first needs no barrier,
  // so it may run in a branch.
  std::vector<Val> fold_own_parts(const std::vector<Partials>& stage) const;
  std::vector<Val> join_parts(std::span<const Op> reductions, std::vector<Val> own) const;

  // The pieces of `join_parts`, for a team that takes several rounds to cover its row. A barrier
  // must come between the last contribution and the fold.
  Array declare_parts(Scalar type, std::uint32_t rounds) const;
  void contribute(const Array& parts, Val own, Val round) const;
  Val fold_parts(Op reduction, const Array& parts) const;

 private:
  std::uint32_t part_count() const {
    return layout_.interleaved ? layout_.lanes : layout_.subgroups;
  }
  Val fold_own_blocks(const Partials& partials) const;
  Val fold_lanes(Op combiner, std::vector<Val> elements) const;

  Builder& b_;
  TeamLayout layout_;
  Val slot_;      // The team within the workgroup.
  Val subgroup_;  // Within the team.
  Val lane_;      // Within the subgroup, or the team if that is smaller.
  Val number_;
};

// Folds by halves, as if padded to a power of two with the neutral element.
Val fold_by_halves(Op combiner, std::vector<Val> values);

}  // namespace vyre
