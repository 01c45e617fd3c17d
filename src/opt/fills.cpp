#include "opt/fills.h"

#include <algorithm>

#include "ir/uniformity.h"
#include "lower/group_plan.h"

namespace vyre {
namespace {

bool overwrites(const Group& group, MemoryId memory) {
  const Shape& shape = group.body.memories[memory].type.shape;
  for (const ValueId id : group.body.body.ids()) {
    const Inst& inst = group.body[id];
    if (inst.op != Op::Store || inst.access().memory != memory) continue;
    const auto at = regular_subscripts(group, inst);
    if (!at || !std::equal(at->begin(), at->end(), shape.begin(),
                           [](const Subscript& s, const Dim& n) { return s.axis || n == 1; })) {
      continue;
    }
    // An axis that the store ignores may be empty. Only a row's own store happens even then.
    if (separates_points(group.domain, *at) ||
        (separates_points(group.domain, *at, group.reduced_axis) &&
         !varies_along_row(group.body, *group.reduced_axis)[id])) {
      return true;
    }
  }
  return false;
}

// Whether each lane below the buffer's length stores at its own id, and the grid has all of them.
bool overwrites(const Kernel& kernel, const Launch& launch, MemoryId memory) {
  const Function& function = kernel.function;
  const Shape& shape = function.memories[memory].type.shape;
  if (launch.kind != Launch::Kind::Grid || shape.size() != 1 || function.contains(Op::Return) ||
      launch.size != std::array<Dim, 3>{ceil_div(shape[0], kernel.workgroup[0]), 1, 1}) {
    return false;
  }
  const auto is_own_id = [&](ValueId id) {
    return function[id].op == Op::Builtin && function[id].builtin() == Builtin::GlobalIdX;
  };
  const auto is_tail_mask = [&](const Inst& condition) {
    if (condition.op != Op::Lt || !is_own_id(function.operands(condition)[0])) return false;
    const Inst& bound = function[function.operands(condition)[1]];
    return (bound.op == Op::Const && shape[0] == bound.immediate) ||
           (bound.op == Op::Dim && shape[0] == function.dims[bound.immediate]);
  };
  std::vector<bool> reaches_all = {true};
  for (const Inst& inst : function.body) {
    if (opens_scope(inst.op)) {
      reaches_all.push_back(reaches_all.back() && inst.op == Op::If &&
                            is_tail_mask(function[function.operands(inst)[0]]));
    }
    if (inst.op == Op::Else) reaches_all.back() = false;
    if (inst.op == Op::End) reaches_all.pop_back();
    if (inst.op == Op::Store && reaches_all.back() && inst.access().memory == memory &&
        function.accessed_type(inst).is_scalar() && is_own_id(function.indices(inst)[0])) {
      return true;
    }
  }
  return false;
}

bool overwrites(const Program& program, const Step& step, BufferId buffer) {
  const auto memory_in = [&](const std::vector<BufferId>& buffers) {
    return static_cast<MemoryId>(std::find(buffers.begin(), buffers.end(), buffer) -
                                 buffers.begin());
  };
  if (const auto* group = std::get_if<Group>(&step.action)) {
    return overwrites(*group, memory_in(group->buffers));
  }
  const auto* launch = std::get_if<Launch>(&step.action);
  return launch != nullptr &&
         overwrites(program.kernels[launch->kernel], *launch, memory_in(launch->buffers));
}

}  // namespace

void omit_needless_fills(Program& program) {
  // A use is covered if an earlier step of its own list, or of one around it, wrote the whole
  // buffer. A nested list may not run, so what it wrote is forgotten when it ends.
  Table<BufferId, bool> is_written(program.buffers.size(), false);
  Table<BufferId, bool> is_exposed(program.buffers.size(), false);
  const std::function<std::vector<BufferId>(const Steps&)> walk = [&](const Steps& steps) {
    std::vector<BufferId> written_here;
    const auto walk_nested = [&](const Steps& nested) {
      for (const BufferId id : walk(nested)) is_written[id] = false;
    };
    for (const Step& step : steps) {
      for_each_use(program, step, [&](BufferId id, Usage usage) {
        if (is_written[id]) return;
        if (!usage.read && overwrites(program, step, id)) {
          is_written[id] = true;
          written_here.push_back(id);
        } else if (usage.read) {
          is_exposed[id] = true;
        }
      });
      if (const auto* repeat = std::get_if<Repeat>(&step.action)) walk_nested(repeat->body);
      if (const auto* branch = std::get_if<Branch>(&step.action)) {
        walk_nested(branch->if_less);
        walk_nested(branch->otherwise);
      }
    }
    return written_here;
  };
  walk(program.steps);

  for (const Dimension& dimension : program.dimensions) {
    if (dimension.length) is_exposed[*dimension.length] = true;
  }
  for (const BufferId id : program.buffers.ids()) {
    Buffer& buffer = program.buffers[id];
    if (!is_exposed[id] && (buffer.role == Role::Temp || is_written[id])) buffer.needs_fill = false;
  }
}

}  // namespace vyre
