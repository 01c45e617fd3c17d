// Source files, places in them, and the errors that point there.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "ir/origin.h"
#include "support/error.h"

namespace vyre::frontend {

struct SourceFile {
  std::string path;       // As diagnostics show it.
  std::string_view text;  // Without a byte order mark.
  FileId id = FileId::Main;

  // Empty if there is no such line, or if it is too long to show.
  std::string line_text(std::uint32_t line) const;
};

struct Location {
  const SourceFile* file = nullptr;
  std::uint32_t line = 0;
  std::uint32_t column = 0;
  std::uint32_t length = 1;

  SourcePosition position() const;
};

Error error_in(const Location& where, fmt::string_view format, fmt::format_args arguments);

template <typename... Args>
Error error_at(const Location& where, fmt::format_string<Args...> format, Args&&... args) {
  return error_in(where, format, fmt::make_format_args(args...));
}

// Runs `action`, and gives a place to any error from it that has none.
template <typename Action>
decltype(auto) located(const Location& where, const Action& action) {
  try {
    return action();
  } catch (Error& error) {
    if (error.position.line == 0) error.position = where.position();
    throw;
  }
}

// Runs `action`, which expands a definition, and tells any error from it where that was asked for.
void note_expansion(Error& error, std::string_view name, const Location& use);
template <typename Action>
decltype(auto) expanding(std::string_view name, const Location& use, const Action& action) {
  try {
    return action();
  } catch (Error& error) {
    note_expansion(error, name, use);
    throw;
  }
}

// "did you mean 'x'?" for the candidate nearest to `name`, or `otherwise` if none is near.
std::string suggest(std::string_view name, std::span<const std::string_view> candidates,
                    std::string_view otherwise = {});
// How to say what `word` means in other languages, or else `otherwise`.
std::string foreign_remedy(std::string_view word, std::string_view otherwise);

// "1 index", "2 indices".
std::string counted(std::size_t count, std::string_view one, std::string_view many = {});

}  // namespace vyre::frontend
