#include "lower/team.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "ir/reduction.h"

namespace vyre {

Val fold_by_halves(Op combiner, std::vector<Val> values) {
  // Depth first, so that a value is used up soon after it is loaded.
  const std::function<Val(std::size_t, std::size_t)> fold = [&](std::size_t first,
                                                                std::size_t stride) {
    if (first + stride >= values.size()) return values[first];
    return apply(combiner, {fold(first, 2 * stride), fold(first + stride, 2 * stride)});
  };
  return fold(0, 1);
}

Team::Team(Builder& builder, const TeamLayout& layout) : b_(builder), layout_(layout) {
  const Val local = b_.builtin(Builtin::LocalIdX);
  if (layout.interleaved) {
    slot_ = local % layout.teams;
    subgroup_ = b_.u32(0);
    lane_ = local / layout.teams;
  } else {
    slot_ = local / (layout.lanes * layout.subgroups);
    subgroup_ = local / layout.lanes % layout.subgroups;
    lane_ = local % layout.lanes;
  }
  number_ = b_.builtin(Builtin::GroupIdX) * layout.teams + slot_;
}

Guard Team::is_leader() const {
  if (layout_.lanes == 1) return std::nullopt;
  return (lane_ | subgroup_) == 0;
}

Val Team::first_position() const {
  return (subgroup_ * (layout_.runs * layout_.lanes) + lane_) * layout_.width;
}

std::vector<Val> Team::fold_own_parts(const std::vector<Partials>& stage) const {
  std::vector<Val> own;
  own.reserve(stage.size());
  for (const Partials& partials : stage) own.push_back(fold_own_blocks(partials));
  return own;
}

std::vector<Val> Team::join_parts(std::span<const Op> reductions, std::vector<Val> own) const {
  if (part_count() == 1) return own;
  // Each reduction has an array to itself, so one barrier a stage is enough.
  std::vector<Array> parts;
  for (const Val& part : own) {
    parts.push_back(declare_parts(part.scalar(), 1));
    contribute(parts.back(), part, b_.u32(0));
  }
  b_.barrier();
  for (std::size_t k = 0; k < own.size(); ++k) own[k] = fold_parts(reductions[k], parts[k]);
  return own;
}

Array Team::declare_parts(Scalar type, std::uint32_t rounds) const {
  return b_
      .declare({.name = fmt::format("parts_{}", b_.function().memories.size()),
                .space = Space::Shared,
                .type = {type, {rounds * part_count(), layout_.teams}},
                .needs_fill = false})
      .in_bounds();
}

void Team::contribute(const Array& parts, Val own, Val round) const {
  const Val position = round * part_count() + (layout_.interleaved ? lane_ : subgroup_);
  when(layout_.interleaved ? Guard() : lane_ == 0, [&] { parts.store({position, slot_}, own); });
}

// All that needs no shared memory.
Val Team::fold_own_blocks(const Partials& partials) const {
  const Op combiner = combiner_of(partials.reduction);
  const auto& runs = partials.values;
  if (combiner != Op::Add || !is_float(runs[0][0].scalar())) {
    // Order cannot matter, so each lane folds all that it has first.
    std::vector<Val> folded_runs;
    folded_runs.reserve(runs.size());
    for (const auto& run : runs) folded_runs.push_back(fold_by_halves(combiner, run));
    return fold_lanes(combiner, {fold_by_halves(combiner, folded_runs)});
  }

  const std::size_t runs_per_block = kReductionBlock / (layout_.lanes * layout_.width);
  std::vector<Val> blocks;
  for (std::size_t first = 0; first < runs.size(); first += runs_per_block) {
    std::vector<Val> elements;
    for (std::uint32_t element = 0; element < layout_.width; ++element) {
      std::vector<Val> column;
      for (std::size_t run = first; run < std::min(runs.size(), first + runs_per_block); ++run) {
        column.push_back(runs[run][element]);
      }
      elements.push_back(fold_by_halves(combiner, column));
    }
    blocks.push_back(fold_lanes(combiner, elements));
  }
  return fold_by_halves(combiner, blocks);
}

// Folds each element across the lanes, and then the elements. While there are several, partners
// split them: each sends the half that the other keeps. That halves the shuffles at every step, and
// leaves the element's bits in the lane number, to be folded last.
Val Team::fold_lanes(Op combiner, std::vector<Val> elements) const {
  if (layout_.interleaved) return elements[0];
  std::vector<std::uint32_t> element_bits;
  std::uint32_t half = layout_.lanes / 2;
  for (; half > 0 && elements.size() > 1; half /= 2) {
    const Val is_upper = (lane_ & half) != 0;
    const std::size_t kept = elements.size() / 2;
    for (std::size_t k = 0; k < kept; ++k) {
      const Val sent = select(is_upper, elements[k], elements[k + kept]);
      const Val own = select(is_upper, elements[k + kept], elements[k]);
      elements[k] = apply(combiner, {own, shuffle_xor(sent, half)});
    }
    elements.resize(kept);
    element_bits.push_back(half);
  }
  for (Val& element : elements) {
    element = subgroup_fold(combiner, element, 2 * half);
    for (const std::uint32_t bit : element_bits) {
      element = apply(combiner, {element, shuffle_xor(element, bit)});
    }
  }
  return fold_by_halves(combiner, elements);
}

Val Team::fold_parts(Op reduction, const Array& shared) const {
  const TensorType type = b_.memory(shared.id()).type;
  const std::uint32_t count = type.shape[0].evaluate({});
  const std::uint32_t lanes =
      layout_.interleaved ? 1 : std::min(std::bit_ceil(count), kSubgroupSize);
  const Val neutral = b_.constant(neutral_of(reduction, type.element));
  std::vector<Val> parts;
  for (std::uint32_t first = 0; first < count; first += lanes) {
    const Val part = lane_ % lanes + first;
    parts.push_back(select(part < count, shared.load({min(part, count - 1), slot_}), neutral));
  }
  const Op combiner = combiner_of(reduction);
  return subgroup_fold(combiner, fold_by_halves(combiner, parts), lanes);
}

}  // namespace vyre
