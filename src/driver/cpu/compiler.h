// Compiles LLVM IR text to an ELF object. LLVM is loaded by the first compilation.
#pragma once

#include <optional>
#include <string>

#include "support/bytes.h"

namespace vyre::cpu {

struct LlvmLibrary {
  std::string version;
  std::string stamp;  // Changes whenever the file does.
};

// Nothing if vyre was built without LLVM, or the library is gone. It does not load it.
std::optional<LlvmLibrary> find_llvm();

struct Machine {
  std::string triple;    // Empty for this host, with all its features.
  std::string features;  // Changes to them, in LLVM's notation: "-avx512f".
};

// Throws a system failure if LLVM cannot be loaded. Several threads may compile at once.
Bytes compile_object(const std::string& text, const Machine& machine = {});

}  // namespace vyre::cpu
