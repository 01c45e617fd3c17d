#include "frontend/kernels.h"

#include <algorithm>

#include "frontend/body.h"
#include "frontend/sizes.h"
#include "ir/verifier.h"

namespace vyre::frontend {
namespace {

constexpr Extent3 kDefaultWorkgroup = {256, 1, 1};

std::optional<BufferId> buffer_of(const Term& argument) {
  const auto* storage = argument.as<StoragePtr>();
  return storage == nullptr ? std::nullopt : (*storage)->buffer;
}

std::size_t first_position_of(Terms arguments, BufferId buffer) {
  const auto is_it = [&](const Term& argument) { return buffer_of(argument) == buffer; };
  return std::find_if(arguments.begin(), arguments.end(), is_it) - arguments.begin();
}

std::string key_of(const Function& routine) {
  std::string key;
  for (const Dim& dim : routine.dims) key += to_string(dim) + ",";
  for (const Inst& inst : routine.body) {
    key += fmt::format(" {} {} {}", info(inst.op).spelling, to_string(inst.type), inst.immediate);
    for (const ValueId operand : routine.operands(inst))
      key += fmt::format(",{}", index_of(operand));
  }
  return key;
}

// All that the code of an instance can depend on, apart from the buffers that it captures.
std::string key_of(const Definition& kernel, Terms arguments) {
  std::string key = kernel.name;
  for (const Term& argument : arguments) {
    key += ';';
    if (const auto* storage = argument.as<StoragePtr>()) {
      key += fmt::format("{}@{}", to_string((*storage)->type),
                         first_position_of(arguments, *(*storage)->buffer));
    } else if (const auto* formula = argument.as<Formula>()) {
      key += key_of(*formula->routine);
    } else {
      const auto* dim = argument.as<Dim>();
      key += dim != nullptr ? to_string(*dim) : to_string(*argument.as<Literal>());
    }
  }
  return key;
}

}  // namespace

void Kernels::declare(const Stmt& stmt) {
  declared_.try_emplace(&std::get<Definition>(stmt.node), Declared{&stmt, declared_.size()});
}

bool Kernels::serves(const Instance& instance, Terms arguments) {
  return std::all_of(instance.bindings.begin(), instance.bindings.end(), [&](const Binding& bound) {
    if (!bound.argument) return first_position_of(arguments, *bound.captured) == arguments.size();
    const Storage& given = **arguments[*bound.argument].as<StoragePtr>();
    // A write that is not allowed is best reported by lowering it again.
    return (!bound.captured || bound.captured == given.buffer) &&
           (!bound.is_written || given.frozen_by.empty());
  });
}

void Kernels::bind(Launch& launch, const Definition& kernel, Terms arguments, const Location& use) {
  std::string key = key_of(kernel, arguments);
  auto [found, end] = instances_.equal_range(key);
  while (found != end && !serves(found->second, arguments)) ++found;
  if (found == end) {
    const auto lower = [&] { return instantiate(kernel, arguments); };
    Instance instance = arguments.empty() ? lower() : expanding(kernel.name, use, lower);
    add_to_program(kernel, instance);
    found = instances_.emplace(std::move(key), std::move(instance));
  }
  launch.kernel = found->second.id;
  for (const Binding& bound : found->second.bindings) {
    launch.buffers.push_back(bound.argument ? *buffer_of(arguments[*bound.argument])
                                            : *bound.captured);
  }
}

void Kernels::add_to_program(const Definition& kernel, Instance& instance) {
  const Declared& declared = declared_.at(&kernel);
  const bool is_first = context_.used.try_emplace(&kernel).second;
  instance.kernel.name = is_first && declared.stmt->mark ? kernel.name : names_.take(kernel.name);
  names_.reserve(instance.kernel.name);
  instance.id = context_.program.kernels.add(std::move(instance.kernel));
  positions_.add(declared.position);
}

KernelId Kernels::add_generated(const std::string& name, Function function, const Origin& origin) {
  positions_.add(declared_.size());
  return context_.program.kernels.add(
      {names_.take(name), kDefaultWorkgroup, std::move(function), origin});
}

Extent3 Kernels::workgroup_of(const Definition& kernel, const Scope& scope) {
  if (kernel.workgroup.empty()) return kDefaultWorkgroup;
  if (kernel.workgroup.size() > 3) {
    throw error_at(kernel.workgroup[3]->location, "a workgroup has at most 3 axes");
  }
  Extent3 size = {1, 1, 1};
  for (std::size_t axis = 0; axis < kernel.workgroup.size(); ++axis) {
    const Expr& extent = *kernel.workgroup[axis];
    const std::int64_t lanes = constant_from(context_, extent, scope, "the size of a workgroup");
    if (lanes < 1 || lanes > kMaxWorkgroupLanes) {
      throw error_at(extent.location, "a workgroup has 1 to {} lanes, not {}", kMaxWorkgroupLanes,
                     lanes);
    }
    size[axis] = static_cast<std::uint32_t>(lanes);
  }
  return size;
}

Kernels::Instance Kernels::instantiate(const Definition& kernel, Terms arguments) {
  const Override at_root(context_.site, {});
  context_.site = context_.site_of(*declared_.at(&kernel).stmt);
  Instance instance;
  Builder builder;
  std::map<BufferId, std::pair<MemoryId, std::size_t>> bound;  // Its memory, and its binding.
  const auto bind_buffer = [&](const std::string& name, const TensorType& type,
                               std::optional<BufferId> buffer, Binding binding) {
    if (buffer && bound.contains(*buffer)) return bound[*buffer].first;
    const MemoryId memory = builder.buffer(name, type).id();
    if (buffer) bound[*buffer] = {memory, instance.bindings.size()};
    instance.bindings.push_back(binding);
    return memory;
  };
  const auto capture = [&](BufferId id) {
    const Buffer& buffer = context_.program.buffers[id];
    const MemoryId memory = bind_buffer(buffer.name, buffer.type, id, {});
    instance.bindings[bound[id].second].captured = id;
    return memory;
  };

  Scope scope(&context_.declarations.globals);
  for (std::size_t k = 0; k < arguments.size(); ++k) {
    const Declarator& parameter = kernel.parameters[k];
    Value value = arguments[k].value;
    if (const auto* given = arguments[k].as<StoragePtr>()) {
      Storage storage = **given;
      storage.width = parameter.type->element.width;
      storage.owner = &builder;
      if (parameter.is_read_only) {
        storage.name = parameter.name;
        storage.frozen_by = "in";
        storage.declared = parameter.location;
      }
      storage.memory = bind_buffer(parameter.label.value_or(parameter.name), storage.type,
                                   storage.buffer, {.argument = k});
      value = std::make_shared<const Storage>(std::move(storage));
    }
    scope.bind(parameter, std::move(value));
  }
  bind_extents(context_, kernel, arguments, scope);
  instance.kernel.workgroup = workgroup_of(kernel, scope);
  instance.kernel.origin = context_.origin_of(kernel.location);
  Body(context_, builder, Body::Kind::Kernel, scope, capture).run(kernel.body);
  instance.kernel.function = builder.finish();

  const Table<MemoryId, Usage> usage = instance.kernel.function.usage();
  for (const MemoryId id : IdRange<MemoryId>(instance.bindings.size())) {
    instance.bindings[index_of(id)].is_written = usage[id].written;
  }
  return instance;
}

// Arrays whose open extents are symbols. A kernel's scalars are buffers, which allow the most.
std::vector<Term> Kernels::made_up_arguments(const Definition& definition, Builder& builder) {
  Scope extents(&context_.declarations.globals);
  std::vector<Term> arguments;
  for (const Declarator& parameter : definition.parameters) {
    const TypeSyntax& syntax = *parameter.type;
    if (!syntax.is_array && definition.kind == Definition::Kind::Fn) {
      const Val any = builder.param(0, syntax.element.scalar);
      arguments.push_back({scalar_or_vector(std::vector(syntax.element.width, any))});
      continue;
    }
    for (const Expr* extent : syntax.shape) {
      if (extent->kind != Expr::Kind::Name || extents.find(extent->text) != nullptr) continue;
      extents.bind(extent->text, {Dim::symbol(extent->text)});
    }
    Storage storage = {parameter.name, tensor_type_from(context_, syntax, extents)};
    storage.memory = builder.buffer(storage.name, storage.type).id();
    storage.owner = &builder;
    arguments.push_back({std::make_shared<const Storage>(std::move(storage)), parameter.location});
  }
  return arguments;
}

void Kernels::check_unused(const Definition& definition) {
  if (definition.kind == Definition::Kind::Op || context_.used.contains(&definition)) return;
  const bool is_kernel = definition.kind == Definition::Kind::Kernel;
  const bool keep = is_kernel && declared_.at(&definition).stmt->mark;
  const Override checking(context_.checking, !keep);
  Builder builder;
  try {
    std::vector<Term> arguments = made_up_arguments(definition, builder);
    if (is_kernel) {
      Instance instance = instantiate(definition, arguments);
      if (keep) add_to_program(definition, instance);
      return;
    }
    const MemoryId anything = builder.buffer("any", {}).id();
    Body(context_, builder, Body::Kind::Kernel, context_.declarations.globals, [&](BufferId) {
      return anything;
    }).inline_call(definition, std::move(arguments), {});
  } catch (const NeedsArguments&) {
    return;  // The rest is checked when it is used.
  }
}

void Kernels::finish() {
  Program& program = context_.program;
  std::vector<KernelId> order;
  for (const KernelId id : positions_.ids()) order.push_back(id);
  std::sort(order.begin(), order.end(), [&](KernelId a, KernelId b) {
    return std::pair(positions_[a], a) < std::pair(positions_[b], b);
  });
  Table<KernelId, Kernel> sorted;
  Table<KernelId, KernelId> renumbered(order.size());
  for (const KernelId id : order) renumbered[id] = sorted.add(std::move(program.kernels[id]));
  program.kernels = std::move(sorted);
  for_each_step(program.steps, [&](Step& step) {
    if (auto* launch = std::get_if<Launch>(&step.action))
      launch->kernel = renumbered[launch->kernel];
  });
}

}  // namespace vyre::frontend
