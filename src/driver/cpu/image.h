// Maps an ELF object into this process, so that cached code runs without LLVM or a linker.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "support/bytes.h"

namespace vyre::cpu {

class Image {
 public:
  // The object is trusted output of compile_object: x86-64 or AArch64 code and constants, which
  // call nothing but a few functions of the C library.
  explicit Image(const Bytes& object);

  void* function(const std::string& symbol) const;

 private:
  std::shared_ptr<void> pages_;
  std::map<std::string, void*> functions_;
};

}  // namespace vyre::cpu
