// Legalisation spells out everything subtle in plain IR, which the interpreter can test, so that
// emitters only print. In legal form:
//
// - Steps are Grid and Indirect launches, Repeat, Branch and Swap.
// - There is no Assert, Print, Bitcast (only RawBitcast), CopySign, Rotr, Ctz or math
//   library instruction. Faults are stores to the status buffer.
// - GridBarrier is only in grids of at most the Target's resident_workgroups.
// - Every access has one flat index, and is in bounds. A wide one is aligned, has a power-of-two
//   width, fits the Target's access_bytes, is not of bool and is not to a local array. Floats
//   stored in a buffer have no NaN but the positive quiet one.
// - Shared and local arrays are filled by the kernel itself, where they need it.
// - 8-bit and 16-bit values are only constants, loaded, stored, packed, extracted, RawBitcast, and
//   cast to or from the 32-bit type of their kind (widened()). No Cast is to or from bool.
// - Shuffles are of 32-bit numbers, with a lane or mask below 32.
// - A divisor is not 0, nor -1 if signed. A shift or rotate count is below the width.
// - Unless the Target says otherwise, Min and Max are of integers only, and a float cast to an
//   integer is not NaN and is in range.
#pragma once

#include "ir/op_registry.h"
#include "ir/program.h"

namespace vyre {

// What an emitter does natively, with vyre's exact meaning.
struct Target {
  bool f32_min_max = false;
  bool f64_min_max = false;
  bool saturating_casts = false;  // Floats to 32-bit and 64-bit integers.
  // Limits of the device itself, which hold whatever profile the Program was scheduled for.
  std::uint32_t access_bytes = 16;
  std::uint32_t shared_bytes = ~0U;
  std::uint32_t resident_workgroups = 0;  // So many are sure to run at once.
};

// Brings a scheduled Program, with resolved launches, into legal form. It trusts the `in_bounds`
// and `aligned` facts on accesses, and leaves much for the simplifier to fold.
void legalize(Program& program, const OpRegistry& ops, const Target& target);

}  // namespace vyre
