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
  std::uint32_t width = 1;   // Points in a run.
  std::uint32_t lanes = 1;   // That share a block: a power of two, at most a subgroup.
  std::uint32_t runs = 1;    // Of each lane. They may reach past one block only if `blocks` is 1.
  std::uint32_t blocks = 1;  // Each with a subgroup of its own, if more than one.
  std::uint32_t teams = 1;   // In a workgroup.
  // Whether neighbouring lanes belong to neighbouring teams, as suits rows that are columns in
  // memory. Width and blocks are then 1.
  bool interleaved = false;

  std::uint32_t workgroup_lanes() const { return lanes * blocks * teams; }
  std::uint32_t reach() const { return width * lanes * runs * blocks; }  // Positions in a row.
};

// The view from one lane.
class Team {
 public:
  Team(Builder& builder, const TeamLayout& layout);

  Val number() const { return number_; }  // Of the team in the grid.
  Guard is_leader() const;
  Val position(std::uint32_t run) const;  // In the row, of the run's first point.

  // The results of one stage, in every lane.
  std::vector<Val> reduce(const std::vector<Partials>& stage) const;

 private:
  Val fold_own_blocks(const Partials& partials) const;
  Val fold_lanes(Op combiner, std::vector<Val> elements) const;
  Val fold_shared(Op reduction, const Array& shared) const;

  Builder& b_;
  TeamLayout layout_;
  Val slot_;   // The team within the workgroup.
  Val block_;  // Within the team.
  Val lane_;   // Within the block.
  Val number_;
};

// Folds by halves, as if padded to a power of two with the neutral element.
Val fold_by_halves(Op combiner, std::vector<Val> values);

}  // namespace vyre
