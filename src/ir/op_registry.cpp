#include "ir/op_registry.h"

#include <algorithm>

#include "ir/graph_builder.h"
#include "ir/rewriter.h"

namespace vyre {
namespace {

bool reads_its_result(const Call& call) {
  return std::any_of(call.operands.begin(), call.operands.end(), [&](const Operand& operand) {
    const auto* buffer = std::get_if<BufferId>(&operand);
    return buffer && *buffer == call.result;
  });
}

class CallExpander {
 public:
  CallExpander(Program& program, const OpRegistry& ops)
      : program_(program), ops_(ops), names_(program) {
    for (const RegionId id : program.regions.ids()) {
      const Region& region = program.regions[id];
      if (id != RegionId::Root) regions_.try_emplace({region.parent, region.name}, id);
    }
  }

  void expand(Steps& steps) {
    Steps expanded;
    expanded.reserve(steps.size());
    for (Step& step : steps) {
      auto* call = std::get_if<Call>(&step.action);
      if (!call) {
        expanded.push_back(std::move(step));
        continue;
      }
      Steps definition = define(std::move(*call), step.origin);
      for_each_step_list(definition, [&](Steps& inner) { expand(inner); });
      std::move(definition.begin(), definition.end(), std::back_inserter(expanded));
    }
    steps = std::move(expanded);
  }

 private:
  Steps define(Call call, const Origin& origin) {
    const OpDef& op = ops_.get(call.op);
    Steps steps;
    GraphBuilder graph(program_, steps, names_, ops_);
    graph.origin = origin;
    graph.origin.region = region(origin.region, op.name);

    const BufferId result = call.result;
    if (reads_its_result(call)) call.result = graph.temp(program_.buffers[result].type);
    op.expand(graph, call);
    if (call.result != result) graph.copy(call.result, result);
    return steps;
  }

  // Calls of one op from one Region share a Region; their lines tell them apart.
  RegionId region(RegionId parent, const std::string& name) {
    const auto [entry, is_new] = regions_.try_emplace({parent, name});
    if (is_new) entry->second = program_.regions.add({name, parent});
    return entry->second;
  }

  Program& program_;
  const OpRegistry& ops_;
  FreshNames names_;
  std::map<std::pair<RegionId, std::string>, RegionId> regions_;
};

}  // namespace

void OpRegistry::add(OpDef op) {
  std::string name = op.name;
  if (find(name)) throw bad_input("there is already an op called '{}'", name);
  ops_.emplace(std::move(name), std::move(op));
}

const OpDef* OpRegistry::find(std::string_view name) const {
  const auto entry = ops_.find(name);
  return entry == ops_.end() ? nullptr : &entry->second;
}

const OpDef& OpRegistry::get(std::string_view name) const {
  if (const OpDef* op = find(name)) return *op;
  throw bad_input("there is no op called '{}'", name)
      .with_remedy("vyre-build --list-ops lists them");
}

void expand_calls(Program& program, const OpRegistry& ops) {
  CallExpander expander(program, ops);
  for_each_step_list(program.steps, [&](Steps& steps) { expander.expand(steps); });
}

Function expand_math(const Function& function, const OpRegistry& ops) {
  if (!function.contains(Effect::Library)) return function;
  return rewrite(function, [&](Builder& b, const Inst& inst, Vals operands) -> std::optional<Val> {
    if (info(inst.op).effect != Effect::Library) return std::nullopt;
    const Scalar wide = widened(inst.type.scalar);
    std::vector<Val> arguments;
    for (const Val& operand : operands) arguments.push_back(cast(wide, operand));
    return cast(inst.type.scalar, b.call(ops.math(inst.op, wide), arguments).front());
  });
}

}  // namespace vyre
