#include "testing/shell.h"

#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "support/error.h"

namespace vyre::testing {
namespace {

namespace fs = std::filesystem;

constexpr int kSecondsForCommand = 300;

std::string last_error() { return std::generic_category().message(errno); }

}  // namespace

std::string shell_quote(std::string_view text) {
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? "'\\''" : std::string(1, c);
  return quoted + "'";
}

Scratch::Scratch() : path_(fs::temp_directory_path() / "vyre-test-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) {
    throw system_failure("cannot make the folder {}: {}", path_, last_error());
  }
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string Scratch::path_of(std::string_view name) const { return fs::path(path_) / name; }

void Scratch::copy_with_neighbours(const std::string& path, std::string_view text) const {
  const fs::path file = fs::absolute(path);
  for (const fs::directory_entry& entry : fs::directory_iterator(file.parent_path())) {
    const std::string name = entry.path().filename();
    const std::string mention = entry.is_directory() ? name + "/" : name;
    if (name == file.filename() || text.find(mention) != std::string_view::npos) {
      fs::copy(entry.path(), path_of(name), fs::copy_options::recursive);
    }
  }
}

CommandResult Scratch::run(std::string_view script) const {
  const std::string line =
      fmt::format("cd {} && exec timeout {} bash -o pipefail -c {} </dev/null 2>&1",
                  shell_quote(path_), kSecondsForCommand, shell_quote(script));
  FILE* pipe = popen(line.c_str(), "re");
  if (pipe == nullptr) throw system_failure("cannot start a shell: {}", last_error());

  CommandResult result;
  std::array<char, 4096> block{};
  while (std::feof(pipe) == 0 && std::ferror(pipe) == 0) {
    result.output.append(block.data(), std::fread(block.data(), 1, block.size(), pipe));
  }
  const int status = pclose(pipe);
  result.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  return result;
}

std::string own_folder() { return fs::read_symlink("/proc/self/exe").parent_path(); }

std::vector<std::string> find_cases(const std::vector<std::string>& paths) {
  std::vector<std::string> cases;
  for (const std::string& path : paths) {
    if (!fs::exists(path)) throw bad_input("there is no file or folder {}", path);
    if (!fs::is_directory(path)) {
      cases.push_back(path);
      continue;
    }
    std::vector<std::string> found;
    for (fs::recursive_directory_iterator entry(path), end; entry != end; ++entry) {
      if (entry->path().filename() == "data") entry.disable_recursion_pending();
      if (entry->path().extension() == ".vyre") found.push_back(entry->path());
    }
    if (found.empty()) throw bad_input("there is no .vyre case under {}", path);
    std::sort(found.begin(), found.end());
    cases.insert(cases.end(), found.begin(), found.end());
  }
  return cases;
}

}  // namespace vyre::testing
