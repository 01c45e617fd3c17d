// The Machine's loads, stores and atomics. Every access is checked, whatever the compiler claims.
#include <algorithm>
#include <array>
#include <utility>

#include "interp/elements.h"
#include "interp/machine.h"
#include "interp/monitor.h"

namespace vyre::interp {
namespace {

// Adds one axis to the offsets, and tells whether any index in the span reaches `limit`.
bool add_axis(std::uint32_t* offsets, const std::byte* indices, const LaneSet& lanes,
              std::uint32_t stride, std::uint32_t limit) {
  const std::size_t end = lanes.end();
  std::uint32_t outside = 0;
#pragma omp simd reduction(| : outside)
  for (std::size_t lane = lanes.begin(); lane < end; ++lane) {
    const auto index = element_at<std::uint32_t>(indices, lane);
    outside |= index >= limit ? ~0U : 0U;
    offsets[lane] += index * stride;
  }
  return outside != 0;
}

void count_from(std::uint32_t* offsets, const LaneSet& lanes, std::uint32_t base, bool by_lane) {
  const std::uint32_t lane_bits = by_lane ? ~0U : 0U;
  std::uint32_t* const span = offsets + lanes.begin();
  const std::size_t count = lanes.end() - lanes.begin();
  std::uint32_t lane = lanes.begin();
#pragma omp simd linear(lane)
  for (std::size_t k = 0; k < count; ++k) span[k] = base + (lane++ & lane_bits);
}

bool are_consecutive(const std::uint32_t* offsets, const LaneSet& lanes) {
  const std::uint32_t* const span = offsets + lanes.begin();
  const std::size_t count = lanes.count();
  if (lanes.empty() || !lanes.is_dense() || span[count - 1] - span[0] != count - 1) return false;
  std::uint32_t differences = 0;
#pragma omp simd reduction(| : differences)
  for (std::size_t k = 1; k < count; ++k) differences |= span[k] - span[k - 1] - 1;
  return differences == 0;
}

}  // namespace

struct Machine::Footprint {
  std::byte* data = nullptr;
  std::uint32_t width = 1;
  std::uint32_t element_step = 1;  // From one element of a wide access to the next.
  // Those that are in bounds. offsets_ has their first elements.
  const LaneSet* lanes = nullptr;
  // Set instead of offsets_ for a load that every lane makes from one place.
  std::optional<std::uint32_t> only_offset;
  bool watched = false;
};

Machine::Footprint Machine::locate(const Command& command) {
  const Inst& inst = code_.source(command);
  const Access access = inst.access();
  const MemoryView& view = monitor_.views()[access.memory];
  const bool is_local = code_.function->memory(inst).space == Space::Local;
  const std::span<const Register> indices =
      code_.operands(command).first(code_.function->indices(inst).size());
  Footprint footprint = {.data = memories_[access.memory],
                         .width = code_.function->accessed_type(inst).width,
                         .element_step = is_local ? capacity_ : 1,
                         .lanes = &running_,
                         .watched = !command.silent && monitor_.watches(access.memory)};

  std::array<std::uint32_t, kMaxRank> limits{};
  std::array<std::uint32_t, kMaxRank> strides{};
  std::uint32_t base = 0;
  bool uniform = !is_local;
  bool may_be_outside = false;
  std::uint32_t stride = footprint.element_step;
  for (std::size_t axis = indices.size(); axis-- > 0;) {
    const auto extent = access.flat ? static_cast<std::uint32_t>(view.count) : view.shape[axis];
    const std::uint32_t overhang = axis + 1 == indices.size() ? footprint.width - 1 : 0;
    limits[axis] = extent - std::min(extent, overhang);
    strides[axis] = std::exchange(stride, stride * extent);
    const Cell& index = cells_[indices[axis]];
    uniform &= index.uniform;
    if (!index.uniform) continue;
    base += element_at<std::uint32_t>(index.data, 0) * strides[axis];
    may_be_outside |= element_at<std::uint32_t>(index.data, 0) >= limits[axis];
  }

  const bool must_be_aligned = access.aligned && footprint.width > 1 && !is_local;
  if (uniform && !may_be_outside && !footprint.watched && inst.op == Op::Load &&
      (!must_be_aligned || base % footprint.width == 0)) {
    footprint.only_offset = base;
    return footprint;
  }
  count_from(offsets_.data(), running_, base, is_local);
  for (std::size_t axis = 0; axis < indices.size(); ++axis) {
    const Cell& index = cells_[indices[axis]];
    if (index.uniform) continue;
    may_be_outside |= add_axis(offsets_.data(), index.data, running_, strides[axis], limits[axis]);
  }
  if (may_be_outside) {
    drop_outsiders(command, std::span(limits).first(indices.size()));
    footprint.lanes = &inside_;
  }
  if (must_be_aligned) {
    footprint.lanes->for_each(false, [&](std::uint32_t lane) {
      if (offsets_[lane] % footprint.width != 0)
        monitor_.broken_claim(*this, command, lane, "aligned");
    });
  }
  return footprint;
}

void Machine::drop_outsiders(const Command& command, std::span<const std::uint32_t> limits) {
  const std::span<const Register> indices = code_.operands(command);
  inside_ = running_;
  running_.for_each(reverse_, [&](std::uint32_t lane) {
    for (std::size_t axis = 0; axis < limits.size(); ++axis) {
      if (element_at<std::uint32_t>(cells_[indices[axis]].of(lane), 0) < limits[axis]) continue;
      inside_.remove(lane);
      if (!command.silent) monitor_.out_of_bounds(*this, command, lane);
      return;
    }
  });
}

void Machine::watch(const Command& command, const Footprint& footprint) {
  if (!footprint.watched) return;
  RaceDetector& races = monitor_.races();
  footprint.lanes->for_each(reverse_, [&](std::uint32_t lane) {
    for (std::uint32_t element = 0; element < footprint.width; ++element) {
      races.access(command.source, position_of(lane), offsets_[lane] + element,
                   command.kind == Command::Kind::Store);
    }
  });
}

void Machine::load(const Command& command) {
  const Footprint footprint = locate(command);
  watch(command, footprint);
  const LaneSet& lanes = *footprint.lanes;
  const std::uint32_t* const offsets = offsets_.data();
  const bool uniform = footprint.only_offset.has_value();
  const bool consecutive = !uniform && are_consecutive(offsets, lanes);
  const std::size_t begin = uniform ? 0 : running_.begin();
  const std::size_t count = uniform ? 1 : running_.end() - begin;

  for (std::size_t element = 0; element < footprint.width; ++element) {
    Cell& result = cells_[code_.results(command)[element]];
    const std::size_t size = result.element_size;
    if (lanes.count() != running_.count()) std::memset(result.at(begin), 0, count * size);
    const std::size_t shift = element * footprint.element_step;
    if (uniform) {
      copy_element(result.data, footprint.data + (*footprint.only_offset + shift) * size,
                   result.element_size);
    } else if (consecutive) {
      std::memcpy(result.at(lanes.begin()),
                  footprint.data + (offsets[lanes.begin()] + shift) * size, lanes.count() * size);
    } else {
      with_element(result.element_size, [&]<typename Element>(Element) {
        lanes.for_each(false, [=, to = result.data, from = footprint.data](std::uint32_t lane) {
          set_element(to, lane, element_at<Element>(from, offsets[lane] + shift));
        });
      });
    }
    const void* const loaded = result.at(begin);
    if (command.function != nullptr) command.function(result.at(begin), &loaded, count);
    result.mark(uniform);
  }
}

void Machine::store(const Command& command) {
  const Footprint footprint = locate(command);
  watch(command, footprint);
  const LaneSet& lanes = *footprint.lanes;
  if (lanes.empty()) return;
  const std::span<const Register> values = code_.operands(command).last(footprint.width);
  const std::uint32_t size = cells_[values[0]].element_size;
  const std::size_t begin = lanes.begin();
  const std::uint32_t* const offsets = offsets_.data();

  if (footprint.width == 1 && are_consecutive(offsets, lanes)) {
    const void* const from = varying(values[0]).at(begin);
    std::byte* const to = footprint.data + std::size_t{offsets[begin]} * size;
    if (command.function != nullptr) return command.function(to, &from, lanes.count());
    std::memcpy(to, from, std::size_t{lanes.count()} * size);
    return;
  }

  std::array<const std::byte*, Type::kMaxWidth> arrays{};
  converted_.resize(std::max(converted_.size(), values.size() * capacity_));
  for (std::size_t element = 0; element < values.size(); ++element) {
    arrays[element] = varying(values[element]).data;
    if (command.function == nullptr) continue;
    auto* const to = reinterpret_cast<std::byte*>(&converted_[element * capacity_]);
    const void* const from = std::exchange(arrays[element], to) + begin * size;
    command.function(to + begin * size, &from, lanes.end() - begin);
  }
  with_element(size, [&]<typename Element>(Element) {
    lanes.for_each(reverse_, [&arrays, footprint, offsets](std::uint32_t lane) {
      for (std::size_t element = 0; element < footprint.width; ++element) {
        set_element(footprint.data, offsets[lane] + element * footprint.element_step,
                    element_at<Element>(arrays[element], lane));
      }
    });
  });
}

void Machine::atomic(const Command& command) {
  const Footprint footprint = locate(command);
  const Inst& inst = code_.source(command);
  const std::uint32_t size = size_of(code_.function->accessed_type(inst).scalar);
  const std::span<const Register> values =
      code_.operands(command).last(value_operand_count(inst.op));
  std::byte* const old = inst.type.is_void() ? nullptr : set_varying(code_.results(command)[0]);
  if (old != nullptr) std::memset(old, 0, std::size_t{running_.end()} * size);

  footprint.lanes->for_each(reverse_, [&](std::uint32_t lane) {
    std::byte* const place = footprint.data + std::size_t{offsets_[lane]} * size;
    if (old != nullptr) copy_element(old + std::size_t{lane} * size, place, size);
    const bool writes = inst.op == Op::AtomicCompareExchange
                            ? std::memcmp(place, cells_[values[0]].of(lane), size) == 0
                            : inst.op != Op::AtomicLoad;
    if (command.function != nullptr) {
      const std::array<const void*, 2> operands = {place, cells_[values[0]].of(lane)};
      command.function(place, operands.data(), 1);
    } else if (writes) {
      copy_element(place, cells_[values.back()].of(lane), size);
    }
    if (footprint.watched) {
      monitor_.races().access(command.source, position_of(lane), offsets_[lane], writes);
    }
  });
}

}  // namespace vyre::interp
