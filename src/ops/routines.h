// The functions that the library writes in vyre. Each is compiled when it is first asked for, from
// just the files that it needs, and then kept. Safe to use from several threads.
#pragma once

#include <initializer_list>
#include <string_view>

#include "ir/function.h"
#include "support/error.h"

namespace vyre::ops {

// The text of a .vyre file, by its path under src/ops.
std::string_view embedded_source(std::string_view path);

// The function `name` of `files`, in which `real` stands for `type`: F32 or F64.
const Function& float_routine(std::initializer_list<std::string_view> files, std::string_view name,
                              Scalar type, std::size_t arity = 1);

// The definition of an instruction with Effect::Library.
const Function& math_routine(Op op, Scalar type);

}  // namespace vyre::ops
