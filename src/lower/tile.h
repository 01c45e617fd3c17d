// Emits a Group's body at the points that one lane of a kernel computes. Schedules decide which
// points those are and how lanes combine a reduction; everything else happens here.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "ir/rewriter.h"
#include "lower/group_plan.h"

namespace vyre {

// A condition that is left out where it always holds.
using Guard = std::optional<Val>;

Guard both(const Guard& a, const Guard& b);
void when(const Guard& guard, const Builder::Block& block);

using Point = std::vector<Val>;  // A coordinate on each axis of the plan.

// Consecutive points, which wide accesses may serve at once. Their count is a power of two, and
// divides the row-major number of the first.
struct Run {
  std::vector<Point> points;
  Val number;               // Row-major, of the first point.
  Guard live;               // Whether the points are in the domain. Either all are or none is.
  bool on_one_line = true;  // They differ only on the last axis, whose extent their count divides.
};

// `width` points along the last axis of the plan.
Run run_from(const GroupPlan& plan, const Point& first, std::uint32_t width, const Guard& live);

// The row that all of a lane's runs lie in, when the group has a reduced axis.
struct Row {
  Point point;   // Any point of it.
  Guard live;    // Whether it is in the domain.
  Guard leader;  // Whether this lane makes the row's own stores.
};

// A reduction, with its operand at each point of each run: the neutral element where not live.
struct Partials {
  Op reduction;
  std::vector<std::vector<Val>> values;
};

class Tile {
 public:
  // Gives every lane of the row the results of one stage.
  using Reducer = std::function<std::vector<Val>(const std::vector<Partials>&)>;

  // The builder has the body's memories under the same numbers. A body with a local array allows
  // only one point.
  Tile(const GroupPlan& plan, Builder& builder, std::vector<Run> runs,
       std::optional<Row> row = std::nullopt);

  bool streaming = false;  // Whether dense streams are too large to be worth caching.

  // Emits the whole body.
  void emit(const Reducer& reduce = nullptr);

  // The pieces of `emit`, for schedules that make several passes over a row. `advance` emits the
  // instructions before `end` that are still to come; it skips reductions, whose results must be
  // provided before they are used. `partials` advances to a stage and gives its operands.
  void advance(ValueId end, bool with_stores = true);
  std::vector<Partials> partials(const std::vector<ValueId>& stage, bool with_stores = true);
  void provide(ValueId id, Val result);
  // What an instruction became at the first point, or at the row if there are no runs.
  Val value(ValueId id) const { return (sites_.empty() ? *row_ : sites_[0]).copies[0][id]; }

 private:
  // The points of one run, or the row as a single point, and what the body has become there.
  struct Site {
    Run run;
    std::vector<Rewriter> copies;
  };

  Partials partials_of(ValueId reduction);
  ValueId after(ValueId unit) const;
  bool is_buffer_access(const Inst& inst) const;
  void share(ValueId id, Val value);
  void emit_unit(Site& site, ValueId unit, const Guard& store_guard);
  void emit_varying(ValueId begin, ValueId end, bool with_stores);
  void emit_load(Site& site, ValueId load);
  void emit_store(Site& site, ValueId store, const Guard& guard);
  Array array_for(ValueId access, bool wide) const;
  Val address(const Stream& stream, const Run& run, std::size_t element) const;

  const GroupPlan& plan_;
  const Function& body_;
  Builder& builder_;
  std::vector<Site> sites_;
  std::optional<Site> row_;
  Guard leader_;
  Table<ValueId, ValueId> partners_;
  ValueId next_{};
};

}  // namespace vyre
