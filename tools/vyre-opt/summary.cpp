#include "vyre-opt/summary.h"

#include <set>

#include "common/program_options.h"
#include "support/overloaded.h"

namespace vyre {
namespace {

struct StepSummary {
  std::string_view kind;
  std::string detail;
  std::vector<std::string> reads;
  std::vector<std::string> writes;
  std::vector<std::string> regions;
  std::set<std::uint32_t> lines;  // Of the main file.
  std::vector<std::pair<std::string_view, const Steps*>> children;
};

std::string launch_detail(const Program& program, const Launch& launch) {
  const Kernel& kernel = program.kernels[launch.kernel];
  const std::string text = fmt::format("{} workgroup({}, {}, {})", kernel.name, kernel.workgroup[0],
                                       kernel.workgroup[1], kernel.workgroup[2]);
  const std::string size = fmt::format("({}, {}, {})", to_string(launch.size[0]),
                                       to_string(launch.size[1]), to_string(launch.size[2]));
  switch (launch.kind) {
    case Launch::Kind::Inferred: return text + " over its largest buffer";
    case Launch::Kind::Over: return text + " over " + size;
    case Launch::Kind::Grid: return text + " grid" + size;
    case Launch::Kind::Indirect: break;
  }
  return fmt::format("{} indirect({})", text, program.buffers[launch.grid_buffer].name);
}

void add_origins(const Program& program, const Step& step, const Function* function,
                 StepSummary& summary) {
  std::set<RegionId> seen = {RegionId::Root};
  std::set<std::string> paths;
  const auto add = [&](const Origin& origin) {
    if (origin.file == FileId::Main && origin.line != 0) summary.lines.insert(origin.line);
    if (!seen.insert(origin.region).second) return;
    std::string path = program.region_path(origin.region);
    if (paths.insert(path).second) summary.regions.push_back(std::move(path));
  };
  if (function != nullptr) {
    for (const Inst& inst : function->body) add(inst.origin);
  }
  add(step.origin);
}

StepSummary summarize(const Program& program, const Step& step) {
  StepSummary summary;
  const Function* function = nullptr;
  std::visit(Overloaded{[&](const Call& call) { summary = {"call", call.op}; },
                        [&](const Group& group) {
                          summary = {"group", to_string(group.domain)};
                          if (group.reduced_axis)
                            summary.detail += fmt::format(" reducing axis {}", *group.reduced_axis);
                          function = &group.body;
                        },
                        [&](const Launch& launch) {
                          summary = {"launch", launch_detail(program, launch)};
                          function = &program.kernels[launch.kernel].function;
                        },
                        [&](const Repeat& repeat) {
                          summary = {"repeat", to_string(repeat.count)};
                          if (!repeat.until_unchanged.empty()) summary.detail += " until unchanged";
                          summary.children = {{"body", &repeat.body}};
                        },
                        [&](const Branch& branch) {
                          summary = {"if", fmt::format("{} < {}", to_string(branch.left),
                                                       to_string(branch.right))};
                          summary.children = {{"then", &branch.if_less},
                                              {"else", &branch.otherwise}};
                        },
                        [&](const Swap& swap) {
                          summary = {"swap", join({program.buffers[swap.first].name,
                                                   program.buffers[swap.second].name})};
                        }},
             step.action);
  for_each_use(program, step, [&](BufferId buffer, Usage usage) {
    if (usage.read) summary.reads.push_back(program.buffers[buffer].name);
    if (usage.written) summary.writes.push_back(program.buffers[buffer].name);
  });
  add_origins(program, step, function, summary);
  return summary;
}

// "3-5, 9"
std::vector<std::string> line_ranges(const std::set<std::uint32_t>& lines) {
  std::vector<std::string> ranges;
  for (const std::uint32_t line : lines) {
    if (!lines.contains(line - 1)) {
      ranges.push_back(std::to_string(line));
    } else if (!lines.contains(line + 1)) {
      ranges.back() += fmt::format("-{}", line);
    }
  }
  return ranges;
}

void explain_steps(const Program& program, const Steps& steps, const std::string& indent,
                   std::string& text) {
  for (const Step& step : steps) {
    const StepSummary summary = summarize(program, step);
    text += fmt::format("{}{} {}\n", indent, summary.kind, summary.detail);
    const auto list = [&](std::string_view label, const std::vector<std::string>& items) {
      if (!items.empty()) text += fmt::format("{}  {:<8}{}\n", indent, label, join(items));
    };
    if (summary.children.empty()) {
      list("reads", summary.reads);
      list("writes", summary.writes);
      list("regions", summary.regions);
      list("lines", line_ranges(summary.lines));
    }
    for (const auto& [label, children] : summary.children) {
      if (label == "else" && !children->empty()) text += indent + "else\n";
      explain_steps(program, *children, indent + "  ", text);
    }
  }
}

Json steps_json(const Program& program, const Steps& steps) {
  return Json::array(steps, [&](const Step& step) {
    const StepSummary summary = summarize(program, step);
    Json entry = Json::object({{"kind", summary.kind},
                               {"detail", summary.detail},
                               {"reads", Json::array(summary.reads)},
                               {"writes", Json::array(summary.writes)},
                               {"regions", Json::array(summary.regions)},
                               {"lines", Json::array(summary.lines)}});
    for (const auto& [label, children] : summary.children) {
      entry.add(label, steps_json(program, *children));
    }
    return entry;
  });
}

}  // namespace

std::string explain(const Program& program) {
  std::string text;
  explain_steps(program, program.steps, "", text);
  return text.empty() ? "no steps\n" : text;
}

Json explain_json(const Program& program) { return steps_json(program, program.steps); }

Statistics statistics_of(const Program& program) {
  Statistics all = {
      {{"calls"}, {"groups"}, {"launches"}, {"kernels"}, {"instructions"}, {"temps"}}};
  auto& [calls, groups, launches, kernels, instructions, temps] = all;
  std::vector<const Step*> steps;
  for_each_step(program.steps, [&](const Step& step) { steps.push_back(&step); });
  for (const Step* step : steps) {
    if (std::holds_alternative<Call>(step->action)) ++calls.value;
    if (std::holds_alternative<Launch>(step->action)) ++launches.value;
    if (const auto* group = std::get_if<Group>(&step->action)) {
      ++groups.value;
      instructions.value += group->body.body.size();
    }
  }
  kernels.value = program.kernels.size();
  for (const Kernel& kernel : program.kernels) instructions.value += kernel.function.body.size();
  for (const Buffer& buffer : program.buffers) temps.value += buffer.role == Role::Temp ? 1 : 0;
  return all;
}

std::string statistics_table(const Statistics& before, const Statistics& after) {
  std::string text = fmt::format("{:<14}{:>10}{:>10}\n", "", "before", "after");
  for (std::size_t i = 0; i < before.size(); ++i) {
    text += fmt::format("{:<14}{:>10}{:>10}\n", before[i].name, before[i].value, after[i].value);
  }
  return text;
}

Json statistics_json(const Statistics& before, const Statistics& after) {
  const auto object = [](const Statistics& statistics) {
    Json entry = Json::object({});
    for (const Statistic& statistic : statistics) entry.add(statistic.name, statistic.value);
    return entry;
  };
  return Json::object({{"before", object(before)}, {"after", object(after)}});
}

}  // namespace vyre
