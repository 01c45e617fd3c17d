// How a kernel runs as SIMD code. A gang is the 32 lanes of a subgroup, which run in step as the
// lanes of vector instructions.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "ir/program.h"

namespace vyre::llvm {

inline constexpr std::uint32_t kGangLanes = kSubgroupSize;
using PerLane = std::array<std::uint32_t, kGangLanes>;

inline std::uint32_t gang_count(const Kernel& kernel) {
  return (kernel.lanes() + kGangLanes - 1) / kGangLanes;
}

// How a value is held.
enum class Layout : std::uint8_t {
  Uniform,  // One scalar.
  Pattern,  // A scalar base, to which each lane adds its constant offset. Of 32-bit integers.
  Varying,  // A vector.
};

struct ValuePlan {
  Layout layout = Layout::Varying;
  // Every lane's value is its offset, so a Pattern's base is 0. Any other base or scalar that
  // a pure instruction gives, unless narrowed, is that instruction applied to its operands' bases.
  bool is_constant = false;
  bool is_narrowed = false;  // Uniform, but computed as a vector from which one lane is taken.
  bool from_memory = false;  // It depends on varying data, so is unlikely to count up by lane.
  bool is_used = false;
  bool crosses_barrier = false;  // It is needed after other gangs have run. Leaves never are.
  std::uint8_t zero_bits = 0;    // Of the base's lowest bits, so many are known to be 0.
  std::uint32_t offsets = 0;     // In GangPlan::offset_pool, whose first is all zeros.

  // Of an If, For or Loop.
  bool is_masked = false;  // Some lanes may sit out a scope or a round.
  bool has_barrier = false;
  bool leaks = false;  // Only some of the lanes that enter it may reach what follows.
};

struct GangPlan {
  Table<ValueId, ValuePlan> values;
  std::vector<PerLane> offset_pool = {PerLane{}};
  Table<ValueId, ValueId> partners;  // Function::scope_partners.

  const ValuePlan& operator[](ValueId id) const { return values[id]; }
  const PerLane& offsets(ValueId id) const { return offset_pool[values[id].offsets]; }
};

GangPlan plan_gangs(const Kernel& kernel);

// local_id along an axis is (local_index / divisor) % modulus. The modulus is absent where the
// quotient stays below it in every lane that exists.
struct LocalIdRule {
  std::uint32_t divisor = 1;
  std::optional<std::uint32_t> modulus;
};

LocalIdRule local_id_rule(const Kernel& kernel, std::uint32_t axis);

}  // namespace vyre::llvm
