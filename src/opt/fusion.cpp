#include "opt/fusion.h"

#include <algorithm>
#include <map>
#include <memory>

#include "ir/graph_builder.h"
#include "ir/rewriter.h"
#include "ir/uniformity.h"
#include "lower/dead_code.h"
#include "lower/group_plan.h"

namespace vyre {
namespace {

using Subscripts = std::vector<Subscript>;
// For each axis of a group, the axis of another domain that it runs along; none if its extent is 1.
using AxisMap = std::vector<std::optional<std::uint32_t>>;

// A broadcast repeats an inlined map at every point, which only a few instructions are worth.
constexpr std::size_t kMaxRepeatedCost = 8;

bool has_local_array(const Group& group) {
  return group.body.memories.size() > group.buffers.size();
}

BufferId buffer_of(const Group& group, const Inst& access) {
  return group.buffers[index_of(access.access().memory)];
}

// Without the loads and stores, most of which fusion removes.
std::size_t fused_cost(const Group& group) {
  const auto accesses = std::count_if(group.body.body.begin(), group.body.body.end(),
                                      [](const Inst& inst) { return accesses_memory(inst.op); });
  return cost_of(group.body) - static_cast<std::size_t>(accesses) + 1;
}

// Pairs the axes in order, passing over those of extent 1 and over `skipped`.
std::optional<AxisMap> match_axes(const Shape& from, const Shape& to,
                                  std::optional<std::uint32_t> skipped) {
  AxisMap map;
  std::uint32_t next = 0;
  const auto skip = [&] {
    while (next < to.size() && (to[next] == 1 || next == skipped)) ++next;
  };
  for (const Dim& extent : from) {
    if (extent == 1) {
      map.emplace_back();
      continue;
    }
    skip();
    if (next == to.size() || to[next] != extent) return std::nullopt;
    map.emplace_back(next++);
  }
  skip();
  return next == to.size() ? std::optional(map) : std::nullopt;
}

// Copies a group's body into another, with `index` for its indices. `access` may stand in for a
// load or store.
void splice(const Group& group, GroupBuilder& into, const std::function<Val(std::uint32_t)>& index,
            const std::function<std::optional<Val>(const Inst&, Vals)>& access) {
  Rewriter rewriter(group.body, into);
  for (const ValueId id : group.body.body.ids()) {
    const Inst& inst = group.body[id];
    into.origin = inst.origin;
    if (inst.op == Op::Index) {
      rewriter.replace(id, index(static_cast<std::uint32_t>(inst.immediate)));
      continue;
    }
    if (accesses_memory(inst.op)) {
      if (const auto replacement = access(inst, rewriter.operands(inst))) {
        rewriter.replace(id, *replacement);
        continue;
      }
      rewriter.rebind(inst.access().memory, into.array_of(buffer_of(group, inst)).id());
    }
    rewriter.copy(id);
  }
}

// Groups merged so far.
class Cluster {
 public:
  Cluster(const Program& program, const Group& first, const Origin& origin)
      : domain_(first.domain), builder_(program, first.domain), origin_(origin) {}

  // Adds the group if that changes no result.
  bool absorb(const Group& group, const Origin& origin) {
    if (cost_ != 0 && cost_ + fused_cost(group) > kMaxUnrolledCost / 2) return false;
    const std::optional<AxisMap> axes = place(group);
    if (!axes) return false;
    const std::optional<std::uint32_t> reduced =
        group.reduced_axis ? reduced_axis_of(group, *axes) : reduced_axis_;
    const std::uint32_t unreducible = unreducible_ | unreducible_axes(group, *axes);
    if (reduced && (unreducible >> *reduced & 1) != 0) return false;
    if (cost_ != 0 && !is_safe(group, *axes)) return false;

    unreducible_ = unreducible;
    if (group.reduced_axis && !reduced_axis_) origin_ = origin;  // The reduction names the whole.
    reduced_axis_ = reduced;
    cost_ += fused_cost(group);
    splice(
        group, builder_,
        [&](std::uint32_t axis) {
          return (*axes)[axis] ? builder_.index(*(*axes)[axis]) : builder_.u32(0);
        },
        [&](const Inst& inst, Vals operands) -> std::optional<Val> {
          Use& use = uses_[buffer_of(group, inst)];
          const std::optional<Subscripts> at = subscripts_of(group, inst, *axes);
          if (!use.is_used) use.subscripts = at;
          if (use.subscripts != at) use.subscripts.reset();
          use.is_used = true;
          if (inst.op == Op::Load) return use.stored;
          use.stored = operands.back();
          return std::nullopt;
        });
    return true;
  }

  Step finish() {
    Group group = builder_.finish_group();
    group.reduced_axis = reduced_axis_;
    return {std::move(group), origin_};
  }

