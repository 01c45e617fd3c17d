#include "lower/spill_shared.h"

#include "ir/names.h"
#include "ir/rewriter.h"

namespace vyre {
namespace {

// Keeps every workgroup's part aligned for the widest access.
Dim part_length(const Memory& array) {
  return ceil_div(element_count(array.type.shape), Type::kMaxWidth) * Type::kMaxWidth;
}

std::vector<MemoryId> excess_arrays(const Function& function, std::uint32_t limit) {
  std::vector<MemoryId> excess;
  std::uint64_t used = 0;
  for (const MemoryId id : function.memories.ids()) {
    const Memory& array = function.memories[id];
    if (array.space != Space::Shared) continue;
    const std::uint64_t bytes =
        std::uint64_t{part_length(array).evaluate({})} * size_of(array.type.element);
    if (used + bytes <= limit) {
      used += bytes;
    } else {
      excess.push_back(id);
    }
  }
  return excess;
}

Val workgroup_number(Builder& b) {
  Val number = b.builtin(Builtin::GroupIdZ);
  for (const std::uint32_t axis : {1U, 0U}) {
    number = number * b.builtin(along(Builtin::GroupCountX, axis)) +
             b.builtin(along(Builtin::GroupIdX, axis));
  }
  return number;
}

}  // namespace

void spill_shared_arrays(Program& program, std::uint32_t limit) {
  std::optional<FreshNames> names;
  for_each_step(program.steps, [&](Step& step) {
    auto* launch = std::get_if<Launch>(&step.action);
    if (launch == nullptr) return;
    const std::vector<MemoryId> excess =
        excess_arrays(program.kernels[launch->kernel].function, limit);
    if (excess.empty()) return;
    Kernel kernel = program.kernels[launch->kernel];
    if (launch->kind != Launch::Kind::Grid) {
      throw system_failure("'{}' has more than the device's {} bytes of shared memory", kernel.name,
                           limit)
          .at(program.position_of(step.origin))
          .with_remedy("launch it with grid(...), which lets the excess move to a buffer");
    }
    if (!names) names.emplace(program);

    Table<MemoryId, std::optional<Dim>> parts(kernel.function.memories.size());
    for (const MemoryId id : excess) {
      Memory& array = kernel.function.memories[id];
      parts[id] = part_length(array);
      array.space = Space::Buffer;
      array.type.shape = {*parts[id] * launch->size[0] * launch->size[1] * launch->size[2]};
      launch->buffers.push_back(program.buffers.add({.name = names->take(array.name),
                                                     .type = array.type,
                                                     .origin = step.origin,
                                                     .needs_fill = false}));
    }
    kernel.function = rewrite(
        kernel.function, [&](Builder& b, const Inst& inst, Vals operands) -> std::optional<Val> {
          if (!accesses_memory(inst.op) || !parts[inst.access().memory]) return std::nullopt;
          std::vector<Val> moved(operands.begin(), operands.end());
          moved[0] = workgroup_number(b) * b.dim(*parts[inst.access().memory]) + moved[0];
          return b.emit(inst.op, moved, inst.type, inst.immediate);
        });
    kernel.name = names->take(kernel.name);
    launch->kernel = program.kernels.add(std::move(kernel));
  });
}

}  // namespace vyre
