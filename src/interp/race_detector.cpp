#include "interp/race_detector.h"

#include <algorithm>

namespace vyre::interp {
namespace {

bool acquires(const Inst& inst) {
  const Ordering ordering = inst.access().ordering;
  return reads_memory(inst.op) &&
         (ordering == Ordering::Acquire || ordering == Ordering::AcquireRelease);
}

bool releases(const Inst& inst) {
  const Ordering ordering = inst.access().ordering;
  return ordering == Ordering::Release || ordering == Ordering::AcquireRelease;
}

bool has_workgroup_scope(const Inst& inst) {
  return info(inst.op).effect == Effect::Atomic && inst.access().scope == AtomicScope::Workgroup;
}

}  // namespace

RaceDetector::Manner RaceDetector::manner_of(Op op, bool writes) {
  if (info(op).effect == Effect::Atomic) return writes ? AtomicWrite : AtomicRead;
  return writes ? Write : Read;
}

bool RaceDetector::conflict(Manner a, Manner b) {
  return a == Write || b == Write || (a == Read && b == AtomicWrite) ||
         (a == AtomicWrite && b == Read);
}

RaceDetector::RaceDetector(const Function& function, const MemoryViews& views, AccessOrder& order)
    : function_(function), order_(order), shadows_(views.size()) {
  Table<MemoryId, std::array<bool, MannerCount>> manners(views.size());
  for (const Inst& inst : function.body) {
    if (!accesses_memory(inst.op)) continue;
    const MemoryId memory = inst.access().memory;
    manners[memory][manner_of(inst.op, writes_memory(inst.op))] = true;
    manners[memory][AtomicRead] |= inst.op == Op::AtomicCompareExchange;
    shadows_[memory].has_workgroup_atomics |=
        has_workgroup_scope(inst) && function.memory(inst).space == Space::Buffer;
    has_acquires_ |= acquires(inst);
  }
  for (const MemoryId memory : views.ids()) {
    Shadow& shadow = shadows_[memory];
    shadow.space = function.memories[memory].space;
    if (shadow.space == Space::Local || views[memory].is_status) continue;
    shadow.watched = has_acquires_ && manners[memory][AtomicWrite];
    for (const Manner manner : {Write, Read, AtomicWrite, AtomicRead}) {
      bool matters = shadow.has_workgroup_atomics;
      for (const Manner other : {Write, Read, AtomicWrite, AtomicRead}) {
        matters |= manners[memory][other] && conflict(manner, other);
      }
      if (!manners[memory][manner] || !matters) continue;
      History& history = shadow.histories[manner];
      history.slots = manner == Write ? 1 : 2;
      history.records = Bytes::zeros(views[memory].count * history.slots * sizeof(Record));
      shadow.watched = true;
    }
  }
}

void RaceDetector::access(ValueId site, std::uint64_t lane, std::uint32_t offset, bool writes) {
  const Inst& inst = function_[site];
  Shadow& shadow = shadows_[inst.access().memory];
  const Event event = {site, lane, offset, shadow.space};
  const Manner manner = manner_of(inst.op, writes);
  const std::uint64_t place = std::uint64_t{index_of(inst.access().memory)} << 32 | offset;

  if (has_acquires_ && acquires(inst)) order_.acquire(lane, shadow.space, place);
  for (const Manner other : {Write, Read, AtomicWrite, AtomicRead}) {
    History& history = shadow.histories[other];
    if (history.slots == 0) continue;
    if (conflict(manner, other)) {
      // Whatever would race with an access before this write races with the write too.
      check_all(history, event, manner == Write);
    } else if (shadow.has_workgroup_atomics && (manner == AtomicWrite || other == AtomicWrite)) {
      check_scopes(history, event);
    }
  }
  if (shadow.histories[manner].slots != 0) remember(shadow.histories[manner], event);
  if (!has_acquires_ || !writes) return;
  if (!reads_memory(inst.op)) order_.overwrite(shadow.space, place);
  if (releases(inst)) order_.release(lane, shadow.space, place);
}

void RaceDetector::check(Record earlier, const Event& event) {
  if (earlier.stamp == 0 || order_.plainly_precedes(earlier.stamp, event.lane, event.space)) return;
  const auto same_sites = [&](const Race& race) {
    return (race.earlier.site == earlier.site && race.later.site == event.site) ||
           (race.earlier.site == event.site && race.later.site == earlier.site);
  };
  if (races_.size() == kMostRaces || std::any_of(races_.begin(), races_.end(), same_sites)) return;
  if (has_acquires_ && order_.has_acquired(earlier.stamp, event.lane)) return;
  races_.push_back(
      {{earlier.site, order_.lane_of(earlier.stamp)}, {event.site, event.lane}, event.offset});
}

void RaceDetector::check_all(History& history, const Event& event, bool then_forget) {
  for (Record& record : history.at(event.offset)) {
    check(record, event);
    if (then_forget) record = {};
  }
  if (history.overflow.empty()) return;
  const auto found = history.overflow.find(event.offset);
  if (found == history.overflow.end()) return;
  for (const Record& record : found->second) check(record, event);
  if (then_forget) history.overflow.erase(found);
}

// To other workgroups, an atomic of workgroup scope is a plain access.
void RaceDetector::check_scopes(const History& history, const Event& event) {
  for (const Record& record : history.at(event.offset)) {
    if (record.stamp == 0 || order_.in_this_workgroup(record.stamp)) continue;
    if (has_workgroup_scope(function_[record.site]) || has_workgroup_scope(function_[event.site])) {
      check(record, event);
    }
  }
}

void RaceDetector::remember(History& history, const Event& event) {
  const std::span<Record> records = history.at(event.offset);
  const Record record = {order_.now(event.lane), event.site};
  for (Record& slot : records) {
    if (slot.stamp != 0 && !order_.plainly_precedes(slot.stamp, event.lane, event.space)) continue;
    slot = record;
    return;
  }
  if (has_acquires_) history.overflow[event.offset].push_back(records.back());
  records.back() = record;
}

}  // namespace vyre::interp
