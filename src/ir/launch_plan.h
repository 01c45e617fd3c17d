// Launch planning: every decision about sizes and grids, as pure functions that the interpreter
// and all drivers share.
#pragma once

#include <optional>
#include <vector>

#include "ir/program.h"
#include "ir/tensor.h"

namespace vyre {

// The dimensions that the inputs' shapes imply, joined with `fixed`. Throws bad input for a
// missing, unknown or repeated input, a wrong type or shape, a contradiction, or a dimension that
// nothing decides (apart from `_`).
DimValues bind_dimensions(const Program& program, const Tensors& inputs, const DimValues& fixed);

// The buffers that are the result of a run, in order.
std::vector<BufferId> outputs_of(const Program& program);

struct GridOptions {
  std::optional<Extent3> grid;      // Replaces the grid of the Program's one launch.
  std::optional<Extent3> min_grid;  // A floor for the grid of every launch but indirect ones.
};

// Turns each Inferred or Over launch into a Grid launch, of a kernel that masks its own tail lanes:
// they load 0 from buffers, and their stores, atomics and reports there are dropped. Shared and
// local arrays work as usual, and so does a load that the whole workgroup makes from one address,
// which stays uniform. It runs before any pass changes a kernel.
void resolve_launches(Program& program, const GridOptions& options = {});

// One of the launches that together cover a grid too large for a device.
struct GridPiece {
  Extent3 first;  // Added to the group id.
  Extent3 count;
};

std::vector<GridPiece> split_grid(const Extent3& grid, const Extent3& limit);

}  // namespace vyre
