// Finds pairs of accesses to one element, not both reads and not both atomic, that nothing orders.
// It remembers accesses rather than comparing results, so a race need not change any value to show.
#pragma once

#include <array>
#include <unordered_map>
#include <vector>

#include "interp/access_order.h"
#include "interp/memory_view.h"

namespace vyre::interp {

struct Race {
  struct Party {
    ValueId site{};
    std::uint64_t lane = 0;
  };

  Party earlier;
  Party later;
  std::uint32_t offset = 0;
};

class RaceDetector {
 public:
  static constexpr std::size_t kMostRaces = 5;

  RaceDetector(const Function& function, const MemoryViews& views, AccessOrder& order);

  // False for a memory on which the function cannot race.
  bool watches(MemoryId memory) const { return shadows_[memory].watched; }
  // `writes` is false for a compare-exchange that fails.
  void access(ValueId site, std::uint64_t lane, std::uint32_t offset, bool writes);

  // The first of each pair of instructions.
  const std::vector<Race>& races() const { return races_; }

 private:
  enum Manner : std::uint8_t { Write, Read, AtomicWrite, AtomicRead, MannerCount };

#pragma pack(push, 4)
  struct Record {
    Stamp stamp;  // 0 if there is none.
    ValueId site;
  };
#pragma pack(pop)

  // For each element, the accesses of one manner that no later one of that manner follows. With
  // barriers alone any two of them are enough, as no lane is ordered after both of two others.
  struct History {
    std::size_t slots = 0;  // 0 if nothing in the function can conflict with this manner.
    Bytes records;
    std::unordered_map<std::uint32_t, std::vector<Record>> overflow;  // Only with acquires.

    std::span<Record> at(std::uint32_t offset) const {
      return {reinterpret_cast<Record*>(records.data()) + offset * slots, slots};
    }
  };

  struct Shadow {
    bool watched = false;
    bool has_workgroup_atomics = false;
    Space space = Space::Buffer;
    std::array<History, MannerCount> histories;
  };

  struct Event {
    ValueId site{};
    std::uint64_t lane = 0;
    std::uint32_t offset = 0;
    Space space = Space::Buffer;
  };

  static Manner manner_of(Op op, bool writes);
  static bool conflict(Manner a, Manner b);
  void check(Record earlier, const Event& event);
  void check_all(History& history, const Event& event, bool then_forget);
  void check_scopes(const History& history, const Event& event);
  void remember(History& history, const Event& event);

  const Function& function_;
  AccessOrder& order_;
  bool has_acquires_ = false;
  Table<MemoryId, Shadow> shadows_;
  std::vector<Race> races_;
};

}  // namespace vyre::interp
