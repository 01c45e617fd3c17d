// The memory accesses of a gang.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "emit/llvm/footprint.h"
#include "emit/llvm/mask.h"

namespace vyre::llvm {

struct Placement {
  Value address;
  Scalar element = Scalar::U8;
  std::optional<std::uint64_t> count;  // Of its elements, unless only the run knows.
  bool is_read_only = false;
  bool is_contended = false;   // Other threads use it, so atomics must be atomic.
  bool is_per_lane = false;    // Lane l's element k is at 32 * k + l.
  bool exceeds_cache = false;  // Streaming stores should bypass the cache.
};

struct GangAccess {
  const Placement& memory;
  Access manner;
  std::uint32_t width = 1;
  GangValue index;
  bool index_may_count_up = false;  // A test for consecutive lanes is worth its time.
  Value mask;
};

class MemoryEmitter {
 public:
  explicit MemoryEmitter(Writer& out) : out_(out) {}

  // The elements of the access: scalars if its address is uniform, and otherwise vectors.
  std::vector<Value> load(const GangAccess& access);
  void store(const GangAccess& access, std::span<const GangValue> elements);
  // Gives the old values, if they are needed.
  Value atomic(Op op, const GangAccess& access, std::span<const GangValue> operands,
               bool needs_result);
  // Lane l takes lane lanes[l] of `values`.
  Value permute(const Value& values, const Value& lanes);

  // Whether any store bypassed the cache, and so needs a fence before other threads read it.
  bool needs_fence() const { return needs_fence_; }

 private:
  // What is known of an access whose lanes are, or may be, at constant distances.
  struct Regular {
    Footprint footprint;
    Value first;    // Lane 0's index.
    Value is_full;  // Whether all lanes are running, and at those distances.
    // Footprint::window_owners, if one masked access can serve any mask.
    std::vector<std::uint32_t> owners;
  };

  std::optional<Regular> find_regular(const GangAccess& access);
  Value address_of(const Placement& memory, const Value& index);
  Value address_in(const GangAccess& access, const Regular& regular, std::int32_t distance);
  Value window_address(const GangAccess& access, const Regular& regular);
  Value window_flags(const GangAccess& access, const Regular& regular);
  Value indices(const GangAccess& access);
  Value spill(const Value& vector, std::size_t area);
  Value spill_area(std::size_t area);
  void for_each_lane(const Value& mask, const std::function<void(const Value&)>& body);
  void for_each_address(const GangAccess& access,
                        const std::function<void(const Value& lane, const Value& address)>& body);

  Value load_gang(const GangAccess& access);
  Value load_full(const GangAccess& access, const Regular& regular);
  Value load_masked(const GangAccess& access, const Regular& regular);
  Value gather(const GangAccess& access);
  Value gather_all(const Value& addresses, ValueType element);
  void store_gang(const GangAccess& access, const Value& elements);
  void store_runs(const GangAccess& access, const Regular& regular, const Value& elements);
  void store_masked(const GangAccess& access, const Regular& regular, const Value& elements);
  void scatter(const GangAccess& access, const Value& elements);
  Value atomic_at(Op op, const GangAccess& access, const Value& address,
                  std::span<const Value> operands);
  Value combine_lanes(Op op, const GangAccess& access, const GangValue& operand);

  Writer& out_;
  std::array<std::optional<Cell>, 4> spill_areas_;
  bool needs_fence_ = false;
};

}  // namespace vyre::llvm
