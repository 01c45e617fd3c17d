// Closes kernels: each becomes one IR kernel for each distinct way in which it is launched.
#pragma once

#include "frontend/context.h"
#include "ir/names.h"

namespace vyre::frontend {

class Kernels {
 public:
  Kernels(Context& context, FreshNames& names) : context_(context), names_(names) {}

  void declare(const Stmt& stmt);
  // Sets the kernel and the buffers of a launch. The arguments are buffers and typed constants.
  void bind(Launch& launch, const Definition& kernel, Terms arguments, const Location& use);
  // Adds a kernel that no definition spells out.
  KernelId add_generated(const std::string& name, Function function, const Origin& origin);
  // A name that kernels may have captured has a new meaning.
  void forget_instances() { instances_.clear(); }

  // Finds what errors it can in a `fn` or a kernel that nothing has used.
  void check_unused(const Definition& definition);
  // Puts the Program's kernels in the order of their definitions.
  void finish();

 private:
  // How a launch finds the buffer for one memory. Both are set if an argument is also captured.
  struct Binding {
    std::optional<std::size_t> argument;
    std::optional<BufferId> captured;
    bool is_written = false;
  };
  struct Instance {
    Kernel kernel;
    KernelId id{};
    std::vector<Binding> bindings;
  };
  struct Declared {
    const Stmt* stmt = nullptr;
    std::size_t position = 0;
  };

  static bool serves(const Instance& instance, Terms arguments);
  Instance instantiate(const Definition& kernel, Terms arguments);
  Extent3 workgroup_of(const Definition& kernel, const Scope& scope);
  void add_to_program(const Definition& kernel, Instance& instance);
  std::vector<Term> made_up_arguments(const Definition& definition, Builder& builder);

  Context& context_;
  FreshNames& names_;
  std::unordered_map<const Definition*, Declared> declared_;
  std::multimap<std::string, Instance> instances_;
  Table<KernelId, std::size_t> positions_;
};

}  // namespace vyre::frontend
