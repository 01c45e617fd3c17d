// What every command does alike: its main function and its messages.
#pragma once

#include <functional>
#include <string_view>

#include "common/command_line.h"
#include "support/error.h"
#include "support/file.h"

namespace vyre {

// Runs `body`, which declares its options and parses them, and turns whatever it throws into a
// diagnostic and an exit status. If --json was given, the diagnostic is JSON.
int tool_main(const char* tool, const char* summary, int argc, const char* const* argv,
              ExitStatus (*body)(CommandLine&));

// Unbuffered. A failure to print is a system failure; a closed pipe ends the process quietly.
void print_out(std::string_view text);
void print_err(std::string_view text);

// `severity` is "error" or "warning".
void print_diagnostic(const Error& error, std::string_view severity, std::string_view tool,
                      bool json);

// Commits `files` unless `print` fails. A reader that leaves early, such as `head`, is no failure:
// the files are committed, and then the process ends quietly.
void print_then_commit(const std::function<void()>& print, OutputFiles& files);

}  // namespace vyre
