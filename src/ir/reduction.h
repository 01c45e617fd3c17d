// The order of a reduction, which belongs to the op and never to a schedule.
//
// The axis is cut into blocks of 1024, the last padded with the neutral element. Each block is
// folded by halves (t[i] += t[i + 512], then 256, down to 1), and the blocks' results are reduced
// by the same rule.
#pragma once

#include "ir/instruction.h"
#include "ir/literal.h"

namespace vyre {

inline constexpr std::uint32_t kReductionBlock = 1024;

// Add, Min or Max, for AxisSum, AxisMin or AxisMax.
Op combiner_of(Op reduction);
// The padding, which changes no value: -0 for a float sum.
Literal neutral_of(Op reduction, Scalar type);
// The result for an empty axis: the neutral element, except that an empty float sum is +0.
Literal empty_result_of(Op reduction, Scalar type);

}  // namespace vyre
