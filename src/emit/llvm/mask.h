// The lanes of a gang that are running, as the bits of an i32. Code that touches memory or can trap
// never runs under an empty mask.
#pragma once

#include "emit/llvm/gang_plan.h"
#include "emit/llvm/writer.h"

namespace vyre::llvm {

inline Value all_lanes() { return constant(kI32, -1); }

inline Value is_full(Writer& out, const Value& mask) {
  return mask == all_lanes() ? constant(kI1, 1) : out.compare("eq", mask, -1);
}

inline Value mask_where(Writer& out, const Value& mask, const Value& conditions) {
  const Value bits = out.bitcast(conditions, kI32);
  return mask == all_lanes() ? bits : out.binary("and", mask, bits);
}

inline Value without(Writer& out, const Value& mask, const Value& removed) {
  return out.binary("and", mask, out.binary("xor", removed, -1));
}

inline Value first_lane(Writer& out, const Value& mask) {
  return mask == all_lanes() ? constant(kI32, 0) : out.intrinsic("cttz", {mask, constant(kI1, 0)});
}

// A bitcast would do, but for AVX-512 LLVM 19 never finishes compiling logic on such bitcasts.
inline Value lane_flags(Writer& out, const Value& mask) {
  if (const Value* conditions = out.bitcast_source(mask)) return *conditions;
  PerLane bits;
  for (std::uint32_t lane = 0; lane < kGangLanes; ++lane) bits[lane] = 1U << lane;
  return out.compare("ne", out.binary("and", out.splat(mask, kGangLanes), constant(bits)), 0);
}

inline Value blend(Writer& out, const Value& mask, const Value& running, const Value& resting) {
  return mask == all_lanes() ? running : out.select(lane_flags(out, mask), running, resting);
}

// 0, step, 2 * step ...
inline PerLane counting(std::uint32_t step = 1) {
  PerLane lanes;
  for (std::uint32_t lane = 0; lane < kGangLanes; ++lane) lanes[lane] = lane * step;
  return lanes;
}

// A value of a gang, in the layout of its plan.
struct GangValue {
  Value held;                        // The scalar, the base or the vector.
  const PerLane* offsets = nullptr;  // Of a Pattern.

  bool is_uniform() const { return !held.is_vector() && offsets == nullptr; }

  Value vector(Writer& out) const {
    if (held.is_vector()) return held;
    if (offsets != nullptr && held == constant(kI32, 0)) return constant(*offsets);
    const Value base = out.splat(held, kGangLanes);
    return offsets != nullptr ? out.binary("add", base, constant(*offsets)) : base;
  }

  // The value in a running lane.
  Value scalar(Writer& out, const Value& mask) const {
    return is_uniform() ? held : out.extract(vector(out), first_lane(out, mask));
  }
};

}  // namespace vyre::llvm
