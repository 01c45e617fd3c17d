// Calls, between steps, of what the source itself defines: a `fn` or an `op`.
#include <algorithm>

#include "frontend/sizes.h"
#include "frontend/top_level.h"

namespace vyre::frontend {
namespace {

using Syntax = Expr::Kind;

// Whether code that only computes a value needs more than a group allows.
bool needs_kernel(const Function& function) {
  bool needs = false;
  std::uint32_t depth = 0;
  for (const Inst& inst : function.body) {
    const Effect effect = info(inst.op).effect;
    if (effect == Effect::Atomic || effect == Effect::Subgroup || effect == Effect::Synchronise) {
      return false;
    }
    if (inst.op == Op::If || inst.op == Op::For || inst.op == Op::Loop) ++depth;
    if (inst.op == Op::End) --depth;
    const bool is_access = inst.op == Op::Load || inst.op == Op::Store;
    const bool on_buffer = is_access && function.memory(inst).space == Space::Buffer;
    if (on_buffer && inst.op == Op::Store) return false;
    needs |= effect == Effect::Report || (on_buffer && depth > 0);
  }
  return needs;
}

std::vector<Val> scalars_of(Body& body, const Term& value) {
  const auto* tuple = value.as<Tuple>();
  std::vector<Val> scalars;
  for (const Term& item : tuple != nullptr ? Terms(tuple->items) : Terms(&value, 1)) {
    const std::vector<Val> elements = body.elements(item);
    if (elements.size() != 1) throw error_at(value.location, "a tensor statement has no vectors");
    scalars.push_back(elements[0]);
  }
  return scalars;
}

Term one_or_tuple(std::vector<Term> items, const Location& where) {
  return items.size() == 1 ? std::move(items[0]) : Term{Tuple{std::move(items)}, where};
}

// The expression for each parameter, in order. Null where its default applies.
Exprs match_arguments(const Definition& op, const Expr& call) {
  const std::vector<Declarator>& parameters = op.parameters;
  if (call.operands.size() > parameters.size()) {
    require_count(op.name, parameters.size(), call.operands.size(), call.location);
  }
  Exprs matched(parameters.size());
  for (std::size_t k = 0; k < call.operands.size(); ++k) {
    const Expr& given = call[k];
    const bool is_named = given.kind == Syntax::Keyword;
    const auto is_it = [&](const Declarator& parameter) { return parameter.name == given.text; };
    const std::size_t position =
        is_named ? std::find_if(parameters.begin(), parameters.end(), is_it) - parameters.begin()
                 : k;
    if (position == parameters.size()) {
      throw error_at(given.location, "'{}' has no parameter '{}'", op.name, given.text);
    }
    if (std::exchange(matched[position], is_named ? &given[0] : &given) != nullptr) {
      throw error_at(given.location, "'{}' is given twice", parameters[position].name);
    }
  }
  for (std::size_t k = 0; k < parameters.size(); ++k) {
    if (matched[k] != nullptr || parameters[k].fallback != nullptr) continue;
    throw error_at(call.location, "'{}' needs an argument for '{}'", op.name, parameters[k].name);
  }
  return matched;
}

}  // namespace

// Applies a `fn` or an instruction to each element. An array parameter takes its tensor whole.
Term TopLevel::map(const Expr& call) {
  const Location& where = call.location;
  const auto overloads = declarations_.find(call.text, Definition::Kind::Fn);
  std::vector<Term> arguments;
  std::vector<std::size_t> mapped;
  std::vector<TensorType> types;
  for (const Expr* operand : call.operands) {
    const std::size_t k = arguments.size();
    arguments.push_back(operand->kind == Syntax::Type ? Term{{}, operand->location}
                                                      : evaluate(*operand));
    if (tensor_in(arguments[k]) == nullptr || takes_array(overloads, k)) continue;
    mapped.push_back(k);
    types.push_back(tensor_in(arguments[k])->type);
  }
  const Shape shape = located(where, [&] { return broadcast(types); });

  GroupBuilder group(program_, shape);
  group.origin = context_.origin_of(where);
  std::vector<Term> elements = arguments;
  for (const std::size_t k : mapped) {
    elements[k].value = group.element_of(*tensor_in(arguments[k])->buffer);
  }
  Body body(context_, group, Body::Kind::Group, *scope_, binder_for(group));
  const std::vector<Val> values = scalars_of(body, {body.apply(call, std::move(elements)), where});
  if (needs_kernel(group.function())) return map_in_kernel(call, std::move(arguments), shape);

  std::vector<BufferId> buffers;
  group.origin = context_.origin_of(where);
  for (const Val& value : values) {
    buffers.push_back(graph(where).temp({value.scalar(), shape}));
    group.array_of(buffers.back()).store(group.point_in(shape), value);
  }
  add_step(group.finish_group(), where);
  std::vector<Term> results;
  results.reserve(buffers.size());
  for (const BufferId buffer : buffers) results.push_back(result(buffer, where));
  return one_or_tuple(std::move(results), where);
}

// The same with one lane for each element. It does not fuse, but may do all that a kernel does.
Term TopLevel::map_in_kernel(const Expr& call, std::vector<Term> arguments, const Shape& shape) {
  const Location& where = call.location;
  Builder builder;
  builder.origin = context_.origin_of(where);
  Launch launch = {.kind = Launch::Kind::Over};
  launch.size[0] = located(where, [&] { return element_count(shape); });
  std::map<BufferId, Array> arrays;
  const auto array_of = [&](BufferId id) {
    if (!arrays.contains(id)) {
      arrays.emplace(id, builder.buffer(program_.buffers[id].name, program_.buffers[id].type));
      launch.buffers.push_back(id);
    }
    return arrays.at(id);
  };

  std::vector<Val> point(shape.size());
  Val rest = builder.builtin(Builtin::GlobalIdX);
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    point[axis] = axis == 0 ? rest : rest % builder.dim(shape[axis]);
    if (axis > 0) rest = rest / builder.dim(shape[axis]);
  }
  const auto overloads = declarations_.find(call.text, Definition::Kind::Fn);
  for (std::size_t k = 0; k < arguments.size(); ++k) {
    const Storage* tensor = tensor_in(arguments[k]);
    if (tensor == nullptr || takes_array(overloads, k)) continue;
    std::vector<Val> indices(point.end() - std::ssize(tensor->type.shape), point.end());
    for (std::size_t axis = 0; axis < indices.size(); ++axis) {
      if (tensor->type.shape[axis] == 1) indices[axis] = builder.u32(0);
    }
    arguments[k].value = array_of(*tensor->buffer).load(indices);
  }

