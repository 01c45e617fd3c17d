// What the simplifier knows at the current place in the function that it is building: which values
// have been computed already, and the range of each. Leaving a scope forgets what held only there.
#pragma once

#include <vector>

#include "ir/builder.h"
#include "opt/range.h"

namespace vyre {

class KnownValues {
 public:
  // Every value that is asked about must be from `builder`.
  explicit KnownValues(const Builder& builder) : function_(builder.function()), slots_(256) {}

  Range range(Val value) const;
  void set_range(Val value, const Range& range);
  // Narrows ranges by a condition that holds, or fails, until the end of the current scope.
  void assume(Val condition, bool holds);

  // An earlier instruction with the same meaning that is visible here.
  std::optional<ValueId> find(Op op, Type type, std::uint64_t immediate, Vals operands) const;
  void remember(Val value);

  using ScopeId = std::uint32_t;
  ScopeId scope() const { return open_.back().id; }
  bool is_open(ScopeId scope) const { return is_open_[scope]; }
  void enter_scope();
  void leave_scope();

 private:
  struct Slot {
    std::uint32_t hash = 0;  // 0 if the slot is free.
    ValueId value{};
    ScopeId scope = 0;
  };
  struct OpenScope {
    ScopeId id;
    std::size_t undo_size;
  };

  void narrow(Val value, std::uint64_t low, std::uint64_t high);
  void insert(const Slot& slot);

  const Function& function_;
  Table<ValueId, std::optional<Range>> ranges_;
  std::vector<std::pair<ValueId, Range>> undo_;
  std::vector<OpenScope> open_ = {{0, 0}};
  std::vector<bool> is_open_ = {true};
  // An open-addressed table, since this is the hottest part of compiling.
  std::vector<Slot> slots_;
  std::size_t used_slots_ = 0;
};

}  // namespace vyre
