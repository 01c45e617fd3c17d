// A tool's command line: its options, --help, --version and manual page, from one definition.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace vyre {

// The only user of CLI11, whose headers are slow to compile. `names` is as in "-o,--output", and
// `value` names the argument in the help, as in "FILE".
class CommandLine {
 public:
  CommandLine(std::string tool, std::string summary, int argc, const char* const* argv);
  CommandLine(const CommandLine&) = delete;
  CommandLine& operator=(const CommandLine&) = delete;
  ~CommandLine();

  using Text = const std::string&;

  void section(Text title);  // Heads the options that follow.
  void positional(Text value, std::string& target, Text help);
  void positional(Text value, std::vector<std::string>& target, Text help);
  void flag(Text names, bool& target, Text help);
  void option(Text names, Text value, std::string& target, Text help);
  void option(Text names, Text value, std::vector<std::string>& target, Text help);  // Repeatable.
  void option(Text names, Text value, std::optional<std::uint64_t>& target, Text help);
  void option(Text names, Text value, std::optional<double>& target, Text help);  // At least 0.

  // Refuses `name` together with any of `others`. Each is one name, such as "--grid" or "FILE".
  void excludes(Text name, const std::vector<std::string>& others);

  // Throws bad input, or Finished once it has printed the help, the version or the manual page.
  void parse();
  struct Finished {};

  const std::string& tool() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace vyre
