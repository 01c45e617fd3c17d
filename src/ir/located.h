#pragma once

#include "ir/program.h"

namespace vyre {

// Runs `check`, and gives any error that has no place yet that of `origin`.
template <typename Check>
decltype(auto) located(const Program& program, const Origin& origin, const Check& check) {
  try {
    return check();
  } catch (Error& error) {
    if (error.position.line == 0) error.position = program.position_of(origin);
    throw;
  }
}

}  // namespace vyre
