#include "ir/program.h"

#include "support/overloaded.h"

namespace vyre {
namespace {

template <typename StepType, typename Visit>
void for_each_child_list(StepType& step, const Visit& visit) {
  if (auto* repeat = std::get_if<Repeat>(&step.action)) visit(repeat->body);
  if (auto* branch = std::get_if<Branch>(&step.action)) {
    visit(branch->if_less);
    visit(branch->otherwise);
  }
}

// Calls `plain(buffer, usage)` for a buffer that the step uses itself, and `bound(buffers)` for
// those that it binds to a function.
template <typename StepType, typename Plain, typename Bound>
void visit_buffers(StepType& step, const Plain& plain, const Bound& bound) {
  constexpr Usage kRead = {.read = true};
  if (auto* call = std::get_if<Call>(&step.action)) {
    for (auto& operand : call->operands) {
      if (auto* buffer = std::get_if<BufferId>(&operand)) plain(*buffer, kRead);
    }
    plain(call->result, Usage{.written = true});
  } else if (auto* group = std::get_if<Group>(&step.action)) {
    bound(group->buffers);
  } else if (auto* launch = std::get_if<Launch>(&step.action)) {
    if (launch->kind == Launch::Kind::Indirect) plain(launch->grid_buffer, kRead);
    bound(launch->buffers);
  } else if (auto* repeat = std::get_if<Repeat>(&step.action)) {
    for (auto& buffer : repeat->until_unchanged) plain(buffer, kRead);
  } else if (auto* swap = std::get_if<Swap>(&step.action)) {
    plain(swap->first, Usage{true, true});
    plain(swap->second, Usage{true, true});
  }
}

}  // namespace

std::string_view name_of(Role role) {
  constexpr std::array<std::string_view, 5> kKeywords = {"in", "out", "inout", "temp", "const"};
  return kKeywords[static_cast<std::size_t>(role)];
}

std::optional<BufferId> Program::find_buffer(std::string_view name) const {
  for (const BufferId id : buffers.ids()) {
    if (buffers[id].name == name) return id;
  }
  return std::nullopt;
}

const Dimension* Program::find_dimension(std::string_view name) const {
  for (const Dimension& dimension : dimensions) {
    if (dimension.name == name) return &dimension;
  }
  return nullptr;
}

TensorType Program::type_of(const Operand& operand) const {
  return std::visit(Overloaded{[&](BufferId id) { return buffers[id].type; },
                               [](const Literal& literal) { return TensorType{literal.type}; },
                               [](const Dim&) { return TensorType{Scalar::U32}; }},
                    operand);
}

std::string Program::region_path(RegionId region) const {
  std::string path;
  for (; region != RegionId::Root; region = regions[region].parent) {
    path.insert(0, regions[region].name + (path.empty() ? "" : "/"));
  }
  return path;
}

SourcePosition Program::position_of(const Origin& origin) const {
  if (origin.line == 0 || !files.contains(origin.file)) return {};
  return {.file = files[origin.file], .line = origin.line, .column = origin.column};
}

void for_each_step(const Steps& steps, const std::function<void(const Step&)>& visit) {
  for (const Step& step : steps) {
    visit(step);
    for_each_child_list(step, [&](const Steps& children) { for_each_step(children, visit); });
  }
}

void for_each_step(Steps& steps, const std::function<void(Step&)>& visit) {
  for (Step& step : steps) {
    visit(step);
    for_each_child_list(step, [&](Steps& children) { for_each_step(children, visit); });
  }
}

void for_each_step_list(Steps& steps, const std::function<void(Steps&)>& visit) {
  for (Step& step : steps) {
    for_each_child_list(step, [&](Steps& children) { for_each_step_list(children, visit); });
  }
  visit(steps);
}

void for_each_function(Program& program, const std::function<void(Function&)>& visit) {
  for (Kernel& kernel : program.kernels) visit(kernel.function);
  for_each_step(program.steps, [&](Step& step) {
    if (auto* group = std::get_if<Group>(&step.action)) visit(group->body);
  });
}

void for_each_buffer(Step& step, const std::function<void(BufferId&)>& visit) {
  visit_buffers(
      step, [&](BufferId& buffer, Usage) { visit(buffer); },
      [&](std::vector<BufferId>& buffers) {
        for (BufferId& buffer : buffers) visit(buffer);
      });
}

void for_each_use(const Program& program, const Step& step,
                  const std::function<void(BufferId, Usage)>& visit) {
  visit_buffers(step, visit, [&](const std::vector<BufferId>& buffers) {
    const auto* group = std::get_if<Group>(&step.action);
    const Function& function =
        group ? group->body : program.kernels[std::get<Launch>(step.action).kernel].function;
    const Table<MemoryId, Usage> usage = function.usage();
    for (const MemoryId memory : IdRange<MemoryId>(buffers.size())) {
      visit(buffers[index_of(memory)], usage[memory]);
    }
  });
}

}  // namespace vyre
