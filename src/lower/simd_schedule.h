// The schedules for lanes that are SIMD. A workgroup is one subgroup, which loops over consecutive
// points 32 at a time, and keeps what it needs again in arrays that stay in the core's caches.
#pragma once

#include <functional>

#include "lower/scheduler.h"
#include "lower/tile.h"

namespace vyre {

Steps schedule_simd_map(Scheduler& scheduler, const GroupPlan& plan);
Steps schedule_simd_rows(Scheduler& scheduler, const GroupPlan& plan, std::uint64_t longest_row);
// For a reduced axis that is not the last, so that each lane has a row of its own.
Steps schedule_simd_columns(Scheduler& scheduler, const GroupPlan& plan, std::uint64_t longest_row);

// Consecutive positions along an axis, the same for all lanes.
struct Stretch {
  Val begin;
  Val count;
  std::uint32_t longest = 0;      // A bound on `count`.
  bool is_whole_vectors = false;  // Whether `count` is a multiple of 32.
};

// Piece `number` of an axis that is cut into pieces of `length`, a multiple of 32.
Stretch piece_of(const Dim& extent, std::uint32_t length, Val number);

// Sees a position in each lane, and which lanes are in the stretch.
using Visitor = std::function<void(Val position, const Guard& live)>;

// Visits a stretch 32 positions at a time, and gives each visit its number.
void sweep(const Stretch& stretch,
           const std::function<void(Val position, const Guard& live, Val visit)>& visitor);

// The same in any order, which lets dense streams be accessed in whole cache lines. The stretch is
// on the last axis of the plan, in the line of `point`.
void sweep_line(const GroupPlan& plan, const Point& point, const Stretch& stretch,
                const Visitor& visitor);

// A workgroup's share of a domain: part of one line along the last axis.
struct LinePiece {
  Point point;  // In the line.
  Stretch stretch;
};

Dim line_piece_count(Shape extents, std::uint32_t length);
LinePiece line_piece(Builder& b, Shape extents, std::uint32_t length);

inline Point moved(Point point, std::size_t axis, Val coordinate) {
  point[axis] = coordinate;
  return point;
}

// An array that the kernel writes before it reads.
Array declare_scratch(Builder& b, Space space, Scalar element, std::uint32_t count);

}  // namespace vyre
