// Stands beside the machines of one step, and turns what their lanes do into reports.
#pragma once

#include <functional>
#include <optional>

#include "interp/code.h"
#include "interp/journal.h"
#include "interp/race_detector.h"

namespace vyre::interp {

class Machine;

// What a step works on.
struct Bindings {
  MemoryViews views;
  std::vector<std::uint32_t> words;  // The values of Function::dims.
};

// How a step names its lanes or points, which are numbered from 0.
struct Roster {
  std::string step;  // "kernel 'count'"
  std::function<std::string(std::uint64_t)> describe;
  std::optional<std::uint64_t> traced;
  std::uint32_t workgroup_lanes = 1;
  bool is_group = false;
};

// The part of a step that ran.
struct Share {
  std::uint64_t ran = 1;
  std::uint64_t whole = 1;
};

// Makes each math function one line of a trace. Its definition will have no place in the source,
// and a Yield after it holds its operands and result, with its Op as the immediate.
Function mark_math_for_trace(const Function& function);

class Monitor {
 public:
  Monitor(Journal& journal, const Function& function, Bindings bindings, Roster roster,
          AccessOrder& order);

  const InterpreterOptions& options() const { return journal_.options; }
  Mode mode() const { return journal_.mode; }
  const MemoryViews& views() const { return bindings_.views; }
  const std::vector<std::uint32_t>& words() const { return bindings_.words; }
  std::optional<std::uint64_t> traced() const { return roster_.traced; }

  bool watches(MemoryId memory) const { return races_ && races_->watches(memory); }
  RaceDetector& races() { return *races_; }

  void out_of_bounds(const Machine& machine, const Command& command, std::uint32_t lane);
  // The compiler said that the access is `claim`, and it is not.
  [[noreturn]] void broken_claim(const Machine& machine, const Command& command, std::uint32_t lane,
                                 std::string_view claim) const;
  void fail_assert(const Machine& machine, const Command& command, std::uint32_t lane);
  void print(const Machine& machine, const Command& command, std::uint32_t lane);
  void trace(const Machine& machine, const Command& command, std::uint32_t lane);

  bool must_stop(std::uint64_t steps) const { return steps > max_steps_ || interrupted(); }
  [[noreturn]] void stop(const Machine& machine, const Command& loop_end) const;
  void poll(std::uint64_t next_lane) const;  // Stops the run if it has been interrupted.
  void note_steps(std::uint64_t steps);

  void count(ValueId id, std::uint64_t lanes);
  void count(const Machine& machine, Share share);
  // Throws if the step had a data race.
  void check_races() const;

 private:
  bool interrupted() const {
    return options().interrupt != nullptr && options().interrupt->load(std::memory_order_relaxed);
  }
  SourcePosition position_of(const Inst& inst) const;
  std::vector<std::uint32_t> index_of(const Machine& machine, const Command& command,
                                      std::uint32_t lane) const;
  std::string remedy_for(const Race& race) const;

  Journal& journal_;
  const Function& function_;
  const Bindings bindings_;
  const Roster roster_;
  const std::uint64_t max_steps_;
  std::optional<RaceDetector> races_;
  Table<ValueId, bool> reported_;
  // For each access that this step has put in the report: its workgroup's place in the sequence.
  std::vector<std::uint64_t> detail_ranks_;
  bool began_trace_ = false;
};

}  // namespace vyre::interp
