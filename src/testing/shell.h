// Runs the commands of a case, each in a folder of its own.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace vyre::testing {

std::string shell_quote(std::string_view text);

struct CommandResult {
  std::string output;  // Standard output and error together.
  int status = 0;
};

// A temporary folder, removed with all that it holds.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  std::string path_of(std::string_view name) const;
  // Copies the file at `path`, and each file or folder beside it whose name `text` mentions.
  void copy_with_neighbours(const std::string& path, std::string_view text) const;
  // Under bash, with no standard input. One that hangs is stopped, with the status 124.
  CommandResult run(std::string_view script) const;

 private:
  std::string path_;
};

std::string own_folder();  // Of the running program.

// Each path that is a file, and the `.vyre` files under each that is a folder, apart from those in
// folders named `data`. A path that yields no case is bad input.
std::vector<std::string> find_cases(const std::vector<std::string>& paths);

}  // namespace vyre::testing
