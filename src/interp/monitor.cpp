#include "interp/monitor.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "interp/machine.h"
#include "interp/phrases.h"
#include "ir/rewriter.h"

namespace vyre::interp {
namespace {

// Shows one lane's values, in the order in which a command lists their registers.
class ValueTexts {
 public:
  ValueTexts(const Machine& machine, std::span<const Register> registers, std::uint32_t lane)
      : machine_(machine), registers_(registers), lane_(lane) {}

  std::string next(Type type) {
    std::string text;
    for (std::uint32_t element = 0; element < type.width; ++element) {
      text += (element == 0 ? "" : ", ") +
              to_string(machine_.value(registers_[taken_++], type.scalar, lane_));
    }
    return type.is_vector() ? "(" + text + ")" : text;
  }

  std::string next_list(std::span<const ValueId> values) {
    std::string text;
    for (const ValueId id : values) {
      text += (text.empty() ? "" : ", ") + next((*machine_.code().function)[id].type);
    }
    return text;
  }

 private:
  const Machine& machine_;
  std::span<const Register> registers_;
  std::uint32_t lane_;
  std::size_t taken_ = 0;
};

}  // namespace

Monitor::Monitor(Journal& journal, const Function& function, Bindings bindings, Roster roster,
                 AccessOrder& order)
    : journal_(journal),
      function_(function),
      bindings_(std::move(bindings)),
      roster_(std::move(roster)),
      max_steps_(journal.options.max_steps.value_or(std::numeric_limits<std::uint64_t>::max())),
      reported_(function.body.size()) {
  if (options().check) races_.emplace(function, views(), order);
}

SourcePosition Monitor::position_of(const Inst& inst) const {
  return journal_.program.position_of(inst.origin);
}

// ---- Faults ----

std::vector<std::uint32_t> Monitor::index_of(const Machine& machine, const Command& command,
                                             std::uint32_t lane) const {
  std::vector<std::uint32_t> index(function_.indices(function_[command.source]).size());
  for (std::size_t axis = 0; axis < index.size(); ++axis) {
    const Register source = machine.code().operands(command)[axis];
    index[axis] = static_cast<std::uint32_t>(machine.value(source, Scalar::U32, lane).bits);
  }
  return index;
}

void Monitor::broken_claim(const Machine& machine, const Command& command, std::uint32_t lane,
                           std::string_view claim) const {
  const Inst& inst = function_[command.source];
  const MemoryView& view = views()[inst.access().memory];
  internal_error(fmt::format("in {}, {} {} {}[{}] of shape [{}], which is marked as {} but is not",
                             roster_.step, roster_.describe(machine.position_of(lane)),
                             verb_of(access_kind_of(inst.op)), view.name,
                             listed(index_of(machine, command, lane)), listed(view.shape), claim));
}

void Monitor::out_of_bounds(const Machine& machine, const Command& command, std::uint32_t lane) {
  const Inst& inst = function_[command.source];
  if (mode() == Mode::Sampled) return;
  if (inst.access().in_bounds) broken_claim(machine, command, lane, "in bounds");
  const MemoryView& view = views()[inst.access().memory];
  const auto fault = [&] {
    return Fault{access_kind_of(inst.op), std::string(view.name), inst.origin};
  };
  if (!reported_[command.source]) journal_.report(inst, fault());
  reported_[command.source] = true;
  OutOfBoundsReport& report = journal_.findings.out_of_bounds;
  ++(inst.op == Op::Load ? report.loads : inst.op == Op::Store ? report.stores : report.atomics);

  // Workgroups may be running together, but the report is that of their sequence.
  const std::uint64_t workgroup = machine.position_of(lane) / roster_.workgroup_lanes;
  const std::uint64_t rank = options().reverse ? ~workgroup : workgroup;
  const auto later = std::upper_bound(detail_ranks_.begin(), detail_ranks_.end(), rank);
  const auto place = report.first.end() - (detail_ranks_.end() - later);
  if (place - report.first.begin() == OutOfBoundsReport::kDetails) return;
  detail_ranks_.insert(later, rank);
  report.first.insert(place, {fault(), index_of(machine, command, lane), view.shape,
                              roster_.describe(machine.position_of(lane)), position_of(inst),
                              function_.accessed_type(inst).width});
  if (report.first.size() <= OutOfBoundsReport::kDetails) return;
  report.first.pop_back();
  detail_ranks_.pop_back();
}

void Monitor::fail_assert(const Machine& machine, const Command& command, std::uint32_t lane) {
  if (mode() == Mode::Sampled) return;
  const Inst& inst = function_[command.source];
  const Origin& at = inst.origin;
  if (!reported_[command.source]) {
    journal_.report(inst, {Fault::Kind::Assert, function_.texts[inst.immediate], at});
  }
  reported_[command.source] = true;
  Journal::FailedAssert& failed = journal_.findings.asserts[{at.file, at.line, at.column}];
  if (failed.count++ == 0) failed.first_lane = roster_.describe(machine.position_of(lane));
}

// ---- Print and trace ----

void Monitor::print(const Machine& machine, const Command& command, std::uint32_t lane) {
  if (!options().print) return;
  const Inst& inst = function_[command.source];
  ValueTexts values(machine, machine.code().operands(command), lane);
  std::string_view rest = function_.texts[inst.immediate];
  std::string line;
  for (const ValueId operand : function_.operands(inst)) {
    const std::size_t hole = std::min(rest.find("{}"), rest.size());
    line.append(rest.substr(0, hole)).append(values.next(function_[operand].type));
    rest.remove_prefix(std::min(hole + 2, rest.size()));
  }
  journal_.write(line.append(rest));
}

Function mark_math_for_trace(const Function& function) {
  return rewrite(function, [](Builder& b, const Inst& inst, Vals operands) -> std::optional<Val> {
    if (info(inst.op).effect != Effect::Library) return std::nullopt;
    std::vector<Val> shown(operands.begin(), operands.end());
    b.origin = {.region = inst.origin.region};
    shown.push_back(b.emit(inst.op, shown));
    b.origin = inst.origin;
    b.emit(Op::Yield, shown, {}, static_cast<std::uint64_t>(inst.op));
    return shown.back();
  });
}

void Monitor::trace(const Machine& machine, const Command& command, std::uint32_t lane) {
  const Inst& inst = function_[command.source];
  if (!options().print || inst.op == Op::Get || inst.op == Op::Print) return;
  if (inst.origin.line == 0) return;
  journal_.has_traced = true;
  if (!std::exchange(began_trace_, true)) {
    journal_.write(fmt::format("{}, {}:", roster_.step, roster_.describe(*roster_.traced)));
  }
  ValueTexts operands(machine, machine.code().operands(command), lane);
  std::string text(info(inst.op).spelling);
  if (inst.op == Op::For) {
    const bool goes_on = operands.next(Scalar::Bool) == "true";
    text += goes_on ? " " + operands.next(inst.type) : " ends";
  } else if (inst.op == Op::Yield) {
    const std::span<const ValueId> shown = function_.operands(inst);
    text = std::string(info(static_cast<Op>(inst.immediate)).spelling);
    text += " " + operands.next_list(shown.first(shown.size() - 1));
    text += " = " + operands.next_list(shown.last(1));
  } else if (inst.op == Op::Set) {
    text += " " + operands.next(function_[function_.operands(inst)[1]].type);
  } else if (accesses_memory(inst.op)) {
    text +=
        fmt::format(" {}{}", views()[inst.access().memory].name, inst.access().flat ? ".flat" : "");
    if (!function_.indices(inst).empty())
      text += "[" + operands.next_list(function_.indices(inst)) + "]";
    if (writes_memory(inst.op)) text += ", " + operands.next_list(function_.values(inst));
  } else if (inst.operand_count > 0) {
    text += " " + operands.next_list(function_.operands(inst));
  }
  if (command.result_count > 0 && inst.op != Op::Var) {
    text += " = " + ValueTexts(machine, machine.code().results(command), lane).next(inst.type);
  }
  const SourcePosition at = position_of(inst);
  const std::string file = inst.origin.file == FileId::Main ? "" : at.file + ":";
  const std::string place = fmt::format("{}{}:{}", file, at.line, at.column);
  journal_.write(fmt::format("  {:<7} {}", place, text));
}

// ---- Stopping ----

void Monitor::poll(std::uint64_t next_lane) const {
  if (!interrupted()) return;
  throw check_failed("{} was interrupted at {}", roster_.step, roster_.describe(next_lane));
}

void Monitor::note_steps(std::uint64_t steps) {
  journal_.most_steps = std::max(journal_.most_steps, steps);
}

void Monitor::stop(const Machine& machine, const Command& loop_end) const {
  Error error = interrupted() ? check_failed("{} was interrupted in this loop", roster_.step)
                              : check_failed("{} was still in this loop after {}", roster_.step,
                                             counted(max_steps_, "step"))
                                    .with_remedy("if the loop does end, raise --max-steps");
  journal_.was_stopped = true;
  error.position = position_of(function_[loop_end.source]);
  const LaneSet& lanes = machine.running();
  error.notes.push_back(
      {fmt::format("it holds {}, of which the first is {}", counted(lanes.count(), "lane"),
                   roster_.describe(machine.position_of(lanes.begin())))});
  const Table<ValueId, ValueId> partners = function_.scope_partners();
  for (std::uint32_t before = vyre::index_of(loop_end.source); before-- > 0;) {
    const auto id = static_cast<ValueId>(before);
    if (!is_loop(function_[id].op) || partners[id] < loop_end.source) continue;
    error.notes.push_back({"inside this loop", position_of(function_[id])});
  }
  throw Error(std::move(error));
}

// ---- Counts and races ----

void Monitor::count(ValueId id, std::uint64_t lanes) {
  const Inst& inst = function_[id];
  journal_.findings.counts[inst.origin.region].add(function_, inst, lanes);
}

void Monitor::count(const Machine& machine, Share share) {
  if (!options().count_ops || share.ran == 0) return;
  const std::vector<Command>& commands = machine.code().commands;
  for (std::size_t k = 0; k < commands.size(); ++k) {
    if (commands[k].silent) continue;
    const __uint128_t scaled = __uint128_t{machine.tally()[k]} * share.whole / share.ran;
    count(commands[k].source, static_cast<std::uint64_t>(scaled));
  }
}

std::string Monitor::remedy_for(const Race& race) const {
  if (roster_.is_group) return "give each point its own element, since points run in no order";
  const Inst& earlier = function_[race.earlier.site];
  const Inst& later = function_[race.later.site];
  if (info(earlier.op).effect == Effect::Atomic && info(later.op).effect == Effect::Atomic) {
    return "give both atomics device scope";
  }
  if (race.earlier.site == race.later.site)
    return "give each lane its own element, or use an atomic";
  if (race.earlier.lane / roster_.workgroup_lanes == race.later.lane / roster_.workgroup_lanes) {
    return "put a barrier() between the two accesses, or make both atomic";
  }
  return "order the workgroups with grid_barrier(), with a release and an acquire, or by a second "
         "launch";
}

void Monitor::check_races() const {
  if (!races_ || races_->races().empty()) return;
  std::vector<Note> notes;
  for (const Race& race : races_->races()) {
    const auto describe = [&](const Race::Party& party) {
      const Inst& inst = function_[party.site];
      const MemoryView& view = views()[inst.access().memory];
      return fmt::format("{} {} {}", roster_.describe(party.lane), verb_of(access_kind_of(inst.op)),
                         element_name(view.name, view.shape, race.offset));
    };
    notes.push_back({fmt::format("{}data race in {}: {}", notes.empty() ? "" : "another ",
                                 roster_.step, describe(race.later)),
                     position_of(function_[race.later.site])});
    notes.push_back({fmt::format("nothing orders that with this: {}", describe(race.earlier)),
                     position_of(function_[race.earlier.site])});
  }
  Error error = check_failed("{}", notes[0].message).at(notes[0].position);
  error.notes.assign(notes.begin() + 1, notes.end());
  throw std::move(error).with_remedy(remedy_for(races_->races()[0]));
}

}  // namespace vyre::interp
