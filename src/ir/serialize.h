// Programs as `.vyb` files (schema/program.fbs).
#pragma once

#include "ir/op_registry.h"
#include "ir/program.h"
#include "support/bytes.h"

namespace vyre {

inline constexpr std::uint32_t kFormatVersion = 1;

// Canonical: Regions and files are merged and numbered by first use, unused ones are dropped, and
// no proved fact is stored. Two Programs are the same exactly when these bytes are.
Bytes serialize(const Program& program);

bool has_program_identifier(const Bytes& file);

// Verifies the buffer, the format version and then the Program. Throws bad input.
Program deserialize(const Bytes& file, const OpRegistry& ops);

}  // namespace vyre
