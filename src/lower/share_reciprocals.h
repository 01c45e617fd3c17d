#pragma once

#include "ir/program.h"

namespace vyre {

// Where every point of a row divides an f32 by the same value, divides once and multiplies in f64.
// The bytes are the same, and unlike a device's own division it has no slow path for the zeros and
// tiny values that fill the rows of a softmax.
void share_reciprocals(Group& group);

}  // namespace vyre