 private:
  struct Use {
    bool is_used = false;
    std::optional<Subscripts> subscripts;  // If all its accesses are regular and have the same.
    std::optional<Val> stored;
  };

  std::optional<std::uint32_t> reduced_axis_of(const Group& group, const AxisMap& axes) const {
    // An axis of extent 1 has no counterpart unless the domains are the very same.
    return group.domain == domain_ ? group.reduced_axis : axes[*group.reduced_axis];
  }

  std::optional<AxisMap> place(const Group& group) const {
    std::optional<AxisMap> axes = match_axes(group.domain, domain_, std::nullopt);
    if (group.reduced_axis) {
      if (!axes) return std::nullopt;
      const auto reduced = reduced_axis_of(group, *axes);
      return reduced && reduced_axis_.value_or(*reduced) == reduced ? axes : std::nullopt;
    }
    if (axes || !reduced_axis_) return axes;
    return match_axes(group.domain, domain_, reduced_axis_);
  }

  static std::optional<Subscripts> subscripts_of(const Group& group, const Inst& access,
                                                 const AxisMap& axes) {
    std::optional<Subscripts> subscripts = regular_subscripts(group, access);
    if (!subscripts) return std::nullopt;
    for (Subscript& subscript : *subscripts) {
      if (subscript.axis) subscript.axis = axes[*subscript.axis];
    }
    return subscripts;
  }

  // A bit for each axis that may be empty and that a checked access of a map ignores. If that axis
  // were reduced, the access would happen once a row, and could fail a run that has no points.
  static std::uint32_t unreducible_axes(const Group& group, const AxisMap& axes) {
    if (group.reduced_axis || !can_fail(group.body)) return 0;
    std::uint32_t bits = 0;
    for (std::uint32_t axis = 0; axis < axes.size(); ++axis) {
      const std::optional<std::uint32_t> placed = axes[axis];
      if (!placed || group.domain[axis].constant().value_or(0) > 0) continue;
      const Table<ValueId, bool> varies = varies_along_row(group.body, axis);
      for (const ValueId id : group.body.body.ids()) {
        if (can_fail(group.body[id]) && !varies[id]) bits |= 1U << *placed;
      }
    }
    return bits;
  }

  // Points run in no order, so a buffer that one side writes must be met at the same point.
  bool is_safe(const Group& group, const AxisMap& axes) const {
    const Table<MemoryId, Usage> usage = group.body.usage();
    return std::all_of(group.body.body.begin(), group.body.body.end(), [&](const Inst& inst) {
      if (!accesses_memory(inst.op)) return true;
      const auto found = uses_.find(buffer_of(group, inst));
      const bool is_new = found == uses_.end();
      // A row's own value that is updated in place counts as met: all the row's lanes load it.
      if (inst.op == Op::Load ? is_new || !found->second.stored
                              : is_new && !usage[inst.access().memory].read) {
        return true;
      }
      const std::optional<Subscripts> at = subscripts_of(group, inst, axes);
      if (!at || (!is_new && at != found->second.subscripts)) return false;
      return separates_points(domain_, *at, inst.op == Op::Load ? reduced_axis_ : std::nullopt);
    });
  }

  Shape domain_;
  std::optional<std::uint32_t> reduced_axis_;
  GroupBuilder builder_;
  Origin origin_;
  std::size_t cost_ = 0;
  std::uint32_t unreducible_ = 0;
  std::map<BufferId, Use> uses_;
};

// Whether each of its stores belongs to one point or one row, by its very form.
bool is_fusable(const Group& group) {
  if (has_local_array(group)) return false;
  const Table<MemoryId, Usage> usage = group.body.usage();
  return std::all_of(group.body.body.begin(), group.body.body.end(), [&](const Inst& inst) {
    if (inst.op != Op::Store) return true;
    const auto at = regular_subscripts(group, inst);
    return at &&
           separates_points(group.domain, *at,
                            usage[inst.access().memory].read ? std::nullopt : group.reduced_axis);
  });
}

// The one store of a map that can be recomputed anywhere, if it fills a temporary.
const Inst* sole_store(const Program& program, const Group& group) {
  if (group.reduced_axis || !is_fusable(group) || can_fail(group.body)) return nullptr;
  const auto is_store = [](const Inst& inst) { return inst.op == Op::Store; };
  const auto& body = group.body.body;
  if (std::count_if(body.begin(), body.end(), is_store) != 1) return nullptr;
  const Inst& store = *std::find_if(body.begin(), body.end(), is_store);
  const Buffer& buffer = program.buffers[buffer_of(group, store)];
  const bool fills = element_count(buffer.type.shape) == element_count(group.domain);
  return buffer.role == Role::Temp && fills && !group.body.usage()[store.access().memory].read
             ? &store
             : nullptr;
}

// Inlines the maps of one list of steps.
class MapInliner {
 public:
  MapInliner(const Program& program, const Table<BufferId, std::uint32_t>& users)
      : program_(program), users_(users) {}

