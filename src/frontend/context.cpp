#include "frontend/context.h"

#include <algorithm>

#include "frontend/limits.h"
#include "ir/producers.h"

namespace vyre::frontend {
namespace {

bool same_parameter_types(const Definition& a, const Definition& b) {
  const auto same = [](const Declarator& x, const Declarator& y) {
    return x.type->element == y.type->element && x.type->is_array == y.type->is_array &&
           x.type->shape.size() == y.type->shape.size();
  };
  return std::equal(a.parameters.begin(), a.parameters.end(), b.parameters.begin(),
                    b.parameters.end(), same);
}

}  // namespace

void Declarations::define(const Definition& definition) {
  std::vector<const Definition*>& overloads = definitions[definition.name];
  for (const Definition* other : overloads) {
    const bool both_fn = other->kind == Definition::Kind::Fn && definition.kind == other->kind;
    if (both_fn && !same_parameter_types(*other, definition)) continue;
    throw error_at(definition.location, "'{}' is already defined{}", definition.name,
                   both_fn ? " for these parameter types" : "")
        .with_note("it is defined here", other->location.position());
  }
  overloads.push_back(&definition);

  Scope parameters;
  for (const Declarator& parameter : definition.parameters) {
    if (parameters.find(parameter.name) != nullptr) {
      throw error_at(parameter.location, "there are two parameters called '{}'", parameter.name);
    }
    parameters.bind(parameter, {});
  }
}

std::span<const Definition* const> Declarations::find(std::string_view name) const {
  const auto found = definitions.find(name);
  if (found == definitions.end()) return {};
  return found->second;
}

std::span<const Definition* const> Declarations::find(std::string_view name,
                                                      Definition::Kind kind) const {
  const std::span<const Definition* const> all = find(name);
  return all.empty() || all.front()->kind == kind ? all : all.first(0);
}

RegionId Context::region_in(RegionId parent, const std::string& name) {
  const auto [entry, is_new] = regions_.try_emplace({parent, name});
  if (is_new) entry->second = program.regions.add({name, parent});
  return entry->second;
}

RegionId Context::resolve(const RegionPath* path) {
  std::vector<const std::string*> names;
  for (; path != nullptr && path->name; path = path->parent) names.push_back(&*path->name);
  nodes_ += names.size() / 16;
  RegionId region = path == nullptr ? site.base : RegionId::Root;
  for (; !names.empty(); names.pop_back()) region = region_in(region, *names.back());
  return region;
}

Context::Site Context::site_of(const Stmt& stmt) {
  return {site.base, resolve(stmt.region), stmt.mark ? &*stmt.mark : nullptr};
}

FileId Context::file_named(const std::string& name) {
  if (name == program.files[FileId::Main]) return FileId::Main;
  const auto [entry, is_new] = files_.try_emplace(name);
  if (is_new) entry->second = program.files.add(name);
  return entry->second;
}

Origin Context::origin_of(const Location& location) {
  if (const Mark* mark = site.mark) {
    return {site.region, file_named(*mark->file), mark->line, mark->column};
  }
  if (location.file == nullptr) return {site.region};
  return {site.region, location.file->id, location.line, location.column};
}

Override<std::uint32_t> Context::descend(const Location& location, std::size_t nodes) {
  nodes_ += nodes;
  if (nodes_ > kMaxExpandedNodes) {
    throw error_at(location, "the source expands to more than {} expressions and statements",
                   kMaxExpandedNodes)
        .with_remedy("every call is inlined, so use a loop in place of repeated calls");
  }
  if (depth_ == kMaxExpandedNesting) {
    throw error_at(location, "the source nests more than {} levels deep once calls are inlined",
                   kMaxExpandedNesting);
  }
  return {depth_, depth_ + 1};
}

Value Context::expand(const Definition& definition, const Location& use,
                      const std::function<Value()>& lower) {
  bool& is_active = used[&definition];
  if (is_active) {
    throw error_at(use, "'{}' calls itself", definition.name)
        .with_remedy("every call is inlined, so write a loop in place of recursion");
  }
  const Override active(is_active, true);
  const RegionId region = region_in(site.region, definition.name);
  const Override inside(site, {region, region, site.mark});
  return expanding(definition.name, use, lower);
}

const Value& Context::lookup(const Expr& name, const Scope& scope) const {
  if (const Scope::Entry* entry = scope.find(name.text)) return entry->value;
  if (const auto later = later_names.find(name.text); later != later_names.end()) {
    throw error_at(name.location, "'{}' is used before it is declared", name.text)
        .with_note("it is declared here", later->second.position());
  }
  if (!declarations.find(name.text).empty()) {
    throw error_at(name.location, "'{}' is not a value", name.text)
        .with_remedy("call a fn or an op, and launch a kernel");
  }
  std::vector<std::string_view> known = scope.visible_names();
  for (const std::string_view id : kBuiltinSpellings) known.push_back(id.substr(0, id.find('.')));
  throw error_at(name.location, "unknown name '{}'", name.text)
      .with_remedy(suggest(name.text, known));
}

std::optional<BufferId> Context::length_of(const Storage& storage) const {
  const Shape& shape = storage.type.shape;
  const std::string* symbol = shape.empty() ? nullptr : shape.front().symbol_name();
  const Dimension* dimension = symbol == nullptr ? nullptr : program.find_dimension(*symbol);
  return dimension != nullptr && run_decides(program, *dimension) ? dimension->length
                                                                  : std::nullopt;
}

void require_count(std::string_view name, std::size_t expected, std::size_t given,
                   const Location& use) {
  if (given == expected) return;
  throw error_at(use, "'{}' takes {}, not {}", name, counted(expected, "argument"), given);
}

}  // namespace vyre::frontend
