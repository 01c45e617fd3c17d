#include "opt/pipeline.h"

#include <algorithm>

#include "ir/launch_plan.h"
#include "lower/change_counters.h"
#include "lower/grid_barrier.h"
#include "lower/schedule.h"
#include "opt/dead_steps.h"
#include "opt/fills.h"
#include "opt/fusion.h"
#include "opt/simplify.h"
#include "opt/stage_order.h"

namespace vyre {
namespace {

void simplify_groups(Program& program) {
  for_each_step(program.steps, [](Step& step) {
    if (auto* group = std::get_if<Group>(&step.action)) simplify(*group);
  });
}

void simplify_kernels(Program& program) {
  for (Kernel& kernel : program.kernels) simplify(kernel);
}

// Uses the size of the grids, which is final only once the Program can no longer be saved.
void simplify_launched_kernels(Program& program) {
  Table<KernelId, Extent3> max_grids(program.kernels.size(), Extent3{});
  for_each_step(program.steps, [&](const Step& step) {
    const auto* launch = std::get_if<Launch>(&step.action);
    for (std::size_t axis = 0; launch != nullptr && axis < 3; ++axis) {
      const bool is_known = launch->kind == Launch::Kind::Grid && launch->size[axis].constant();
      std::uint32_t& most = max_grids[launch->kernel][axis];
      most = std::max(most, is_known ? launch->size[axis].evaluate({}) : ~0U);
    }
  });
  for (const KernelId id : program.kernels.ids()) simplify(program.kernels[id], max_grids[id]);
}

void simplify_all(Program& program) {
  simplify_groups(program);
  simplify_kernels(program);
}

void fuse(Program& program) {
  // Chains on small tensors merge first, to be inlined whole; that lets their neighbours meet.
  for (const auto pass : {merge_groups, inline_maps, merge_groups}) {
    simplify_groups(program);
    pass(program);
    remove_dead_steps(program);
  }
  for_each_step(program.steps, [](Step& step) {
    if (auto* group = std::get_if<Group>(&step.action)) order_by_stage(*group);
  });
}

struct NamedPass {
  std::string_view name;
  void (*run)(Program&);
};

constexpr std::array<NamedPass, 3> kPasses = {
    {{"fuse", fuse}, {"simplify", simplify_all}, {"dead-steps", remove_dead_steps}}};

}  // namespace

void lower_only(Program& program, const OpRegistry& ops) { expand_calls(program, ops); }

void optimize(Program& program, const OpRegistry& ops) {
  resolve_launches(program);
  expand_calls(program, ops);
  for (const NamedPass& pass : kPasses) pass.run(program);
}

void schedule(Program& program, const OpRegistry& ops, const DeviceProfile& profile) {
  optimize(program, ops);
  schedule_groups(program, profile);
  remove_decided_branches(program);
  simplify_kernels(program);
  remove_dead_steps(program);
}

void compile(Program& program, const OpRegistry& ops, const DeviceProfile& profile,
             const Target& target) {
  optimize(program, ops);
  omit_needless_fills(program);
  add_change_counters(program);
  split_at_grid_barriers(program, target.resident_workgroups);
  simplify_launched_kernels(program);  // Proves what it can before checks are added.
  schedule_groups(program, profile);
  remove_decided_branches(program);
  legalize(program, ops, target);
  simplify_launched_kernels(program);
  remove_dead_steps(program);
}

void run_passes(Program& program, const OpRegistry& ops, const std::vector<std::string>& names) {
  resolve_launches(program);
  for (const std::string& name : names) {
    const auto* pass = std::find_if(kPasses.begin(), kPasses.end(),
                                    [&](const NamedPass& each) { return each.name == name; });
    if (name == "expand") {
      expand_calls(program, ops);
    } else if (pass != kPasses.end()) {
      pass->run(program);
    } else {
      std::string known;
      for (const std::string& each : pass_names()) known += (known.empty() ? "" : ", ") + each;
      throw bad_input("there is no pass named '{}'", name).with_remedy("the passes are " + known);
    }
  }
}

std::vector<std::string> pass_names() {
  std::vector<std::string> names = {"expand"};
  for (const NamedPass& pass : kPasses) names.emplace_back(pass.name);
  return names;
}

}  // namespace vyre
