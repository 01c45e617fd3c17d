#include "interp/code.h"

#include <algorithm>
#include <array>
#include <queue>
#include <utility>

#include "support/error.h"

namespace vyre::interp {
namespace {

using Kind = Command::Kind;
using Position = std::uint32_t;  // Among the entries of a slice.
constexpr Position kNever = ~Position{0};

bool is_input(Op op) { return is_leaf(op) || info(op).effect == Effect::Reduction; }

struct Lifetime {
  Position defined = 0;
  Position last_use = 0;
  Position loop_end = 0;  // Of a For or Loop.
  bool borrows = false;   // It names its operands' registers, and needs no command.
};

Table<ValueId, Lifetime> find_lifetimes(const Function& function, const Slice& slice) {
  Table<ValueId, Lifetime> lives(function.body.size());
  const auto count = static_cast<Position>(slice.entries.size());
  std::vector<ValueId> open;
  std::vector<ValueId> opener_of(count);
  for (Position at = 0; at < count; ++at) {
    const ValueId id = slice.entries[at].id;
    lives[id] = {.defined = at, .last_use = at};
    if (opens_scope(function[id].op)) open.push_back(id);
    if (function[id].op != Op::End) continue;
    opener_of[at] = open.back();
    lives[open.back()].loop_end = at;
    open.pop_back();
  }
  if (slice.result) lives[*slice.result].last_use = kNever;

  Table<ValueId, Position> next_set(function.body.size(), kNever);
  std::vector<ValueId> loops;  // Those around the instruction, outermost first.
  for (Position at = count; at-- > 0;) {
    const ValueId id = slice.entries[at].id;
    const Inst& inst = function[id];
    const std::span<const ValueId> operands = function.operands(inst);
    Lifetime& life = lives[id];
    if (inst.op == Op::End && is_loop(function[opener_of[at]].op)) loops.push_back(opener_of[at]);
    if (inst.op == Op::For) life.last_use = life.loop_end;
    if (inst.op == Op::Set) next_set[operands[0]] = at;
    life.borrows = inst.op == Op::Pack || inst.op == Op::Extract || inst.op == Op::RawBitcast ||
                   (inst.op == Op::Get && next_set[operands[0]] > life.last_use);
    if (is_input(inst.op)) continue;
    for (const ValueId operand : operands) {
      Lifetime& used = lives[operand];
      // A value from outside a loop is needed again in the next round.
      const auto loop = std::partition_point(loops.begin(), loops.end(), [&](ValueId opener) {
        return lives[opener].defined <= used.defined;
      });
      used.last_use = std::max({used.last_use, life.borrows ? life.last_use : at,
                                loop == loops.end() ? at : lives[*loop].loop_end});
    }
    if (is_loop(inst.op)) loops.pop_back();
  }
  return lives;
}

// Adds 1 to the counter of a For. It is below its bound, so it cannot overflow.
template <typename Counter>
void increment(void* result, const void* const* operands, std::size_t count) {
  auto* const next = static_cast<Counter*>(result);
  const auto* const current = static_cast<const Counter*>(operands[0]);
#pragma omp simd
  for (std::size_t lane = 0; lane < count; ++lane) next[lane] = current[lane] + 1;
}

class Preparer {
 public:
  Preparer(const Function& function, const Slice& slice)
      : function_(function),
        slice_(slice),
        lives_(find_lifetimes(function, slice)),
        homes_(function.body.size()) {
    code_.function = &function;
    code_.touches.resize(function.memories.size());
  }

  Code finish() && {
    // Inputs are set before the first command runs, so they share a register with nothing.
    for (const Slice::Entry& entry : slice_.entries) {
      if (!is_input(function_[entry.id].op)) continue;
      homes_[entry.id] = {take(function_[entry.id].type.scalar, kNever)};
      code_.inputs.push_back({entry.id, homes_[entry.id][0]});
    }
    for (position_ = 0;; ++position_) {
      if (position_ == slice_.pause_before) add(Kind::Pause, {}, {}).silent = true;
      if (position_ == slice_.entries.size()) break;
      entry_ = slice_.entries[position_];
      if (!is_input(function_[entry_.id].op)) translate(function_[entry_.id]);
      for (; !leases_.empty() && leases_.top().first <= position_; leases_.pop()) {
        free_[code_.element_sizes[leases_.top().second]].push_back(leases_.top().second);
      }
    }
    close_scope();
    if (slice_.result) code_.result = homes_[*slice_.result][0];
    return std::move(code_);
  }

