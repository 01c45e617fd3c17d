#pragma once

#include <doctest/doctest.h>

#include <string>

#include "frontend/frontend.h"
#include "ir/serialize.h"
#include "ops/library.h"

namespace vyre {

inline Program build(std::string_view text, const Definitions& definitions = {}) {
  return build_program({"test.vyre", text}, standard_ops(), definitions).program;
}

// The diagnostic for source that must be refused as bad input.
inline std::string diagnostic_of(std::string_view text, const Definitions& definitions = {}) {
  try {
    build(text, definitions);
  } catch (const Error& error) {
    CHECK(error.status == ExitStatus::BadInput);
    return render(error, "vyre");
  }
  return "it built";
}

inline void check_refused(std::string_view text, std::string_view expected,
                          const Definitions& definitions = {}) {
  const std::string diagnostic = diagnostic_of(text, definitions);
  INFO(std::string(text.substr(0, 200)), "\ngave ", diagnostic, "\nnot ", std::string(expected));
  CHECK(diagnostic.find(expected) != std::string::npos);
}

inline void check_round_trip(const Program& program) {
  const std::string text = print_program(program);
  INFO(text);
  CHECK(serialize(build(text)) == serialize(program));
}

inline std::string repeated(std::string_view text, std::size_t count) {
  std::string all;
  for (std::size_t k = 0; k < count; ++k) all += text;
  return all;
}

}  // namespace vyre
