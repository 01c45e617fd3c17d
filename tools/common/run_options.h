// The options that vyre-run and vyre-interp share.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/command_line.h"
#include "driver/compare.h"
#include "ir/execute.h"
#include "ir/launch_plan.h"

namespace vyre {

struct RunArguments {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<std::string> expectations;
  std::vector<std::string> dumps;  // NAME or NAME=FILE. Only vyre-interp has the option.
  Tolerance tolerance;
  RunOptions run;

  explicit RunArguments(CommandLine& command);
  RunArguments(const RunArguments&) = delete;
  RunArguments& operator=(const RunArguments&) = delete;

  GridOptions grid() const;

 private:
  std::string grid_;
  std::string min_grid_;
  bool round_grid_ = false;
};

// Reads "7" or "7,0,1", the argument of `option`.
std::vector<std::uint32_t> parse_coordinates(std::string_view option, std::string_view text);

}  // namespace vyre
