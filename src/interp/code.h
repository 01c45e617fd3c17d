// A Function prepared for the Machine: values have registers, which are reused as they fall dead,
// and scopes are jumps. A register holds one scalar for each lane, so a vector takes several.
#pragma once

#include <span>
#include <vector>

#include "ir/evaluate.h"
#include "ir/function.h"

namespace vyre::interp {

enum class Register : std::uint32_t {};

struct Command {
  enum class Kind : std::uint8_t {
    Compute,
    Copy,  // Starts a variable, or reads one.
    Set,
    Load,
    Store,
    Atomic,
    Shuffle,
    Ballot,
    Assert,
    Print,
    Remark,  // Only shows in a trace.
    Pause,   // Hands control back to the runner, as a barrier does.
    // These move lanes between the running set and the frame of a construct.
    Test,    // Those whose operand is false wait for the end of the construct.
    Else,    // Those that wait and those that run change places.
    Merge,   // Those that wait run again.
    Rejoin,  // Those that continued run again.
    Again,   // Goes back to `target`.
    Break,
    Continue,
    Return,
  };

  Kind kind = Kind::Compute;
  // Neither counted, traced nor checked: it is not in the source, or it repeats earlier work.
  bool silent = false;
  std::uint8_t result_count = 0;
  std::uint8_t operand_count = 0;
  std::uint32_t first_register = 0;  // In Code::register_pool: the results, then the operands.
  std::uint32_t frame = 0;
  std::uint32_t target = 0;  // Where to go on if the command leaves no lane running.
  ValueId source{};
  // The arithmetic of a Compute or an Atomic, the blend of a Set, or the conversion that a Load or
  // Store makes.
  LaneFunction function = nullptr;
};

// The part of a Function to run, in order. Scopes are whole.
struct Slice {
  struct Entry {
    ValueId id{};
    bool silent = false;
  };

  std::vector<Entry> entries;
  std::optional<std::size_t> pause_before;  // An entry, or one past the last.
  std::optional<ValueId> result;            // Kept for the runner to read.

  static Slice whole(const Function& function);
};

struct Code {
  // A value that the runner supplies: a leaf, or the result of a reduction.
  struct Input {
    ValueId id{};
    Register holder{};
  };

  const Function* function = nullptr;
  std::vector<Command> commands;
  std::vector<Register> register_pool;
  Table<Register, std::uint8_t> element_sizes;
  std::vector<Input> inputs;
  Register result{};
  std::uint32_t frames = 0;
  Table<MemoryId, bool> touches;

  std::span<const Register> results(const Command& command) const {
    return {register_pool.data() + command.first_register, command.result_count};
  }
  std::span<const Register> operands(const Command& command) const {
    return {register_pool.data() + command.first_register + command.result_count,
            command.operand_count};
  }
  const Inst& source(const Command& command) const { return (*function)[command.source]; }
};

// The function has no math library instruction, and must outlive the Code.
Code prepare(const Function& function, const Slice& slice);

}  // namespace vyre::interp
