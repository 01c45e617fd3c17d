// The one way that vyre fails: an Error carries the message, its place and the exit status.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <exception>
#include <string>
#include <utility>
#include <vector>

namespace vyre {

enum class ExitStatus : std::uint8_t {
  Success = 0,
  CheckFailed = 1,    // A comparison, a run-time check or an assert.
  BadInput = 2,       // Source, a Program, a data file or the command line.
  SystemFailure = 3,  // A device, or input and output.
};

// A place in a text file. Lines and columns count from 1; 0 means unknown.
struct SourcePosition {
  std::string file;
  std::uint32_t line = 0;
  std::uint32_t column = 0;
  std::uint32_t length = 1;  // Of the span to underline, in bytes.
  std::string line_text;     // Shown with a caret when the source is at hand.
};

struct Note {
  std::string message;
  SourcePosition position;
};

class Error : public std::exception {
 public:
  Error(ExitStatus status, std::string message) : status(status), message(std::move(message)) {}

  Error&& at(SourcePosition where) && {
    position = std::move(where);
    return std::move(*this);
  }
  Error&& with_remedy(std::string text) && {
    remedy = std::move(text);
    return std::move(*this);
  }
  Error&& with_note(std::string text, SourcePosition where = {}) && {
    notes.push_back({std::move(text), std::move(where)});
    return std::move(*this);
  }

  const char* what() const noexcept override { return message.c_str(); }

  ExitStatus status;
  std::string message;  // One plain sentence, in lower case, without a full stop.
  std::string remedy;   // What the user can do about it.
  SourcePosition position;
  std::vector<Note> notes;
};

template <typename... Args>
Error bad_input(fmt::format_string<Args...> format, Args&&... args) {
  return {ExitStatus::BadInput, fmt::format(format, std::forward<Args>(args)...)};
}

template <typename... Args>
Error check_failed(fmt::format_string<Args...> format, Args&&... args) {
  return {ExitStatus::CheckFailed, fmt::format(format, std::forward<Args>(args)...)};
}

template <typename... Args>
Error system_failure(fmt::format_string<Args...> format, Args&&... args) {
  return {ExitStatus::SystemFailure, fmt::format(format, std::forward<Args>(args)...)};
}

// `file:line:column: error: ...` with the line, a caret, the notes and the remedy. `tool` stands
// in for the position of an error that has none.
std::string render(const Error& error, std::string_view tool);

// Throws for a state that only a fault in vyre can reach.
[[noreturn]] void internal_error(std::string_view what);

}  // namespace vyre
