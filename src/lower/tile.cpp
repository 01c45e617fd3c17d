#include "lower/tile.h"

#include "ir/reduction.h"

namespace vyre {
namespace {

ValueId successor(ValueId id) { return static_cast<ValueId>(index_of(id) + 1); }

// The loaded value, or zeros where the guard fails.
Val load_if(Builder& b, const Guard& guard, Type type, const std::function<Val()>& load) {
  if (!guard) return load();
  return b.guarded(*guard, load, pack(std::vector(type.width, b.constant({type.scalar, 0}))));
}

Val weighted_sum(Builder& b, const Dim& offset, const Shape& weights, const Point& point) {
  Val sum = b.dim(offset);
  for (std::size_t axis = 0; axis < point.size(); ++axis) {
    if (weights[axis] == 0) continue;
    sum = sum + (weights[axis] == 1 ? point[axis] : point[axis] * b.dim(weights[axis]));
  }
  return sum;
}

// Whether one aligned access serves the run.
bool is_consecutive(const Stream& stream, const Run& run) {
  const auto width = static_cast<std::int64_t>(run.points.size());
  return stream.dense ||
         (run.on_one_line && stream.strides.back() == 1 && stream.offset.is_multiple_of(width));
}

}  // namespace

Guard both(const Guard& a, const Guard& b) {
  if (a && b) return *a && *b;
  return a ? a : b;
}

void when(const Guard& guard, const Builder::Block& block) {
  if (guard) {
    guard->builder().when(*guard, block);
  } else {
    block();
  }
}

Run run_from(const GroupPlan& plan, const Point& first, std::uint32_t width, const Guard& live) {
  Run run = {.points = std::vector(width, first), .number = first[0], .live = live};
  for (std::uint32_t k = 1; k < width; ++k) run.points[k].back() = first.back() + k;
  for (std::size_t axis = 1; axis < first.size(); ++axis) {
    run.number = run.number * first[0].builder().dim(plan.extents()[axis]) + first[axis];
  }
  return run;
}

Tile::Tile(const GroupPlan& plan, Builder& builder, std::vector<Run> runs, std::optional<Row> row)
    : plan_(plan), body_(plan.body()), builder_(builder), partners_(body_.scope_partners()) {
  const auto site_of = [&](Run run) {
    std::vector<Rewriter> copies(run.points.size(), Rewriter(body_, builder));
    return Site{std::move(run), std::move(copies)};
  };
  for (Run& run : runs) sites_.push_back(site_of(std::move(run)));
  if (row) {
    row_.emplace(site_of(run_from(plan, row->point, 1, row->live)));
    leader_ = both(row->live, row->leader);
  }
}

void Tile::emit(const Reducer& reduce) {
  for (const std::vector<ValueId>& stage : plan_.stages()) {
    const std::vector<Val> results = reduce(partials(stage));
    for (std::size_t k = 0; k < stage.size(); ++k) provide(stage[k], results[k]);
  }
  advance(static_cast<ValueId>(body_.body.size()));
}

void Tile::advance(ValueId end, bool with_stores) {
  while (next_ < end) {
    const ValueId begin = next_;
    const Inst& inst = body_[begin];
    if (plan_.varies(begin)) {
      while (next_ < end && plan_.varies(next_)) next_ = after(next_);
      emit_varying(begin, next_, with_stores);
      continue;
    }
    next_ = after(begin);
    const bool is_store = inst.op == Op::Store && is_buffer_access(inst);
    if (info(inst.op).effect == Effect::Reduction || (is_store && !with_stores)) continue;
    emit_unit(*row_, begin, leader_);
    share(begin, row_->copies[0][begin]);
  }
}

std::vector<Partials> Tile::partials(const std::vector<ValueId>& stage, bool with_stores) {
  advance(stage.back(), with_stores);
  std::vector<Partials> operands;
  operands.reserve(stage.size());
  for (const ValueId reduction : stage) operands.push_back(partials_of(reduction));
  return operands;
}

Partials Tile::partials_of(ValueId reduction) {
  const Inst& inst = body_[reduction];
  builder_.origin = inst.origin;
  const Val neutral = builder_.constant(neutral_of(inst.op, inst.type.scalar));
  Partials partials = {inst.op};
  for (const Site& site : sites_) {
    std::vector<Val>& values = partials.values.emplace_back();
    for (const Rewriter& copy : site.copies) {
      const Val value = copy[body_.operands(inst)[0]];
      values.push_back(site.run.live ? select(*site.run.live, value, neutral) : value);
    }
  }
  return partials;
}

void Tile::provide(ValueId id, Val result) {
  row_->copies[0].replace(id, result);
  share(id, result);
}

// A unit is one instruction outside every scope, or a whole construct.
ValueId Tile::after(ValueId unit) const {
  if (!opens_scope(body_[unit].op)) return successor(unit);
  while (body_[unit].op != Op::End) unit = partners_[unit];
  return successor(unit);
}

bool Tile::is_buffer_access(const Inst& inst) const {
  return accesses_memory(inst.op) && body_.memory(inst).space == Space::Buffer;
}

void Tile::share(ValueId id, Val value) {
  for (Site& site : sites_) {
    for (Rewriter& copy : site.copies) copy.replace(id, value);
  }
}

void Tile::emit_varying(ValueId begin, ValueId end, bool with_stores) {
  // Loads from far memory go first, so that all are in flight together. The rest goes run by run,
  // which keeps few values alive.
  const auto is_dense_load = [&](ValueId id) {
    return body_[id].op == Op::Load && plan_.stream(id) && plan_.stream(id)->dense;
  };
  for (const bool dense_loads : {true, false}) {
    for (Site& site : sites_) {
      for (ValueId unit = begin; unit < end; unit = after(unit)) {
        const bool is_store = body_[unit].op == Op::Store && is_buffer_access(body_[unit]);
        if (is_dense_load(unit) != dense_loads || (is_store && !with_stores)) continue;
        emit_unit(site, unit, site.run.live);
      }
    }
  }
}

void Tile::emit_unit(Site& site, ValueId unit, const Guard& store_guard) {
  const Inst& inst = body_[unit];
  if (!is_leaf(inst.op)) builder_.origin = inst.origin;
  if (inst.op == Op::Load) return emit_load(site, unit);
  if (inst.op == Op::Store) {
    return emit_store(site, unit, is_buffer_access(inst) ? store_guard : site.run.live);
  }
  for (std::size_t k = 0; k < site.copies.size(); ++k) {
    Rewriter& copy = site.copies[k];
    if (inst.op == Op::Index) {
      const auto axis = static_cast<std::uint32_t>(inst.immediate);
      copy.replace(unit, plan_.index_on(axis, site.run.points[k]));
    } else if (opens_scope(inst.op)) {
      // A loop need not end on the zeros that a dead point has for data.
      when(site.run.live, [&] {
        for (ValueId id = unit; id < after(unit); id = successor(id)) copy.copy(id);
      });
    } else {
      copy.replace(unit, copy.emit_like(inst, copy.operands(inst)));
    }
  }
}

Array Tile::array_for(ValueId access, bool wide) const {
  Array array = builder_.array(body_[access].access().memory).flat().in_bounds();
  if (wide) array = array.aligned();
  return streaming && plan_.stream(access)->dense ? array.streaming() : array;
}

Val Tile::address(const Stream& stream, const Run& run, std::size_t element) const {
  if (stream.dense) return run.number + element;
  return weighted_sum(builder_, stream.offset, stream.strides, run.points[element]);
}

void Tile::emit_load(Site& site, ValueId load) {
  const Inst& inst = body_[load];
  const Run& run = site.run;
  const auto width = static_cast<std::uint32_t>(run.points.size());
  const std::optional<Stream>& stream = plan_.stream(load);
  if (stream && is_consecutive(*stream, run)) {
    const Val at = address(*stream, run, 0);
    const std::vector<Val> elements =
        unpack(load_if(builder_, run.live, Type(inst.type.scalar, width),
                       [&] { return array_for(load, width > 1).load({at}, width); }));
    for (std::uint32_t k = 0; k < width; ++k) site.copies[k].replace(load, elements[k]);
    return;
  }
  for (std::uint32_t k = 0; k < width; ++k) {
    Rewriter& copy = site.copies[k];
    if (k > 0 && stream && run.on_one_line && stream->strides.back() == 0) {
      copy.replace(load, site.copies[0][load]);
      continue;
    }
    copy.replace(load, load_if(builder_, run.live, inst.type, [&] {
                   if (stream) return array_for(load, false)[address(*stream, run, k)];
                   return copy.emit_like(inst, copy.operands(inst));
                 }));
  }
}

void Tile::emit_store(Site& site, ValueId store, const Guard& guard) {
  const Inst& inst = body_[store];
  const Run& run = site.run;
  const std::optional<Stream>& stream = plan_.stream(store);
  std::vector<Val> values;
  values.reserve(site.copies.size());
  for (const Rewriter& copy : site.copies) values.push_back(copy[body_.values(inst)[0]]);
  when(guard, [&] {
    if (stream && is_consecutive(*stream, run)) {
      return array_for(store, values.size() > 1).store({address(*stream, run, 0)}, pack(values));
    }
    for (std::size_t k = 0; k < values.size(); ++k) {
      if (stream) {
        array_for(store, false).store({address(*stream, run, k)}, values[k]);
      } else {
        site.copies[k].emit_like(inst, site.copies[k].operands(inst));
      }
    }
  });
}

}  // namespace vyre
