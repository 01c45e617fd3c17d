// Runs Code on many lanes in step, one command at a time.
//
// Arithmetic runs over the whole span of the running lanes: a value is read only inside its own
// scope, so what it holds for the others cannot matter. A register knows when all lanes agree on
// it, and such values are computed once.
#pragma once

#include <vector>

#include "interp/code.h"
#include "interp/lane_set.h"
#include "interp/memory_view.h"

namespace vyre::interp {

class Monitor;

class Machine {
 public:
  // `shared` has the storage of the shared arrays. Constants and dimensions are set here.
  Machine(const Code& code, Monitor& monitor, std::uint32_t capacity,
          const Table<MemoryId, Bytes>& shared = {});

  // Begins again with `count` lanes. The step numbers its lanes or points; lane k here stands for
  // the one at `first + k * stride`.
  void start(std::uint64_t first, std::uint32_t count, std::uint64_t stride = 1);
  // Runs until the end, or until a Pause, which it gives. The next call goes on from there.
  const Command* run();

  void set_uniform(Register target, Literal value);
  std::byte* set_varying(Register target);  // Gives the array for the caller to fill.
  const std::byte* result();                // For every lane started.

  const Code& code() const { return code_; }
  const LaneSet& running() const { return running_; }
  std::uint64_t position_of(std::uint32_t lane) const { return first_ + lane * stride_; }
  Literal value(Register source, Scalar type, std::uint32_t lane) const;
  // For each command, the lanes that have run it since the machine was made.
  const std::vector<std::uint64_t>& tally() const { return tally_; }

 private:
  struct Cell {
    std::byte* data = nullptr;
    std::uint32_t element_size = 0;
    // If uniform, element 0 is the value of every lane, and has been copied to this span of them.
    bool uniform = false;
    std::uint32_t spread_begin = 0;
    std::uint32_t spread_end = 0;
    std::uint32_t readers = 0;  // Of a variable: the lanes that declared it.

    std::byte* at(std::size_t lane) const { return data + lane * element_size; }
    const std::byte* of(std::size_t lane) const { return uniform ? data : at(lane); }
    void mark(bool is_uniform) {
      uniform = is_uniform;
      spread_begin = spread_end = 0;
    }
  };

  struct Frame {
    LaneSet waiting;
    LaneSet continued;
  };

  // machine.cpp
  static void spread(Cell& cell, std::uint32_t begin, std::uint32_t end);
  const Cell& varying(Register source);  // With an element for each running lane.
  void perform(const Command& command);
  void steer(const Command& command);
  void compute(const Command& command);
  void copy(Cell& target, const Cell& source) const;
  void assign(const Command& command);
  void shuffle(const Command& command);
  void ballot(const Command& command);

  // machine_memory.cpp
  struct Footprint;
  Footprint locate(const Command& command);
  void drop_outsiders(const Command& command, std::span<const std::uint32_t> limits);
  void watch(const Command& command, const Footprint& footprint);
  void load(const Command& command);
  void store(const Command& command);
  void atomic(const Command& command);

  const Code& code_;
  Monitor& monitor_;
  const std::uint32_t capacity_;
  const bool reverse_;
  Bytes storage_;
  Table<Register, Cell> cells_;
  // Element e of a local array is at e * capacity_ + lane, so that lanes at one index are adjacent.
  Table<MemoryId, Bytes> locals_;
  Table<MemoryId, std::byte*> memories_;

  LaneSet running_;
  std::vector<Frame> frames_;
  std::uint32_t next_ = 0;
  std::uint32_t count_ = 0;
  std::uint64_t first_ = 0;
  std::uint64_t stride_ = 1;
  std::uint32_t traced_lane_ = 0;  // Past the last if there is none.
  std::uint64_t steps_ = 0;
  std::vector<std::uint64_t> tally_;

  // Of the memory access in hand.
  std::vector<std::uint32_t> offsets_;
  LaneSet inside_;
  std::vector<std::uint64_t> converted_;
};

}  // namespace vyre::interp
