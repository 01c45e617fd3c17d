// The state that lowering steps and lowering the bodies of functions have in common.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <unordered_map>

#include "frontend/value.h"
#include "ir/op_registry.h"

namespace vyre::frontend {

// The top level of a file and its imports.
struct Declarations {
  Scope globals;
  // Every `fn`, `kernel` and `op`. Only a `fn` can have several of one name.
  std::unordered_map<std::string_view, std::vector<const Definition*>> definitions;

  void define(const Definition& definition);
  std::span<const Definition* const> find(std::string_view name) const;
  std::span<const Definition* const> find(std::string_view name, Definition::Kind kind) const;
};

// Abandons the check of a definition that nothing uses, where it takes real arguments to go on.
struct NeedsArguments {};

class Context {
 public:
  // The statement being lowered.
  struct Site {
    RegionId base = RegionId::Root;  // Of the enclosing definition.
    RegionId region = RegionId::Root;
    const Mark* mark = nullptr;
  };

  explicit Context(const Declarations& declarations) : declarations(declarations) {}

  const Declarations& declarations;
  const OpRegistry* ops = nullptr;  // For the elementwise ops that a body calls.
  // Gives the dimension that takes its value from a u32 input.
  std::function<Dim(BufferId)> size_of_input;
  Program program;
  Site site;
  bool trusted = false;   // raw_bitcast is allowed.
  bool checking = false;  // A definition is being lowered on made-up arguments.
  std::unordered_map<std::string_view, Location> later_names;  // Declared at the top level.
  std::unordered_map<const Definition*, bool> used;            // True while it is being expanded.

  Site site_of(const Stmt& stmt);
  Origin origin_of(const Location& location);
  FileId file_named(const std::string& name);
  // Printed source says exactly what the Program has, so nothing in it is decided or left out.
  bool is_verbatim() const { return site.mark != nullptr; }

  // Called before an error that real arguments might have avoided.
  void give_up_if_checking() const {
    if (checking) throw NeedsArguments{};
  }

  // Counts work against the limits, and one level of nesting for as long as the result lives.
  [[nodiscard]] Override<std::uint32_t> descend(const Location& location, std::size_t nodes = 1);
  // Runs `lower` on the body of a `fn` or an `op`, in a Region of its name.
  Value expand(const Definition& definition, const Location& use,
               const std::function<Value()>& lower);

  const Value& lookup(const Expr& name, const Scope& scope) const;
  // The buffer in which a kernel decides the first extent of `storage`, if there is one.
  std::optional<BufferId> length_of(const Storage& storage) const;

 private:
  RegionId region_in(RegionId parent, const std::string& name);
  RegionId resolve(const RegionPath* path);

  std::map<std::pair<RegionId, std::string_view>, RegionId> regions_;
  std::map<std::string, FileId> files_;
  std::uint32_t depth_ = 0;
  std::size_t nodes_ = 0;
};

// Requires a call or a launch to have `expected` arguments.
void require_count(std::string_view name, std::size_t expected, std::size_t given,
                   const Location& use);

}  // namespace vyre::frontend
