// A gang's elements travel as one vector in the order of memory, lane 0's first. Each access has a
// fast form for a full mask and consecutive lanes, and a general form for the rest.
#include "emit/llvm/memory.h"

#include <algorithm>

#include "emit/llvm/arithmetic.h"
#include "support/error.h"

namespace vyre::llvm {
namespace {

constexpr std::uint32_t kCacheLine = 64;

enum SpillArea : std::uint8_t { kIndexArea, kResultArea, kValueArea };

ValueType stored_type(const Placement& memory, std::uint32_t lanes = 1) {
  return ValueType::of(memory.element == Scalar::Bool ? Scalar::U8 : memory.element, lanes);
}

// Indices can then be taken as signed, even those of resting lanes beside running ones.
bool is_small(const Placement& memory) { return memory.count && *memory.count <= 1U << 30; }

bool has_uniform_address(const GangAccess& access) {
  return access.index.is_uniform() && !access.memory.is_per_lane;
}

// Where a target has no masked access, LLVM writes a branch for each element, and compiles hundreds
// of them very slowly. Few targets have one for narrow elements, and a loop serves wide lanes well.
bool suits_masked_access(const GangAccess& access, const Footprint& footprint) {
  if (access.width > 1) return false;
  if (footprint.is_consecutive()) return true;
  return is_small(access.memory) && footprint.has_small_window() &&
         size_of(access.memory.element) >= 4;
}

std::string_view load_metadata(const Placement& memory) {
  return memory.is_read_only ? kInvariant : std::string_view();
}

struct Update {
  Op combiner;
  std::string_view name;  // For both atomicrmw and llvm.vector.reduce.
};

std::optional<Update> update_of(Op op) {
  switch (op) {
    case Op::AtomicAdd: return Update{Op::Add, "add"};
    case Op::AtomicMin: return Update{Op::Min, "min"};
    case Op::AtomicMax: return Update{Op::Max, "max"};
    case Op::AtomicAnd: return Update{Op::And, "and"};
    case Op::AtomicOr: return Update{Op::Or, "or"};
    case Op::AtomicXor: return Update{Op::Xor, "xor"};
    default: return std::nullopt;
  }
}

bool has_sign(const Update& update) {
  return update.combiner == Op::Min || update.combiner == Op::Max;
}

std::string_view ordering_name(Ordering ordering, bool reads, bool writes) {
  const bool both = ordering == Ordering::AcquireRelease;
  const bool acquires = reads && (both || ordering == Ordering::Acquire);
  const bool releases = writes && (both || ordering == Ordering::Release);
  if (acquires) return releases ? "acq_rel" : "acquire";
  return releases ? "release" : "monotonic";
}

}  // namespace

Value MemoryEmitter::address_of(const Placement& memory, const Value& index) {
  return out_.offset(memory.address, stored_type(memory),
                     is_small(memory) ? index : out_.convert("zext", index, kI64));
}

Value MemoryEmitter::indices(const GangAccess& access) {
  Value index = access.index.vector(out_);
  if (!access.memory.is_per_lane) return index;
  return out_.binary("add", out_.binary("mul", index, kGangLanes), constant(counting()));
}

Value MemoryEmitter::spill_area(std::size_t area) {
  std::optional<Cell>& cell = spill_areas_[area];
  if (!cell) cell = out_.stack_cell(kI64.times(kGangLanes * Type::kMaxWidth));
  return cell->address;
}

Value MemoryEmitter::spill(const Value& vector, std::size_t area) {
  Value address = spill_area(area);
  out_.store(vector, address);
  return address;
}

void MemoryEmitter::for_each_lane(const Value& mask,
                                  const std::function<void(const Value&)>& body) {
  const Cell waiting = out_.stack_cell(kI32);
  const Label next = out_.label("lane");
  out_.store(mask, waiting);
  out_.start(next);
  const Value lanes = out_.load(waiting);
  body(first_lane(out_, lanes));
  const Value rest = out_.binary("and", lanes, out_.binary("sub", lanes, 1));
  out_.store(rest, waiting);
  out_.jump_if(out_.compare("ne", rest, 0), next);
}

void MemoryEmitter::for_each_address(const GangAccess& access,
                                     const std::function<void(const Value&, const Value&)>& body) {
  const Value table = spill(indices(access), kIndexArea);
  for_each_lane(access.mask, [&](const Value& lane) {
    body(lane, address_of(access.memory, out_.load(kI32, out_.offset(table, kI32, lane))));
  });
}

std::optional<MemoryEmitter::Regular> MemoryEmitter::find_regular(const GangAccess& access) {
  const GangValue& index = access.index;
  if (access.memory.is_per_lane) return std::nullopt;
  // In a buffer of nearly 2^32 elements, an index can wrap between lanes and stay in bounds.
  const bool can_wrap =
      access.memory.count.value_or(0) + 2 * Footprint::kLargestDistance > UINT32_MAX;
  if (index.offsets != nullptr && !can_wrap) {
    const std::optional<Footprint> footprint = Footprint::of(*index.offsets, access.width);
    if (!footprint) return std::nullopt;
    return Regular{*footprint, out_.binary("add", index.held, (*index.offsets)[0]),
                   is_full(out_, access.mask),
                   suits_masked_access(access, *footprint) ? footprint->window_owners()
                                                           : std::vector<std::uint32_t>()};
  }

  if (!access.index_may_count_up) return std::nullopt;
  const Value lanes = index.vector(out_);
  const PerLane steps = counting(access.width);
  const Value first = out_.extract(lanes, constant(kI32, 0));
  const Value counts_up = out_.compare("eq", lanes, GangValue{first, &steps}.vector(out_));
  return Regular{*Footprint::of(steps, access.width), first,
                 is_full(out_, mask_where(out_, access.mask, counts_up))};
}

Value MemoryEmitter::address_in(const GangAccess& access, const Regular& regular,
                                std::int32_t distance) {
  const Value first = address_of(access.memory, regular.first);
  return out_.offset(first, stored_type(access.memory), constant(kI32, distance));
}

// Lane 0 may be resting, with an index that has wrapped.
Value MemoryEmitter::window_address(const GangAccess& access, const Regular& regular) {
  if (is_small(access.memory)) return address_in(access, regular, regular.footprint.window_start());
  const Value skipped = first_lane(out_, access.mask);
  const Value running = address_of(access.memory, out_.binary("add", regular.first, skipped));
  return out_.offset(running, stored_type(access.memory),
                     out_.binary("sub", constant(kI32, 0), skipped));
}

Value MemoryEmitter::window_flags(const GangAccess& access, const Regular& regular) {
  Value flags = lane_flags(out_, access.mask);
  if (!regular.footprint.is_consecutive()) {
    flags = out_.concatenate(std::array{flags, constant(flags.type, 0)});
  }
  return out_.permute(flags, static_cast<std::uint32_t>(regular.owners.size()),
                      [&](std::uint32_t place) { return regular.owners[place]; });
}

std::vector<Value> MemoryEmitter::load(const GangAccess& access) {
  const Placement& memory = access.memory;
  std::vector<Value> elements;
  if (has_uniform_address(access)) {
    const Value address = address_of(memory, access.index.held);
    const Value loaded =
        out_.load(stored_type(memory, access.width), address, load_metadata(memory));
    for (std::uint32_t k = 0; k < access.width; ++k) {
      elements.push_back(access.width == 1 ? loaded : out_.extract(loaded, constant(kI32, k)));
    }
  } else {
    const Value loaded = load_gang(access);
    for (std::uint32_t k = 0; k < access.width; ++k) {
      elements.push_back(out_.permute(loaded, kGangLanes,
                                      [&](std::uint32_t lane) { return lane * access.width + k; }));
    }
  }
  if (memory.element == Scalar::Bool) elements[0] = out_.compare("ne", elements[0], 0);
  return elements;
}

Value MemoryEmitter::load_gang(const GangAccess& access) {
  const ValueType type = stored_type(access.memory, kGangLanes * access.width);
  if (access.index.is_uniform()) {
    const Value row = out_.binary("mul", access.index.held, kGangLanes);
    return out_.load(type, address_of(access.memory, row));
  }
  const std::optional<Regular> regular = find_regular(access);
  if (!regular || !(regular->footprint.has_long_runs() || regular->footprint.has_small_window())) {
    return gather(access);
  }
  const Cell result = out_.stack_cell(type);
  out_.when(
      regular->is_full, [&] { out_.store(load_full(access, *regular), result); },
      [&] {
        out_.store(regular->owners.empty() ? gather(access) : load_masked(access, *regular),
                   result);
      });
  return out_.load(result);
}

Value MemoryEmitter::load_full(const GangAccess& access, const Regular& regular) {
  const Footprint& footprint = regular.footprint;
  const auto load_at = [&](std::int32_t distance, std::uint32_t count) {
    return out_.load(stored_type(access.memory, count), address_in(access, regular, distance),
                     load_metadata(access.memory));
  };
  if (footprint.has_long_runs()) {
    std::vector<Value> runs;
    for (std::uint32_t lane = 0; lane < kGangLanes; lane += footprint.run_lanes()) {
      runs.push_back(load_at(footprint.distance(lane), footprint.run_lanes() * access.width));
    }
    return out_.concatenate(runs);
  }
  // Every lane is in bounds, so all that lies between them is too.
  const Value window = load_at(footprint.window_start(), footprint.window_size());
  if (!window.is_vector()) return out_.splat(window, kGangLanes);
  return out_.permute(window, kGangLanes * access.width,
                      [&](std::uint32_t k) { return footprint.place_in_window(k); });
}

Value MemoryEmitter::load_masked(const GangAccess& access, const Regular& regular) {
  const Value flags = window_flags(access, regular);
  const ValueType type = stored_type(access.memory, flags.type.lanes);
  const Value window =
      out_.call(fmt::format("llvm.masked.load.{}.p0", type.mangled()), type,
                {window_address(access, regular), constant(kI32, type.element().bytes()), flags,
                 Value{type, "zeroinitializer"}});
  return out_.permute(window, kGangLanes,
                      [&](std::uint32_t lane) { return regular.footprint.place_in_window(lane); });
}

Value MemoryEmitter::gather_all(const Value& addresses, ValueType element) {
  const ValueType type = element.times(kGangLanes);
  return out_.call(
      fmt::format("llvm.masked.gather.{}.{}", type.mangled(), addresses.type.mangled()), type,
      {addresses, constant(kI32, element.bytes()), constant(kI1.times(kGangLanes), 1),
       Value{type, "poison"}});
}

Value MemoryEmitter::gather(const GangAccess& access) {
  const Placement& memory = access.memory;
  if (access.width == 1) {
    // Resting lanes read element 0, so that targets without a gather need no branch for each lane.
    const Value lanes = indices(access);
    const Value safe = blend(out_, access.mask, lanes, constant(lanes.type, 0));
    return gather_all(address_of(memory, safe), stored_type(memory));
  }
  const ValueType piece = stored_type(memory, access.width);
  const Value results = spill_area(kResultArea);
  for_each_address(access, [&](const Value& lane, const Value& address) {
    out_.store(out_.load(piece, address), out_.offset(results, piece, lane));
  });
  return out_.freeze(out_.load(stored_type(memory, kGangLanes * access.width), results));
}

Value MemoryEmitter::permute(const Value& values, const Value& lanes) {
  const bool is_bool = values.type.element() == kI1;
  const Value source = is_bool ? out_.convert("zext", values, kI32) : values;
  const ValueType element = source.type.element();
  const Value safe = out_.binary("and", lanes, kGangLanes - 1);
  const Value moved = gather_all(out_.offset(spill(source, kValueArea), element, safe), element);
  return is_bool ? out_.compare("ne", moved, 0) : moved;
}

void MemoryEmitter::store(const GangAccess& access, std::span<const GangValue> elements) {
  const Placement& memory = access.memory;
  const auto stored = [&](const Value& value) {
    return out_.convert("zext", value, stored_type(memory));
  };
  if (has_uniform_address(access)) {
    const Value address = address_of(memory, access.index.held);
    for (std::uint32_t k = 0; k < access.width; ++k) {
      const Value element = stored(elements[k].scalar(out_, access.mask));
      out_.store(element, k == 0 ? address : out_.offset(address, element.type, constant(kI32, k)));
    }
    return;
  }
  std::vector<Value> vectors;
  for (const GangValue& element : elements) vectors.push_back(stored(element.vector(out_)));
  const std::uint32_t width = access.width;
  store_gang(access,
             out_.permute(out_.concatenate(vectors), kGangLanes * width,
                          [&](std::uint32_t k) { return k % width * kGangLanes + k / width; }));
}

void MemoryEmitter::store_gang(const GangAccess& access, const Value& elements) {
  if (access.index.is_uniform()) {
    const Value row = address_of(access.memory, out_.binary("mul", access.index.held, kGangLanes));
    out_.store(blend(out_, access.mask, elements, out_.load(elements.type, row)), row);
    return;
  }
  const std::optional<Regular> regular = find_regular(access);
  const auto under_any_mask = [&] {
    if (regular && !regular->owners.empty()) {
      store_masked(access, *regular, elements);
    } else {
      scatter(access, elements);
    }
  };
  if (regular && regular->footprint.has_long_runs()) {
    out_.when(regular->is_full, [&] { store_runs(access, *regular, elements); }, under_any_mask);
  } else {
    under_any_mask();
  }
}

void MemoryEmitter::store_masked(const GangAccess& access, const Regular& regular,
                                 const Value& elements) {
  const Value flags = window_flags(access, regular);
  const Value window = out_.permute(elements, flags.type.lanes, [&](std::uint32_t place) {
    return regular.owners[place] % elements.type.lanes;
  });
  out_.call(fmt::format("llvm.masked.store.{}.p0", window.type.mangled()), kVoid,
            {window, window_address(access, regular), constant(kI32, window.type.element().bytes()),
             flags});
}

void MemoryEmitter::store_runs(const GangAccess& access, const Regular& regular,
                               const Value& elements) {
  const std::uint32_t lanes = regular.footprint.run_lanes();
  for (std::uint32_t lane = 0; lane < kGangLanes; lane += lanes) {
    const Value address = address_in(access, regular, regular.footprint.distance(lane));
    const Value piece = out_.permute(elements, lanes * access.width,
                                     [&](std::uint32_t k) { return lane * access.width + k; });
    if (!access.manner.streaming || !access.memory.exceeds_cache ||
        piece.type.bytes() < kCacheLine) {
      out_.store(piece, address);
      continue;
    }
    needs_fence_ = true;
    const Value in_line =
        out_.binary("and", out_.convert("ptrtoint", address, kI32), kCacheLine - 1);
    out_.when(
        out_.compare("eq", in_line, 0),
        [&] {
          out_.emit(kVoid, "store {}, {}, align {}{}", piece.typed(), address.typed(), kCacheLine,
                    kNonTemporal);
        },
        [&] { out_.store(piece, address); });
  }
}

// A loop is as fast as the scatter instructions that exist, and far shorter than their emulation.
void MemoryEmitter::scatter(const GangAccess& access, const Value& elements) {
  const ValueType piece = stored_type(access.memory, access.width);
  const Value values = spill(elements, kValueArea);
  for_each_address(access, [&](const Value& lane, const Value& address) {
    out_.store(out_.load(piece, out_.offset(values, piece, lane)), address);
  });
}

Value MemoryEmitter::atomic(Op op, const GangAccess& access, std::span<const GangValue> operands,
                            bool needs_result) {
  const ValueType type = stored_type(access.memory);
  std::vector<Value> scalars;
  if (has_uniform_address(access)) {
    const Value address = address_of(access.memory, access.index.held);
    if (op == Op::AtomicLoad || op == Op::AtomicStore || access.mask == constant(kI32, 1)) {
      for (const GangValue& operand : operands)
        scalars.push_back(operand.scalar(out_, access.mask));
      return atomic_at(op, access, address, scalars);
    }
    if (!needs_result && update_of(op)) {
      scalars.push_back(combine_lanes(op, access, operands[0]));
      return atomic_at(op, access, address, scalars);
    }
  }

  std::vector<Value> tables;
  for (const GangValue& operand : operands) {
    tables.push_back(spill(operand.vector(out_), kValueArea + tables.size()));
  }
  for_each_address(access, [&](const Value& lane, const Value& address) {
    for (std::size_t k = 0; k < operands.size(); ++k) {
      scalars.push_back(operands[k].is_uniform()
                            ? operands[k].held
                            : out_.load(type, out_.offset(tables[k], type, lane)));
    }
    const Value old = atomic_at(op, access, address, scalars);
    if (needs_result) out_.store(old, out_.offset(spill_area(kResultArea), type, lane));
  });
  if (!needs_result) return {};
  return out_.freeze(out_.load(type.times(kGangLanes), spill_area(kResultArea)));
}

// One operand whose update does the work of every running lane's.
Value MemoryEmitter::combine_lanes(Op op, const GangAccess& access, const GangValue& operand) {
  const Update update = *update_of(op);
  const Value values = operand.vector(out_);
  const bool counts_repeats = op == Op::AtomicAdd || op == Op::AtomicXor;
  const Value neutral = counts_repeats ? constant(values.type, 0)
                                       : out_.splat(operand.scalar(out_, access.mask), kGangLanes);
  const char* sign = !has_sign(update) ? "" : is_signed(access.memory.element) ? "s" : "u";
  return out_.call(
      fmt::format("llvm.vector.reduce.{}{}.{}", sign, update.name, values.type.mangled()),
      values.type.element(), {blend(out_, access.mask, values, neutral)});
}

Value MemoryEmitter::atomic_at(Op op, const GangAccess& access, const Value& address,
                               std::span<const Value> operands) {
  const Scalar element = access.memory.element;
  const ValueType type = ValueType::of(element);
  const std::optional<Update> update = update_of(op);
  if (!access.memory.is_contended) {
    Value old = out_.load(type, address);
    if (update) {
      const std::array both = {old, operands[0]};
      out_.store(compute(out_, update->combiner, element, element, both), address);
    } else if (op == Op::AtomicCompareExchange) {
      out_.store(out_.select(out_.compare("eq", old, operands[0]), operands[1], old), address);
    } else if (op != Op::AtomicLoad) {
      out_.store(operands[0], address);
    }
    return old;
  }

  const Ordering ordering = access.manner.ordering;
  const std::string_view order = ordering_name(ordering, reads_memory(op), writes_memory(op));
  switch (op) {
    case Op::AtomicLoad:
      return out_.emit(type, "load atomic {}, {} {}, align {}", type.text(), address.typed(), order,
                       type.bytes());
    case Op::AtomicStore:
      return out_.emit(kVoid, "store atomic {}, {} {}, align {}", operands[0].typed(),
                       address.typed(), order, type.bytes());
    case Op::AtomicCompareExchange: {
      const Value pair = out_.emit(type, "cmpxchg {}, {}, {} {} {}, align {}", address.typed(),
                                   operands[0].typed(), operands[1].typed(), order,
                                   ordering_name(ordering, true, false), type.bytes());
      return out_.emit(type, "extractvalue {{ {}, i1 }} {}, 0", type.text(), pair.name);
    }
    default:
      return out_.emit(type, "atomicrmw {}{} {}, {} {}, align {}",
                       update && has_sign(*update) && !is_signed(element) ? "u" : "",
                       update ? update->name : "xchg", address.typed(), operands[0].typed(), order,
                       type.bytes());
  }
}

}  // namespace vyre::llvm
