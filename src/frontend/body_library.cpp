// Built-in functions that are made of several instructions, and elementwise ops on scalars.
#include <algorithm>

#include "frontend/body.h"
#include "ir/graph_builder.h"

namespace vyre::frontend {
namespace {

// The op's own definition, as a routine, if on scalars that is one group.
std::optional<Function> routine_of(const OpRegistry& ops, const OpDef& op, Vals arguments) {
  Program program;
  FreshNames names;
  GraphBuilder graph(program, program.steps, names, ops);
  std::vector<Operand> operands;
  for (const Val& argument : arguments) operands.emplace_back(graph.temp({argument.scalar()}));
  graph.call(op.name, std::move(operands));
  expand_calls(program, ops);
  auto* group = program.steps.size() == 1 ? std::get_if<Group>(&program.steps[0].action) : nullptr;
  if (group == nullptr || !group->domain.empty()) return std::nullopt;

  Function routine = std::move(group->body);
  for (Inst& inst : routine.body) {
    inst.origin = {};
    if (inst.op != Op::Load && inst.op != Op::Store) continue;
    const bool is_load = inst.op == Op::Load;
    inst.immediate = is_load ? index_of(group->buffers[index_of(inst.access().memory)]) : 0;
    inst.op = is_load ? Op::Param : Op::Yield;
  }
  routine.memories = {};
  return routine;
}

}  // namespace

std::optional<Value> Body::derived_call(const std::string& name, Terms arguments,
                                        const Location& where) {
  if (std::find(kDerivedFunctions.begin(), kDerivedFunctions.end(), name) ==
      kDerivedFunctions.end()) {
    return std::nullopt;
  }
  const auto apply = [&](Op op, std::vector<Term> operands) {
    return Term{instruction(op, std::move(operands), where), where};
  };
  const auto u32 = [&](std::uint32_t value) { return Term{builder_.u32(value), where}; };
  if (name == "clamp") {
    require_count(name, 3, arguments.size(), where);
    return apply(Op::Min, {apply(Op::Max, {arguments[0], arguments[1]}), arguments[2]}).value;
  }
  if (name == "subgroup_any" || name == "subgroup_all") {
    require_count(name, 1, arguments.size(), where);
    const Term condition = {scalar_as(arguments[0], Scalar::Bool), where};
    if (name == "subgroup_any")
      return apply(Op::Ne, {apply(Op::Ballot, {condition}), u32(0)}).value;
    return apply(Op::Eq, {apply(Op::Ballot, {apply(Op::Not, {condition})}), u32(0)}).value;
  }

  // A lane with no source that far away keeps its own value.
  require_count(name, 2, arguments.size(), where);
  const bool is_up = name == "subgroup_shuffle_up";
  const Term lane = {builder_.builtin(Builtin::LaneId), where};
  const Term distance = {scalar_as(arguments[1], Scalar::U32), where};
  const Term room = is_up ? lane : apply(Op::Sub, {u32(kSubgroupSize - 1), lane});
  const Term source = apply(Op::Select, {apply(Op::Le, {distance, room}),
                                         apply(is_up ? Op::Sub : Op::Add, {lane, distance}), lane});
  return apply(Op::Shuffle, {arguments[0], source}).value;
}

std::optional<Value> Body::op_call(const std::string& name, Terms arguments,
                                   const Location& where) {
  const OpDef* op = context_.ops == nullptr ? nullptr : context_.ops->find(name);
  const auto is_array = [](const Term& term) { return term.as<StoragePtr>() != nullptr; };
  if (op == nullptr || !op->attributes.empty() || op->operands.size() != 1 ||
      !context_.declarations.find(name).empty() ||
      std::any_of(arguments.begin(), arguments.end(), is_array)) {
    return std::nullopt;
  }
  require_count(name, 1, arguments.size(), where);
  std::vector<Val> parts = elements(arguments[0]);
  const std::optional<Function> routine =
      located(where, [&] { return routine_of(*context_.ops, *op, Vals(parts).first(1)); });
  if (!routine) return std::nullopt;
  for (Val& part : parts) {
    const auto nested = context_.descend(where, routine->body.size());
    builder_.origin = context_.origin_of(where);
    const Inst& yield = *(routine->body.end() - 1);
    part = probed_effects_ != nullptr
               ? stand_in(routine->body[routine->operands(yield).front()].type.scalar)
               : builder_.call(*routine, {&part, 1}).front();
  }
  return scalar_or_vector(std::move(parts));
}

}  // namespace vyre::frontend
