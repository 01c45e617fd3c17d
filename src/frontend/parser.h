#pragma once

#include <functional>

#include "frontend/ast.h"

namespace vyre::frontend {

struct Import {
  const Module* module = nullptr;
  bool is_new = false;
};

// Finds and parses the file that an `import` names.
using Importer = std::function<Import(const std::string& path, const Location& where)>;

// Both read `module.file`, and throw bad input at the first fault in it.
void parse_module(Module& module, const Importer& importer);
const Expr& parse_expression(Module& module);

}  // namespace vyre::frontend
