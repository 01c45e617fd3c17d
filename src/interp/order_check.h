// Finds results that change with the order of atomics, by running in other orders.
#pragma once

#include "interp/journal.h"

namespace vyre::interp {

// `first` is the journal of a finished run, which gave `outputs`. Throws a failed check.
void check_atomic_order(const Journal& first, const Tensors& inputs, const DimValues& dims,
                        const Tensors& outputs);

}  // namespace vyre::interp
