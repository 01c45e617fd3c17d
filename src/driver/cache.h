// The cache of compiled code and device verdicts, shared by all processes of a user.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>

#include "support/bytes.h"

namespace vyre {

struct Cache {
  static constexpr std::uint64_t kDefaultCapacity = std::uint64_t{256} << 20;

  std::string folder;  // Empty if nothing is to be cached.
  std::uint64_t capacity = kDefaultCapacity;

  // The folder is $VYRE_CACHE_DIR, else $XDG_CACHE_HOME/vyre, else ~/.cache/vyre. The capacity is
  // $VYRE_CACHE_MB mebibytes; a value that is not a number is bad input.
  static Cache from_environment();

  // The entry for `key`, which must hold everything that the value depends on apart from this
  // build of vyre, or else the result of `compute`, stored for next time. A cache that is missing,
  // corrupt, full or read-only costs only time. The value is aligned to Bytes::kAlignment.
  Bytes get(std::initializer_list<std::string_view> key,
            const std::function<Bytes()>& compute) const;
};

inline Bytes cached(std::initializer_list<std::string_view> key,
                    const std::function<Bytes()>& compute) {
  return Cache::from_environment().get(key, compute);
}

}  // namespace vyre
