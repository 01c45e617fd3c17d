#include "interp/machine.h"

#include <algorithm>
#include <array>
#include <utility>

#include "interp/elements.h"
#include "interp/monitor.h"

namespace vyre::interp {
namespace {

using Kind = Command::Kind;

// An odd number of cache lines, so that registers do not compete for the same cache sets.
std::size_t register_bytes(std::size_t element_size, std::size_t lanes) {
  constexpr std::size_t kLine = Bytes::kAlignment;
  return ((element_size * lanes + kLine - 1) / kLine | 1) * kLine;
}

}  // namespace

Machine::Machine(const Code& code, Monitor& monitor, std::uint32_t capacity,
                 const Table<MemoryId, Bytes>& shared)
    : code_(code),
      monitor_(monitor),
      capacity_(capacity),
      reverse_(monitor.options().reverse),
      locals_(monitor.views().size()),
      running_(capacity),
      frames_(code.frames, Frame{running_, running_}),
      tally_(code.commands.size()),
      offsets_(capacity),
      inside_(capacity) {
  std::size_t bytes = 0;
  for (const std::uint8_t size : code.element_sizes) bytes += register_bytes(size, capacity);
  storage_ = Bytes::zeros(bytes);
  std::byte* free = storage_.data();
  for (const std::uint8_t size : code.element_sizes) {
    cells_.add({.data = free, .element_size = size});
    free += register_bytes(size, capacity);
  }

  const Function& function = *code.function;
  for (const MemoryId id : function.memories.ids()) {
    const Memory& memory = function.memories[id];
    const MemoryView& view = monitor.views()[id];
    if (memory.space == Space::Local && code.touches[id]) {
      locals_[id] = Bytes::zeros(view.count * capacity * size_of(memory.type.element));
    }
    memories_.add(memory.space == Space::Buffer   ? view.data
                  : memory.space == Space::Shared ? shared[id].data()
                                                  : locals_[id].data());
  }
  for (const auto& [id, holder] : code.inputs) {
    const Inst& inst = function[id];
    if (inst.op == Op::Const) set_uniform(holder, {inst.type.scalar, inst.immediate});
    if (inst.op == Op::Dim) set_uniform(holder, {Scalar::U32, monitor.words()[inst.immediate]});
  }
}

void Machine::start(std::uint64_t first, std::uint32_t count, std::uint64_t stride) {
  monitor_.poll(first);
  first_ = first;
  count_ = count;
  stride_ = stride;
  next_ = 0;
  steps_ = 0;
  running_.assign_first(count);
  const std::optional<std::uint64_t> traced = monitor_.traced();
  traced_lane_ = count;
  if (traced && *traced >= first && (*traced - first) / stride < count) {
    traced_lane_ = static_cast<std::uint32_t>((*traced - first) / stride);
  }
  for (const MemoryId id : locals_.ids()) initialise(code_.function->memories[id], locals_[id]);
}

void Machine::set_uniform(Register target, Literal value) {
  value.store(cells_[target].data);
  cells_[target].mark(true);
}

std::byte* Machine::set_varying(Register target) {
  cells_[target].mark(false);
  return cells_[target].data;
}

const std::byte* Machine::result() {
  spread(cells_[code_.result], 0, count_);
  return cells_[code_.result].data;
}

Literal Machine::value(Register source, Scalar type, std::uint32_t lane) const {
  return Literal::load(type, cells_[source].of(lane));
}

void Machine::spread(Cell& cell, std::uint32_t begin, std::uint32_t end) {
  if (!cell.uniform || (cell.spread_begin <= begin && end <= cell.spread_end)) return;
  fill_elements(cell.at(begin), end - begin, cell.data, cell.element_size);
  cell.spread_begin = begin;
  cell.spread_end = end;
}

const Machine::Cell& Machine::varying(Register source) {
  spread(cells_[source], running_.begin(), running_.end());
  return cells_[source];
}

const Command* Machine::run() {
  while (next_ < code_.commands.size()) {
    const Command& command = code_.commands[next_];
    tally_[next_++] += running_.count();
    ++steps_;
    const bool traced = running_.contains(traced_lane_);
    if (command.kind == Kind::Compute) {
      compute(command);
    } else {
      perform(command);
    }
    if (traced && !command.silent) monitor_.trace(*this, command, traced_lane_);
    if (command.kind == Kind::Pause) return &command;
  }
  monitor_.note_steps(steps_);
  return nullptr;
}

void Machine::perform(const Command& command) {
  switch (command.kind) {
    case Kind::Compute: return compute(command);
    case Kind::Copy: {
      Cell& target = cells_[code_.results(command)[0]];
      target.readers = running_.count();
      return copy(target, cells_[code_.operands(command)[0]]);
    }
    case Kind::Set: return assign(command);
    case Kind::Load: return load(command);
    case Kind::Store: return store(command);
    case Kind::Atomic: return atomic(command);
    case Kind::Shuffle: return shuffle(command);
    case Kind::Ballot: return ballot(command);
    case Kind::Assert:
      return running_.for_each(reverse_,
                               [&, &holds = cells_[code_.operands(command)[0]]](auto lane) {
                                 if (*holds.of(lane) == std::byte{0})
                                   monitor_.fail_assert(*this, command, lane);
                               });
    case Kind::Print:
      return running_.for_each(reverse_, [&](auto lane) { monitor_.print(*this, command, lane); });
    case Kind::Remark:
    case Kind::Pause: return;
    case Kind::Again:
      if (monitor_.must_stop(steps_)) monitor_.stop(*this, command);
      next_ = command.target;
      return;
    case Kind::Test:
    case Kind::Else:
    case Kind::Merge:
    case Kind::Rejoin:
    case Kind::Break:
    case Kind::Continue:
    case Kind::Return:
      steer(command);
      if (running_.empty()) next_ = command.target;
      return;
  }
}

void Machine::steer(const Command& command) {
  if (command.kind == Kind::Return) return running_.clear();
  Frame& frame = frames_[command.frame];
  switch (command.kind) {
    case Kind::Test: {
      const Cell& condition = cells_[code_.operands(command)[0]];
      const auto* holds = reinterpret_cast<const std::uint8_t*>(condition.data);
      if (!condition.uniform) return running_.keep_where(holds, frame.waiting);
      if (*holds == 0) frame.waiting.absorb(running_);
      return;
    }
    case Kind::Else: return std::swap(running_, frame.waiting);
    case Kind::Merge: return running_.absorb(frame.waiting);
    case Kind::Rejoin: return running_.absorb(frame.continued);
    case Kind::Break: return frame.waiting.absorb(running_);
    default: return frame.continued.absorb(running_);
  }
}

void Machine::compute(const Command& command) {
  const std::span<const Register> operands = code_.operands(command);
  bool uniform = true;
  for (const Register operand : operands) uniform &= cells_[operand].uniform;
  const std::uint32_t begin = uniform ? 0 : running_.begin();
  std::array<const void*, 3> arrays{};
  for (std::size_t k = 0; k < operands.size(); ++k) {
    arrays[k] = uniform ? cells_[operands[k]].data : varying(operands[k]).at(begin);
  }
  Cell& result = cells_[code_.results(command)[0]];
  command.function(result.at(begin), arrays.data(), uniform ? 1 : running_.end() - begin);
  result.mark(uniform);
}

void Machine::copy(Cell& target, const Cell& source) const {
  if (source.uniform) {
    copy_element(target.data, source.data, source.element_size);
  } else {
    const std::size_t begin = running_.begin();
    std::memcpy(target.at(begin), source.at(begin), (running_.end() - begin) * source.element_size);
  }
  target.mark(source.uniform);
}

void Machine::assign(const Command& command) {
  const std::span<const Register> operands = code_.operands(command);
  Cell& variable = cells_[operands[0]];
  if (variable.readers == running_.count()) return copy(variable, cells_[operands[1]]);
  spread(variable, 0, count_);
  variable.mark(false);
  const std::uint32_t begin = running_.begin();
  const std::array<const void*, 3> arrays = {running_.flags() + begin,
                                             varying(operands[1]).at(begin), variable.at(begin)};
  command.function(variable.at(begin), arrays.data(), running_.end() - begin);
}

// A workgroup may end in part of a subgroup, whose missing lanes give 0.
void Machine::shuffle(const Command& command) {
  const std::byte* const values = varying(code_.operands(command)[0]).data;
  const std::byte* const choices = varying(code_.operands(command)[1]).data;
  const std::uint32_t own_bits =
      code_.source(command).op == Op::ShuffleXor ? ~0U : ~(kSubgroupSize - 1);
  const Register result = code_.results(command)[0];
  std::byte* const out = set_varying(result);
  with_element(cells_[result].element_size, [&]<typename Element>(Element zero) {
    running_.for_each(false, [&](std::uint32_t lane) {
      const std::uint32_t from =
          (lane & own_bits) ^ (element_at<std::uint32_t>(choices, lane) % kSubgroupSize);
      set_element(out, lane, running_.contains(from) ? element_at<Element>(values, from) : zero);
    });
  });
}

void Machine::ballot(const Command& command) {
  const std::byte* const votes = varying(code_.operands(command)[0]).data;
  std::byte* const out = set_varying(code_.results(command)[0]);
  const std::uint32_t first = running_.begin() / kSubgroupSize * kSubgroupSize;
  for (std::uint32_t base = first; base < running_.end(); base += kSubgroupSize) {
    const std::uint32_t end = std::min(base + kSubgroupSize, running_.end());
    std::uint32_t bits = 0;
    for (std::uint32_t lane = base; lane < end; ++lane) {
      bits |= (running_.flags()[lane] & static_cast<std::uint32_t>(votes[lane])) << (lane - base);
    }
    for (std::uint32_t lane = base; lane < end; ++lane) set_element(out, lane, bits);
  }
}

}  // namespace vyre::interp