 private:
  using Registers = std::vector<Register>;
  using Lease = std::pair<Position, Register>;

  struct Scope {
    ValueId opener{};
    std::uint32_t head = 0;            // The first command of a round.
    std::vector<std::uint32_t> skips;  // The commands that go to its end when no lane is left.
  };

  Register take(Scalar type, Position until) {
    Registers& free = free_[size_of(type)];
    if (free.empty()) {
      free.push_back(code_.element_sizes.add(static_cast<std::uint8_t>(size_of(type))));
    }
    const Register taken = free.back();
    free.pop_back();
    leases_.emplace(until, taken);
    return taken;
  }

  std::uint32_t next_command() const { return static_cast<std::uint32_t>(code_.commands.size()); }

  Command& add(Kind kind, const Registers& results, const Registers& operands,
               LaneFunction function = nullptr) {
    Registers& pool = code_.register_pool;
    code_.commands.push_back({.kind = kind,
                              .silent = entry_.silent,
                              .result_count = static_cast<std::uint8_t>(results.size()),
                              .operand_count = static_cast<std::uint8_t>(operands.size()),
                              .first_register = static_cast<std::uint32_t>(pool.size()),
                              .source = entry_.id,
                              .function = function});
    pool.insert(pool.end(), results.begin(), results.end());
    pool.insert(pool.end(), operands.begin(), operands.end());
    return code_.commands.back();
  }

  // The scope that is open when it is added is the one that it may skip.
  Command& add_control(Kind kind, std::size_t frame, const Registers& operands = {}) {
    scopes_.back().skips.push_back(next_command());
    Command& command = add(kind, {}, operands);
    command.frame = static_cast<std::uint32_t>(frame);
    return command;
  }

  std::size_t frame() const { return scopes_.size() - 2; }

  std::size_t loop_frame() const {
    std::size_t depth = scopes_.size() - 1;
    while (!is_loop(function_[scopes_[depth].opener].op)) --depth;
    return depth - 1;
  }

  void open_scope() {
    scopes_.push_back({.opener = entry_.id, .head = next_command()});
    code_.frames = std::max(code_.frames, static_cast<std::uint32_t>(frame() + 1));
  }

  void close_scope() {
    for (const std::uint32_t skip : std::exchange(scopes_.back().skips, {})) {
      code_.commands[skip].target = next_command();
    }
  }

  void translate(const Inst& inst) {
    Registers operands;
    for (const ValueId operand : function_.operands(inst)) {
      operands.insert(operands.end(), homes_[operand].begin(), homes_[operand].end());
    }
    Registers& results = homes_[entry_.id];
    if (lives_[entry_.id].borrows) {
      results = inst.op == Op::Extract ? Registers{operands[inst.immediate]} : operands;
      return;
    }
    for (std::uint32_t element = 0; element < inst.type.width; ++element) {
      results.push_back(take(inst.type.scalar, lives_[entry_.id].last_use));
    }
    if (info(inst.op).effect == Effect::Control) {
      translate_control(inst, results, operands);
    } else {
      add(kind_of(inst), results, operands, function_of(inst));
    }
    if (accesses_memory(inst.op)) code_.touches[inst.access().memory] = true;
  }

  static Kind kind_of(const Inst& inst) {
    switch (info(inst.op).effect) {
      case Effect::None: return Kind::Compute;
      case Effect::Variable: return inst.op == Op::Set ? Kind::Set : Kind::Copy;
      case Effect::Read: return Kind::Load;
      case Effect::Write: return Kind::Store;
      case Effect::Atomic: return Kind::Atomic;
      case Effect::Subgroup: return inst.op == Op::Ballot ? Kind::Ballot : Kind::Shuffle;
      case Effect::Synchronise: return Kind::Pause;
      case Effect::Report: return inst.op == Op::Assert ? Kind::Assert : Kind::Print;
      case Effect::Library:
      case Effect::Reduction:
      case Effect::Control: break;
    }
    internal_error(fmt::format("the interpreter cannot run {}", info(inst.op).spelling));
  }

