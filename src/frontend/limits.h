// What the front end refuses, so that no source can exhaust the stack, the memory or the user.
// docs/language.md states the same numbers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace vyre::frontend {

inline constexpr std::size_t kMaxSourceBytes = std::size_t{256} << 20;
inline constexpr std::size_t kMaxSyntaxNodes = 4'000'000;  // Expressions and statements in a file.
inline constexpr std::uint32_t kMaxNesting = 1000;         // Of blocks and of expressions.
inline constexpr std::uint32_t kMaxImportDepth = 64;
inline constexpr std::int64_t kMaxUnrolling = 65'536;  // Rounds of one compile-time `for`.

// These count what source expands to, through `fn`, `op`, `const` and the compile-time `for`.
inline constexpr std::uint32_t kMaxExpandedNesting = 2000;
inline constexpr std::size_t kMaxExpandedNodes = 4'000'000;
inline constexpr std::size_t kMaxSteps = 200'000;

}  // namespace vyre::frontend
