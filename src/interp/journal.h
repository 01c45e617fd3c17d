// How one run of a Program is made, and what it has found so far.
#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "interp/interpreter.h"

namespace vyre::interp {

enum class Mode : std::uint8_t {
  Normal,
  // Another order that a device might take: workgroups shuffled, and the parts of each running one
  // after another between barriers.
  Scrambled,
  // Only the first lanes of each step, with counts scaled up to the whole.
  Sampled,
};

// About how many lanes of each step a sampled run takes.
inline constexpr std::uint32_t kSampleLanes = 4096;

class Journal {
 public:
  struct FailedAssert {
    std::uint64_t count = 0;
    std::string first_lane;
  };

  struct Findings {
    OutOfBoundsReport out_of_bounds;
    Table<RegionId, OpCounts> counts;  // Each without those of the Regions inside it.
    std::map<std::tuple<FileId, std::uint32_t, std::uint32_t>, FailedAssert> asserts;  // By place.
  };

  Journal(const Program& program, const InterpreterOptions& options, Mode mode);

  void write(std::string line);
  void report(const Inst& site, Fault fault);
  std::vector<Fault> take_faults();

  // What is found between these two is forgotten, unless the attempt is kept.
  void begin_attempt();
  void end_attempt(bool kept);

  // Adds what is known about faults to the error that ended the run.
  void explain(Error& error) const;

  const Program& program;
  const InterpreterOptions& options;
  const Mode mode;
  Findings findings;
  std::uint64_t most_steps = 0;  // Of any workgroup.
  bool has_traced = false;
  bool was_stopped = false;  // In a loop.

 private:
  std::map<const Inst*, Fault> faults_;
  std::optional<Findings> before_attempt_;
  std::vector<std::string> held_lines_;
};

}  // namespace vyre::interp