  void run(Steps& steps) {
    for (std::size_t position = 0; position < steps.size(); ++position) {
      Step& step = steps[position];
      auto* group = std::get_if<Group>(&step.action);
      if (std::holds_alternative<Repeat>(step.action) ||
          std::holds_alternative<Branch>(step.action)) {
        producers_.clear();
      }
      if (group != nullptr && !has_local_array(*group)) {
        for (const BufferId buffer : std::vector(group->buffers)) try_inline(steps, *group, buffer);
      }
      for_each_use(program_, step, [&](BufferId buffer, Usage usage) {
        if (usage.written) last_write_[buffer] = position;
      });
      const Inst* store = group != nullptr ? sole_store(program_, *group) : nullptr;
      // Its only users are this map and one more step.
      if (store != nullptr && users_[buffer_of(*group, *store)] == 2) {
        producers_[buffer_of(*group, *store)] = position;
      }
    }
  }

 private:
  void try_inline(const Steps& steps, Group& consumer, BufferId buffer) {
    const auto found = producers_.find(buffer);
    if (found == producers_.end()) return;
    const auto& producer = std::get<Group>(steps[found->second].action);
    if (!can_inline(producer, found->second, consumer, buffer)) return;

    const Subscripts stored_at = *regular_subscripts(producer, *sole_store(program_, producer));
    GroupBuilder fused(program_, consumer.domain, consumer.reduced_axis);
    const auto recompute = [&](Vals indices) {
      Val value;
      splice(
          producer, fused,
          [&](std::uint32_t axis) {
            const auto at = std::find(stored_at.begin(), stored_at.end(), Subscript{.axis = axis});
            return at == stored_at.end() ? fused.u32(0) : indices[at - stored_at.begin()];
          },
          [&](const Inst& inst, Vals operands) {
            return inst.op == Op::Store ? std::optional(value = operands.back()) : std::nullopt;
          });
      return value;
    };
    splice(
        consumer, fused, [&](std::uint32_t axis) { return fused.index(axis); },
        [&](const Inst& inst, Vals indices) {
          return buffer_of(consumer, inst) == buffer ? std::optional(recompute(indices))
                                                     : std::nullopt;
        });
    consumer = fused.finish_group();
  }

  bool can_inline(const Group& producer, std::size_t position, const Group& consumer,
                  BufferId buffer) const {
    std::size_t cost = cost_of(consumer.body);
    for (const Inst& inst : consumer.body.body) {
      if (!accesses_memory(inst.op)) continue;
      const BufferId accessed = buffer_of(consumer, inst);
      const bool is_producers =
          std::count(producer.buffers.begin(), producer.buffers.end(), accessed) != 0;
      if (inst.op == Op::Store && is_producers) return false;
      if (accessed != buffer) continue;
      const auto at = regular_subscripts(consumer, inst);
      if (!at) return false;
      const bool is_repeated = !separates_points(consumer.domain, *at);
      if (is_repeated && fused_cost(producer) > kMaxRepeatedCost) return false;
      cost += cost_of(producer.body);
    }
    return cost <= kMaxUnrolledCost &&
           std::all_of(producer.buffers.begin(), producer.buffers.end(), [&](BufferId input) {
             const auto write = last_write_.find(input);
             return write == last_write_.end() || write->second <= position;
           });
  }

  const Program& program_;
  const Table<BufferId, std::uint32_t>& users_;
  std::map<BufferId, std::size_t> producers_;  // Both give positions in the list.
  std::map<BufferId, std::size_t> last_write_;
};

}  // namespace

void merge_groups(Program& program) {
  for_each_step_list(program.steps, [&](Steps& steps) {
    Steps merged;
    std::unique_ptr<Cluster> cluster;
    const auto flush = [&] {
      if (cluster) merged.push_back(std::exchange(cluster, nullptr)->finish());
    };
    for (Step& step : steps) {
      const auto* group = std::get_if<Group>(&step.action);
      const bool fusable = group != nullptr && is_fusable(*group);
      if (fusable && cluster && cluster->absorb(*group, step.origin)) continue;
      flush();
      if (fusable) {
        cluster = std::make_unique<Cluster>(program, *group, step.origin);
        cluster->absorb(*group, step.origin);
      } else {
        merged.push_back(std::move(step));
      }
    }
    flush();
    steps = std::move(merged);
  });
}

void inline_maps(Program& program) {
  Table<BufferId, std::uint32_t> users(program.buffers.size(), 0);
  for_each_step(program.steps, [&](Step& step) {
    for_each_buffer(step, [&](BufferId& buffer) { ++users[buffer]; });
  });
  for_each_step_list(program.steps, [&](Steps& steps) { MapInliner(program, users).run(steps); });
}

}  // namespace vyre
