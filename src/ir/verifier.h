#pragma once

#include "ir/op_registry.h"
#include "ir/program.h"

namespace vyre {

inline constexpr std::uint32_t kMaxWorkgroupLanes = 1024;
inline constexpr std::uint32_t kMaxScopeDepth = 256;
inline constexpr std::uint32_t kMaxStepDepth = 64;
inline constexpr std::uint32_t kMaxRegionDepth = 1024;
inline constexpr std::uint64_t kMaxSharedBytes = 4 << 20;  // For each workgroup.
inline constexpr std::uint64_t kMaxLocalBytes = 64 << 10;  // For each lane.

// Throws bad input unless the Program keeps every rule of program.h, function.h and
// instructions.def: ids, names, types, scopes, limits and uniformity. Errors and their notes are
// placed by Program::position_of. All other code may assume a verified Program.
void verify(const Program& program, const OpRegistry& ops);

// The same for a Program during or after legalisation, which may have RawBitcast and a status
// buffer. Uniformity is not checked, as lowering keeps it true but not always provable.
void verify_lowered(const Program& program, const OpRegistry& ops);

}  // namespace vyre
