#include "opt/stage_order.h"

#include <algorithm>

#include "ir/rewriter.h"

namespace vyre {
namespace {

bool is_reduction(const Inst& inst) { return info(inst.op).effect == Effect::Reduction; }

// A reduction gets the first stage that its operand allows. Anything else gets the stage in which
// it stands, or an earlier one that needs it. Stores never move up, so loads stay before them.
Table<ValueId, std::uint32_t> assign_stages(const Function& body) {
  Table<ValueId, std::uint32_t> stages;
  Table<ValueId, std::uint32_t> ready;  // The first stage that can use the value.
  std::uint32_t current = 0;
  for (const Inst& inst : body.body) {
    std::uint32_t first = 0;
    for (const ValueId operand : body.operands(inst)) first = std::max(first, ready[operand]);
    stages.add(is_reduction(inst) ? first : current);
    if (is_reduction(inst)) current = std::max(current, ++first);
    ready.add(first);
  }
  for (std::size_t position = body.body.size(); position > 0; --position) {
    const auto id = static_cast<ValueId>(position - 1);
    for (const ValueId operand : body.operands(body[id])) {
      stages[operand] = std::min(stages[operand], stages[id]);
    }
  }
  return stages;
}

}  // namespace

void order_by_stage(Group& group) {
  const Function& body = group.body;
  if (!group.reduced_axis || body.contains(Effect::Variable) || body.contains(Effect::Control) ||
      body.memories.size() > group.buffers.size()) {
    return;
  }
  const Table<ValueId, std::uint32_t> stages = assign_stages(body);
  std::vector<std::pair<std::uint32_t, ValueId>> order;
  order.reserve(body.body.size());
  for (const ValueId id : body.body.ids()) order.emplace_back(stages[id], id);
  std::sort(order.begin(), order.end());

  Builder builder(body);
  Rewriter rewriter(body, builder);
  for (const auto& [stage, id] : order) rewriter.copy(id);
  group.body = builder.finish();
}

}  // namespace vyre
