// Random Programs, as the text of cases. Each is well defined: it has no race, its atomics commute,
// its loops end, and it leaves its buffers only under --allow-oob.
#pragma once

#include <cstdint>
#include <string>

#include "testing/values.h"

namespace vyre::testing {

// With inputs, and without expectations. A seed gives the same text on every machine.
std::string generate_case(std::uint64_t seed);

// The two kinds of case: one kernel, or a graph of tensor ops. The shrinker relies on their having
// one statement a line, and on `let` naming each result.
std::string generate_kernel(Random& random);
std::string generate_graph(Random& random);

}  // namespace vyre::testing