  LaneFunction function_of(const Inst& inst) const {
    const Scalar result = inst.type.scalar;
    if (inst.op == Op::Load) {
      return result == Scalar::Bool ? lane_function(Op::Cast, result, Scalar::U8) : nullptr;
    }
    if (inst.operand_count == 0) return nullptr;
    const Scalar last = function_[function_.operands(inst).back()].type.scalar;
    if (info(inst.op).effect == Effect::None) return lane_function(inst.op, result, last);
    if (inst.op == Op::Set) return lane_function(Op::Select, last, last);
    if (inst.op == Op::Store && is_float(last) && function_.memory(inst).space == Space::Buffer) {
      return lane_function(Op::Bitcast, unsigned_of(last), last);
    }
    const std::optional<Op> combiner = combiner_of_atomic(inst.op);
    return combiner ? lane_function(*combiner, last, last) : nullptr;
  }

  void translate_control(const Inst& inst, const Registers& results, const Registers& operands) {
    switch (inst.op) {
      case Op::If:
        open_scope();
        add_control(Kind::Test, frame(), operands);
        break;
      case Op::Else:
        close_scope();
        add_control(Kind::Else, frame()).silent = true;
        break;
      case Op::For: open_for(inst.type.scalar, results[0], operands[0], operands[1]); break;
      case Op::Loop: open_scope(); break;
      case Op::End: close_construct(); break;
      case Op::Break: add_control(Kind::Break, loop_frame()); break;
      case Op::Continue: add_control(Kind::Continue, loop_frame()); break;
      case Op::Return: add_control(Kind::Return, 0); break;
      case Op::Yield: add(Kind::Remark, {}, operands); break;
      default: internal_error("unknown control instruction");
    }
  }

  // The test has the counter as a second operand, for the trace.
  void open_for(Scalar type, Register counter, Register begin, Register end) {
    add(Kind::Copy, {counter}, {begin}).silent = true;
    open_scope();
    const Register below = take(Scalar::Bool, position_);
    add(Kind::Compute, {below}, {counter, end}, lane_function(Op::Lt, Scalar::Bool, type)).silent =
        true;
    add_control(Kind::Test, frame(), {below, counter});
  }

  void close_construct() {
    const std::size_t own_frame = frame();
    entry_ = {.id = scopes_.back().opener, .silent = true};
    const Inst& opener = function_[entry_.id];
    close_scope();
    if (is_loop(opener.op)) {
      add_control(Kind::Rejoin, own_frame);
      if (opener.op == Op::For) {
        const bool wide = size_of(opener.type.scalar) == 8;
        add(Kind::Compute, homes_[entry_.id], homes_[entry_.id],
            wide ? increment<std::uint64_t> : increment<std::uint32_t>);
      }
      add(Kind::Again, {}, {}).target = scopes_.back().head;
      close_scope();
    }
    scopes_.pop_back();
    add_control(Kind::Merge, own_frame);
  }

  const Function& function_;
  const Slice& slice_;
  const Table<ValueId, Lifetime> lives_;
  Table<ValueId, Registers> homes_;
  Code code_;

  Position position_ = 0;
  Slice::Entry entry_;
  std::vector<Scope> scopes_ = {Scope{}};
  std::array<Registers, 9> free_;  // By element size. The last freed is the likeliest in cache.
  std::priority_queue<Lease, std::vector<Lease>, std::greater<>> leases_;
};

}  // namespace

Slice Slice::whole(const Function& function) {
  Slice slice;
  for (const ValueId id : function.body.ids()) slice.entries.push_back({id});
  return slice;
}

Code prepare(const Function& function, const Slice& slice) {
  return Preparer(function, slice).finish();
}

}  // namespace vyre::interp
