// The options with which every tool names its program.
#pragma once

#include <string>
#include <vector>

#include "common/command_line.h"
#include "driver/load.h"

namespace vyre {

struct ProgramOptions {
  std::string file;  // Empty if none was named.
  std::vector<std::string> definitions;
  bool json = false;

  explicit ProgramOptions(CommandLine& command);
  ProgramOptions(const ProgramOptions&) = delete;
  ProgramOptions& operator=(const ProgramOptions&) = delete;

  std::string path() const { return file.empty() ? "-" : file; }
  LoadedProgram load() const;
};

std::string join(const std::vector<std::string>& words, std::string_view separator = ", ");
std::vector<std::string> split(std::string_view text, std::string_view separators = ",");

std::string profile_names();  // Those that --device takes, for the help.

}  // namespace vyre
