#include "interp/journal.h"

#include <utility>

#include "interp/phrases.h"

namespace vyre {

std::string OutOfBoundsReport::summary() const {
  return fmt::format("out of bounds: {}, {} and {}", interp::counted(loads, "load"),
                     interp::counted(stores, "store"), interp::counted(atomics, "atomic"));
}

std::vector<Note> OutOfBoundsReport::notes() const {
  std::vector<Note> notes;
  notes.reserve(first.size());
  for (const OutOfBoundsAccess& access : first) {
    const bool flat = access.index.size() != access.shape.size();
    std::string index = interp::listed(access.index);
    if (access.width > 1)
      index += fmt::format("..{}", std::uint64_t{access.index.back()} + access.width);
    notes.push_back({fmt::format("{} {} {}{}[{}], whose shape is [{}]", access.lane,
                                 interp::verb_of(access.fault.kind), access.fault.subject,
                                 flat ? ".flat" : "", index, interp::listed(access.shape)),
                     access.position});
  }
  return notes;
}

namespace interp {

Journal::Journal(const Program& program, const InterpreterOptions& options, Mode mode)
    : program(program), options(options), mode(mode) {
  findings.counts.resize(program.regions.size());
}

void Journal::write(std::string line) {
  if (before_attempt_) {
    held_lines_.push_back(std::move(line));
  } else {
    options.print(line);
  }
}

void Journal::report(const Inst& site, Fault fault) { faults_.emplace(&site, std::move(fault)); }

std::vector<Fault> Journal::take_faults() {
  std::vector<Fault> faults;
  for (auto& [site, fault] : std::exchange(faults_, {})) faults.push_back(std::move(fault));
  return faults;
}

void Journal::begin_attempt() { before_attempt_ = findings; }

void Journal::end_attempt(bool kept) {
  if (!before_attempt_) return;
  if (!kept) findings = std::move(*before_attempt_);
  before_attempt_.reset();
  for (const std::string& line : std::exchange(held_lines_, {})) {
    if (kept) options.print(line);
  }
}

void Journal::explain(Error& error) const {
  if (error.status != ExitStatus::CheckFailed) return;
  for (const auto& [place, failed] : findings.asserts) {
    const auto [file, line, column] = place;
    error.notes.push_back({fmt::format("this assert failed {}, first in {}",
                                       counted(failed.count, "time"), failed.first_lane),
                           program.position_of({.file = file, .line = line, .column = column})});
  }
  if (findings.out_of_bounds.total() == 0) return;
  error.notes.push_back({findings.out_of_bounds.summary()});
  for (Note& note : findings.out_of_bounds.notes()) error.notes.push_back(std::move(note));
}

}  // namespace interp
}  // namespace vyre
