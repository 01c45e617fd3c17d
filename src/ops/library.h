#pragma once

#include "ir/op_registry.h"

namespace vyre {

// Every built-in op, and the math library. Safe to use from several threads.
const OpRegistry& standard_ops();

}  // namespace vyre
