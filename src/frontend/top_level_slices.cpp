// Slices, and assignment to a tensor or a slice of one. Both are groups that spell the index map.
#include <algorithm>

#include "frontend/sizes.h"
#include "frontend/top_level.h"

namespace vyre::frontend {
namespace {

using Syntax = Expr::Kind;

bool is_run_time(const Dim& size) {
  std::set<std::string> symbols;
  size.collect_symbols(symbols);
  return !symbols.empty() && symbols.begin()->starts_with('$');
}

void require_assignable(const TensorType& value, const TensorType& target, const Storage& storage,
                        const Location& where) {
  const std::array both = {target, value};
  const bool same_element = value.element == target.element;
  std::string remedy =
      fmt::format("types never convert implicitly; cast it, as in {}(v)", name_of(target.element));
  if (same_element) {
    try {
      if (broadcast(both) == target.shape) return;
      remedy = "the value may be broadcast, but never shrinks";
    } catch (const Error& error) {
      remedy = error.remedy;
    }
  }
  throw error_at(where, "{}'{}' is {}, but the value is {}",
                 target == storage.type ? "" : "this slice of ", storage.name, to_string(target),
                 to_string(value))
      .with_remedy(std::move(remedy));
}

}  // namespace

Shape TopLevel::Slice::shape() const {
  Shape kept;
  for (const Subscript& subscript : subscripts) {
    if (subscript.extent) kept.push_back(*subscript.extent);
  }
  return kept;
}

std::vector<Val> TopLevel::Slice::indices(GroupBuilder& group) const {
  const std::vector<Val> point = group.point_in(shape());
  auto along = point.begin();
  std::vector<Val> all;
  for (const Subscript& subscript : subscripts) {
    const Val begin = group.element_of(subscript.begin);
    if (!subscript.extent) {
      all.push_back(begin);
    } else {
      const Val step = *along++;
      all.push_back(begin.literal() == Literal{Scalar::U32, 0} ? step : begin + step);
    }
  }
  return all;
}

Array TopLevel::Slice::array(GroupBuilder& group) const {
  const Array bound = group.array_of(*storage->buffer);
  return flat ? bound.flat() : bound;
}

TopLevel::Slice TopLevel::whole(const StoragePtr& storage) {
  Slice slice = {storage};
  for (const Dim& extent : storage->type.shape) slice.subscripts.push_back({Dim(0), extent});
  slice.is_whole = true;
  return slice;
}

Operand TopLevel::offset_from(const Expr& expr) {
  if (const std::optional<Dim> size = try_size(context_, expr, *scope_)) {
    if (size->constant().value_or(0) < 0) {
      throw error_at(expr.location, "an index cannot be negative")
          .with_remedy("count back from the extent, as in n - 1");
    }
    return *size;
  }
  const Operand offset = operand_of(evaluate(expr, Scalar::U32), Scalar::U32);
  const TensorType type = program_.type_of(offset);
  if (type == TensorType{Scalar::U32}) return offset;
  throw error_at(expr.location, "an index must be one u32, not {}", to_string(type))
      .with_remedy(type.shape.empty() ? "cast it, as in u32(i)"
                                      : "to index with a tensor, use a group or a kernel");
}

TopLevel::Subscript TopLevel::subscript_from(const Expr& expr, const Dim& axis_extent) {
  if (expr.kind != Syntax::Range) return {offset_from(expr)};
  const auto end = [&](std::size_t which, const Dim& open) {
    const Expr* given = expr.operands[which];
    const std::optional<Dim> size = given ? try_run_time_size(context_, *given, *scope_) : open;
    return size ? *size : size_from(context_, *given, *scope_);  // Which says what is wrong.
  };
  const Operand begin = expr.operands[0] == nullptr ? Dim(0) : offset_from(expr[0]);
  Dim extent = located(expr.location, [&] { return end(1, axis_extent) - end(0, 0); });
  if (is_run_time(extent)) {
    try {
      extent = (expr.operands[1] ? size_from(context_, expr[1], *scope_) : axis_extent) -
               (expr.operands[0] ? size_from(context_, expr[0], *scope_) : Dim(0));
    } catch (const Error&) {
      throw error_at(expr.location,
                     "the length of a slice cannot depend on a value that the run computes")
          .with_remedy("give both ends the same offset, as in pos..pos + t");
    }
  }
  if (extent.constant().value_or(0) < 0) {
    throw error_at(expr.location, "this slice ends before it begins");
  }
  return {begin, extent};
}

TopLevel::Slice TopLevel::slice_of(const Expr& expr) {
  const bool flat = expr[0].kind == Syntax::Member && expr[0].text == "flat";
  const Term base = evaluate(flat ? expr[0][0] : expr[0]);
  if (tensor_in(base) == nullptr) {
    throw error_at(base.location, "only a tensor can be sliced, and this is {}",
                   describe(base.value));
  }
  Slice slice = whole(*base.as<StoragePtr>());
  slice.is_whole = false;
  slice.flat = flat;
  if (flat) {
    slice.subscripts = {
        {Dim(0), located(expr.location, [&] { return element_count(slice.shape()); })}};
  }
  const std::size_t count = expr.operands.size() - 1;
  if (count > slice.subscripts.size()) {
    throw error_at(expr.location, "this is {}, so it takes at most {}, not {}",
                   describe(base.value), counted(slice.subscripts.size(), "index", "indices"),
                   count);
  }
  for (std::size_t axis = 0; axis < count; ++axis) {
    slice.subscripts[axis] = subscript_from(expr[axis + 1], *slice.subscripts[axis].extent);
  }
  return slice;
}

Term TopLevel::read(const Slice& slice, const Location& where) {
  const Shape shape = slice.shape();
  GroupBuilder group(program_, shape);
  group.origin = context_.origin_of(where);
  const std::vector<Val> indices = slice.indices(group);
  const Val element = slice.array(group).load(indices);
  const BufferId copy = graph(where).temp({element.scalar(), shape});
  group.array_of(copy).store(group.point_in(shape), element);
  add_step(group.finish_group(), where);
  return result(copy, where);
}

// A term that later writes cannot change.
Term TopLevel::snapshot(Term term) {
  const Storage* storage = tensor_in(term);
  if (storage == nullptr || !storage->frozen_by.empty()) return term;
  return read(whole(*term.as<StoragePtr>()), term.location);
}

void TopLevel::store(const Slice& slice, Term value, const Location& where) {
  const Storage& target = *slice.storage;
  const TensorType type = {target.type.element, slice.shape()};
  if (const Storage* source = tensor_in(value)) {
    require_assignable(source->type, type, target, where);
    if (source->buffer == target.buffer && !slice.is_whole) value = snapshot(std::move(value));
  }
  GroupBuilder group(program_, type.shape);
  group.origin = context_.origin_of(where);
  const Val element =
      tensor_in(value) != nullptr
          ? group.element_of(*tensor_in(value)->buffer)
          : Body(context_, group, Body::Kind::Group, *scope_).elements_as(value, type.element)[0];
  group.origin = context_.origin_of(where);
  const std::vector<Val> indices = slice.indices(group);
  slice.array(group).store(indices, element);
  add_step(group.finish_group(), where);
}

// Where it can, makes the step that computed the value write the target in place of a temporary.
void TopLevel::assign(const Slice& slice, const Term& value, std::size_t first_new,
                      const Location& where) {
  const BufferId target = *slice.storage->buffer;
  if (!slice.is_whole || !is_fresh(value, first_new) ||
      tensor_in(value)->type != slice.storage->type) {
    return store(slice, value, where);
  }
  if (std::vector<BufferId>* bound = last_bindings()) {
    if (std::count(bound->begin(), bound->end(), target) > 0) {
      return store(slice, value, where);
    }
    bound->back() = target;
    rename_last_result();
  } else {
    std::get<Call>(steps_->back().action).result = target;
  }
  program_.buffers.resize(program_.buffers.size() - 1);
  fresh_ = {};
}

void TopLevel::lower(const AssignStmt& stmt, const Location& where) {
  const bool is_tuple = stmt.target->kind == Syntax::Tuple && stmt.combine == nullptr;
  std::vector<Slice> targets;
  for (const Expr* target : is_tuple ? stmt.target->operands : Exprs{stmt.target}) {
    const bool is_slice = target->kind == Syntax::Index;
    const Expr& subject = is_slice ? (*target)[0] : *target;
    const bool is_flat = is_slice && subject.kind == Syntax::Member && subject.text == "flat";
    named_buffer(is_flat ? subject[0] : subject, true);
    targets.push_back(is_slice ? slice_of(*target) : whole(*evaluate(*target).as<StoragePtr>()));
  }

  const std::size_t first_new = program_.buffers.size();
  const Expr& source = *stmt.value;
  const Slice& first = targets.front();
  const Scalar hint = first.storage->type.element;
  Term value;
  if (stmt.combine != nullptr) {
    const Term old = first.is_whole ? Term{first.storage, where} : read(first, where);
    value = call_op(stmt.combine->tensor_op, {old, evaluate(source, hint)}, {}, where);
  } else if (context_.is_verbatim() && source.kind == Syntax::Call && ops_.find(source.text)) {
    value = operation(source, hint);  // A Call, even if its operands are all constants.
  } else {
    value = evaluate(source, hint);
  }
  // The items of a tuple may name one result twice, so each is copied.
  const std::vector<Term> values = take_apart(std::move(value), targets.size());
  for (std::size_t k = 0; k < targets.size(); ++k) {
    is_tuple ? store(targets[k], values[k], where) : assign(first, values[k], first_new, where);
  }
}

}  // namespace vyre::frontend
