// The cache of compiled code and device verdicts, shared by all processes of a user.
#pragma once

#include <functional>
#include <initializer_list>
#include <string_view>

#include "support/bytes.h"

namespace vyre {

// The entry for `key`, which must hold everything that the value depends on, or else the result of
// `compute`, stored for next time. A cache that is missing, corrupt, full or read-only costs only
// time. The value is aligned to Bytes::kAlignment.
Bytes cached(std::initializer_list<std::string_view> key, const std::function<Bytes()>& compute);

}  // namespace vyre
