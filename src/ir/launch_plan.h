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

// Both throw bad input for an extent outside u32, or for 2^32 elements or more.
std::vector<std::uint64_t> shape_of(const Buffer& buffer, const DimValues& dims);
std::uint64_t byte_size(const Buffer& buffer, const DimValues& dims);

// The part of an output that is read back: its declared range, or else all of it.
struct OutputLayout {
  std::vector<std::uint64_t> shape;
  std::uint64_t offset = 0;  // In bytes, as is `size`.
  std::uint64_t size = 0;
};

OutputLayout output_layout(const Buffer& buffer, const DimValues& dims);

// Whether an extent of the shape depends on the dimension.
bool mentions(const Shape& shape, const std::string& dimension);

// The lanes on each axis of an Over or Inferred launch. Throws bad input, which asks for `over`, if
// they would be a guess.
std::array<Dim, 3> lanes_of(const Program& program, const Launch& launch);

inline constexpr std::uint32_t kMaxWorkgroupsPerAxis = 0x7fffffff;

// Throws bad input if an axis has too many workgroups, or more lanes than u32 ids can number.
void check_grid(const Kernel& kernel, const Extent3& grid);

struct GridOptions {
  std::optional<Extent3> grid;      // Replaces the grid of the Program's one launch.
  std::optional<Extent3> min_grid;  // A floor for the grid of every launch but indirect ones.
  // Rounds the lanes of each Over or Inferred launch up to a power of two, and not only to whole
  // workgroups.
  bool power_of_two = false;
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