  Body body(context_, builder, Body::Kind::Group, *scope_,
            [&](BufferId id) { return array_of(id).id(); });
  const std::vector<Val> values = scalars_of(body, {body.apply(call, std::move(arguments)), where});
  builder.origin = context_.origin_of(where);
  for (const Val& value : values) {
    array_of(graph(where).temp({value.scalar(), shape})).store(point, value);
  }
  const std::vector<BufferId> buffers(launch.buffers.end() - std::ssize(values),
                                      launch.buffers.end());
  launch.kernel = kernels_.add_generated(call.text, builder.finish(), context_.origin_of(where));
  add_step(std::move(launch), where);
  std::vector<Term> results;
  results.reserve(buffers.size());
  for (const BufferId buffer : buffers) results.push_back(result(buffer, where));
  return one_or_tuple(std::move(results), where);
}

Term TopLevel::expand_op(const Definition& op, const Expr& call) {
  const Exprs given = match_arguments(op, call);
  Scope scope(&declarations_.globals);
  std::vector<Term> arguments;
  for (const Declarator& parameter : op.parameters) {
    const Expr* expr = given[arguments.size()];
    const Override in_scope(scope_, expr != nullptr ? scope_ : &scope);
    arguments.push_back(argument_for(parameter, expr != nullptr ? *expr : *parameter.fallback));
    const Term& argument = arguments.back();
    if (argument.as<Tuple>() != nullptr || argument.as<std::monostate>() != nullptr) {
      throw error_at(argument.location, "expected a value, not {}", describe(argument.value));
    }
    scope.bind(parameter, argument.value);
  }
  bind_extents(context_, op, arguments, scope);
  const auto lower_body = [&] {
    const Override in_scope(scope_, &scope);
    const Override in_op(op_steps_, steps_);
    statements(op.body);
    Term value = std::exchange(returned_, std::nullopt).value_or(Term{{}, op.location});
    return (op.tensor_results.empty() ? value : checked_result(op, std::move(value))).value;
  };
  return {context_.expand(op, call.location, lower_body), call.location};
}

Term TopLevel::checked_result(const Definition& op, Term value) {
  const Location where = value.location;
  std::vector<Term> items = take_apart(std::move(value), op.tensor_results.size());
  for (std::size_t k = 0; k < items.size(); ++k) {
    const TensorType declared = tensor_type_from(context_, op.tensor_results[k], *scope_);
    const Storage* tensor = tensor_in(items[k]);
    if (tensor == nullptr && declared.shape.empty()) {
      items[k].value = typed_constant(context_, items[k], declared.element);
    } else if (tensor == nullptr || tensor->type != declared) {
      throw error_at(items[k].location, "'{}' must return {}, not {}", op.name, to_string(declared),
                     tensor != nullptr ? to_string(tensor->type) : describe(items[k].value))
          .with_note("the result is declared here", op.tensor_results[k].location.position());
    }
  }
  return one_or_tuple(std::move(items), where);
}

}  // namespace vyre::frontend
