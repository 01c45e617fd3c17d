#include "opt/known_values.h"

#include <algorithm>

namespace vyre {
namespace {

ValueId id_of(ValueId id) { return id; }
ValueId id_of(const Val& value) { return value.id(); }

template <typename Operands>
std::uint32_t hash_of(Op op, std::uint64_t immediate, const Operands& operands) {
  constexpr std::uint64_t kMultiplier = 0x9e3779b97f4a7c15;
  std::uint64_t hash = (immediate * 256 + static_cast<std::uint64_t>(op)) * kMultiplier;
  for (const auto& operand : operands) hash = (hash + index_of(id_of(operand))) * kMultiplier;
  return static_cast<std::uint32_t>(hash >> 32) | 0x80000000U;
}

}  // namespace

Range KnownValues::range(Val value) const {
  if (const auto literal = value.literal()) return Range::of(*literal);
  if (ranges_.contains(value.id()) && ranges_[value.id()]) return *ranges_[value.id()];
  return Range::any(value.scalar());
}

void KnownValues::set_range(Val value, const Range& range) {
  if (!ranges_.contains(value.id())) ranges_.resize(2 * function_.body.size());
  ranges_[value.id()] = range;
}

void KnownValues::narrow(Val value, std::uint64_t low, std::uint64_t high) {
  Range known = range(value);
  undo_.emplace_back(value.id(), known);
  known.low = std::max(known.low, low);
  known.high = std::min(known.high, high);
  if (known.zero_bits < 64) known.high &= ~std::uint64_t{0} << known.zero_bits;
  // An empty range means that the scope is never entered, which is not worth knowing.
  if (known.low <= known.high) set_range(value, known);
}

void KnownValues::assume(Val condition, bool holds) {
  std::vector<std::pair<Val, bool>> pending = {{condition, holds}};
  while (!pending.empty()) {
    const auto [fact, truth] = pending.back();
    pending.pop_back();
    if (range(fact).is_single()) continue;
    narrow(fact, truth ? 1 : 0, truth ? 1 : 0);

    const Op op = fact.op();
    if (op == Op::Not) pending.emplace_back(fact.operand(0), !truth);
    if (op == (truth ? Op::And : Op::Or)) {
      pending.emplace_back(fact.operand(0), truth);
      pending.emplace_back(fact.operand(1), truth);
    }
    if (op != Op::Lt && op != Op::Le) continue;

    // Now lesser + gap <= greater.
    const Val lesser = fact.operand(truth ? 0 : 1);
    const Val greater = fact.operand(truth ? 1 : 0);
    const std::uint64_t gap = (op == Op::Lt) == truth ? 1 : 0;
    const Scalar type = lesser.scalar();
    const Range low = range(lesser);
    const Range high = range(greater);
    if (is_float(type) || !low.is_nonnegative(type) || !high.is_nonnegative(type) ||
        high.high < gap || low.low > mask_of(type) - gap) {
      continue;
    }
    narrow(lesser, 0, high.high - gap);
    narrow(greater, low.low + gap, mask_of(type));
  }
}

std::optional<ValueId> KnownValues::find(Op op, Type type, std::uint64_t immediate,
                                         Vals operands) const {
  const std::uint32_t hash = hash_of(op, immediate, operands);
  const std::size_t mask = slots_.size() - 1;
  for (std::size_t at = hash & mask; slots_[at].hash != 0; at = (at + 1) & mask) {
    const Slot& slot = slots_[at];
    if (slot.hash != hash || !is_open(slot.scope)) continue;
    const Inst& inst = function_[slot.value];
    const auto theirs = function_.operands(inst);
    if (inst.op == op && inst.type == type && inst.immediate == immediate &&
        std::equal(theirs.begin(), theirs.end(), operands.begin(), operands.end(),
                   [](ValueId a, const Val& b) { return a == b.id(); })) {
      return slot.value;
    }
  }
  return std::nullopt;
}

void KnownValues::remember(Val value) {
  if (2 * used_slots_ >= slots_.size()) {
    const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(2 * slots_.size()));
    used_slots_ = 0;
    for (const Slot& slot : old) {
      if (slot.hash != 0 && is_open(slot.scope)) insert(slot);
    }
  }
  const Inst& inst = value.inst();
  insert({hash_of(inst.op, inst.immediate, function_.operands(inst)), value.id(), scope()});
}

void KnownValues::insert(const Slot& slot) {
  const std::size_t mask = slots_.size() - 1;
  std::size_t at = slot.hash & mask;
  // Reusing the slots of closed scopes keeps a value that many of them repeat from piling up.
  while (slots_[at].hash != 0 && is_open(slots_[at].scope)) at = (at + 1) & mask;
  if (slots_[at].hash == 0) ++used_slots_;
  slots_[at] = slot;
}

void KnownValues::enter_scope() {
  open_.push_back({static_cast<ScopeId>(is_open_.size()), undo_.size()});
  is_open_.push_back(true);
}

void KnownValues::leave_scope() {
  for (; undo_.size() > open_.back().undo_size; undo_.pop_back()) {
    if (ranges_.contains(undo_.back().first)) ranges_[undo_.back().first] = undo_.back().second;
  }
  is_open_[scope()] = false;
  open_.pop_back();
}

}  // namespace vyre
