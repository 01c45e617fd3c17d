#include "ir/tail_mask.h"

#include <algorithm>

#include "ir/rewriter.h"
#include "ir/uniformity.h"

namespace vyre {
namespace {

class TailMasker {
 public:
  TailMasker(const Kernel& kernel, const std::array<Dim, 3>& size, bool spare_workgroups)
      : kernel_(kernel),
        source_(kernel.function),
        size_(size),
        spare_workgroups_(spare_workgroups),
        builder_(source_),
        rewriter_(source_, builder_) {
    builder_.origin = kernel.origin;
  }

  // Every axis in use is tested, even one without a tail, as the test proves accesses in bounds.
  Function skip_tail_lanes() {
    Val inside;
    for (std::uint32_t axis = 0; axis < 3; ++axis) {
      if (size_[axis] != 1 || has_tail(axis)) require(inside, global_id(axis), axis);
    }
    if (!inside.is_placed()) return source_;
    builder_.when(inside, [&] {
      for (const ValueId id : source_.body.ids()) rewriter_.copy(id);
    });
    return builder_.finish();
  }

  Function mask_each_access() {
    Val lane_inside;
    Val workgroup_inside;
    for (std::uint32_t axis = 0; axis < 3; ++axis) {
      if (has_tail(axis)) require(lane_inside, global_id(axis), axis);
      if (!spare_workgroups_) continue;
      const Val group = builder_.builtin(along(Builtin::GroupIdX, axis));
      require(workgroup_inside, group * kernel_.workgroup[axis], axis);
    }
    if (!lane_inside.is_placed()) return source_;

    const UniformityFacts facts = analyse_uniformity(kernel_);
    for (const ValueId id : source_.body.ids()) {
      const Inst& inst = source_[id];
      const bool in_buffer =
          accesses_memory(inst.op) && source_.memory(inst).space == Space::Buffer;
      if (!in_buffer && info(inst.op).effect != Effect::Report) {
        rewriter_.copy(id);
        continue;
      }
      const bool common = inst.op == Op::Load &&
                          std::max(facts.value[id], facts.control[id]) <= Uniformity::Workgroup;
      // A load that the whole grid makes is the same mistake, or none, in a spare workgroup.
      const bool universal = std::max(facts.value[id], facts.control[id]) == Uniformity::Grid;
      copy_under(!common ? lane_inside : universal ? Val() : workgroup_inside, id);
    }
    return builder_.finish();
  }

 private:
  bool has_tail(std::uint32_t axis) const {
    return spare_workgroups_ || !size_[axis].is_multiple_of(kernel_.workgroup[axis]);
  }

  Val global_id(std::uint32_t axis) { return builder_.builtin(along(Builtin::GlobalIdX, axis)); }

  void require(Val& condition, Val position, std::uint32_t axis) {
    const Val inside = position < builder_.dim(size_[axis]);
    condition = condition.is_placed() ? condition && inside : inside;
  }

  void copy_under(Val condition, ValueId id) {
    const Inst& inst = source_[id];
    builder_.origin = inst.origin;
    if (!condition.is_placed()) {
      rewriter_.copy(id);
    } else if (inst.type.is_void()) {
      builder_.when(condition, [&] { rewriter_.copy(id); });
    } else {
      const std::vector<Val> zeros(inst.type.width, builder_.constant({inst.type.scalar, 0}));
      const Val masked =
          builder_.guarded(condition, [&] { return rewriter_.copy(id); }, pack(zeros));
      rewriter_.replace(id, masked);
    }
  }

  const Kernel& kernel_;
  const Function& source_;
  const std::array<Dim, 3>& size_;
  bool spare_workgroups_;
  Builder builder_;
  Rewriter rewriter_;
};

}  // namespace

bool lanes_cooperate(const Function& kernel) {
  return kernel.contains(Effect::Synchronise) || kernel.contains(Effect::Subgroup) ||
         std::any_of(kernel.memories.begin(), kernel.memories.end(),
                     [](const Memory& memory) { return memory.space == Space::Shared; });
}

Function mask_tail_lanes(const Kernel& kernel, const std::array<Dim, 3>& size,
                         bool spare_workgroups) {
  TailMasker masker(kernel, size, spare_workgroups);
  return lanes_cooperate(kernel.function) ? masker.mask_each_access() : masker.skip_tail_lanes();
}

}  // namespace vyre
