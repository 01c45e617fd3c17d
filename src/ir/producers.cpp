#include "ir/producers.h"

#include <algorithm>
#include <set>

#include "ir/launch_plan.h"

namespace vyre {
namespace {

using Producers = std::unordered_map<const Step*, Producer>;

std::vector<BufferId> written_by(const Program& program, const Step& step) {
  std::set<BufferId> written;
  const auto add = [&](const Step& each) {
    for_each_use(program, each, [&](BufferId id, Usage usage) {
      if (usage.written) written.insert(id);
    });
  };
  add(step);
  if (const auto* repeat = std::get_if<Repeat>(&step.action)) for_each_step(repeat->body, add);
  return {written.begin(), written.end()};
}

// A launch that fills rows as it counts them is rerun together with the loop around it.
void add_producer(const Program& program, const Step& step, const Step* loop, Producers& found) {
  Producer producer;
  bool fills_rows = false;
  const std::vector<BufferId> written = written_by(program, step);
  for (const Dimension& dimension : program.dimensions) {
    if (std::find(written.begin(), written.end(), dimension.length) == written.end()) continue;
    std::vector<BufferId> rows;
    for_each_use(program, step, [&](BufferId id, Usage) {
      if (mentions(program.buffers[id].type.shape, dimension.name)) rows.push_back(id);
    });
    fills_rows |= !rows.empty();
    producer.lengths.push_back({&dimension, std::move(rows)});
  }
  if (producer.lengths.empty()) return;
  const Step& whole = fills_rows && loop != nullptr ? *loop : step;
  if (fills_rows) producer.written = written_by(program, whole);
  found.emplace(&whole, std::move(producer));
}

void add_producers(const Program& program, const Steps& steps, const Step* loop, Producers& found) {
  for (const Step& step : steps) {
    if (const auto* repeat = std::get_if<Repeat>(&step.action)) {
      add_producers(program, repeat->body, loop != nullptr ? loop : &step, found);
    } else if (const auto* branch = std::get_if<Branch>(&step.action)) {
      add_producers(program, branch->if_less, loop, found);
      add_producers(program, branch->otherwise, loop, found);
    } else {
      add_producer(program, step, loop, found);
    }
  }
}

}  // namespace

Producers find_producers(const Program& program) {
  Producers found;
  if (std::any_of(program.dimensions.begin(), program.dimensions.end(),
                  [](const Dimension& dimension) { return dimension.length.has_value(); })) {
    add_producers(program, program.steps, nullptr, found);
  }
  return found;
}

}  // namespace vyre
