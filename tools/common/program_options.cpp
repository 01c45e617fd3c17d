#include "common/program_options.h"

#include <unistd.h>

#include "lower/device_profile.h"

namespace vyre {

ProgramOptions::ProgramOptions(CommandLine& command) {
  command.positional("FILE", file,
                     "Source (.vyre) or a Program (.vyb); standard input if - or absent");
  command.option("-D,--define", "NAME=VALUE", definitions, "Fix a dimension or a constant");
  command.flag("--json", json, "Print reports and diagnostics as JSON");
}

LoadedProgram ProgramOptions::load() const {
  Definitions values;
  for (const std::string& definition : definitions) {
    const std::size_t equals = definition.find('=');
    if (equals == 0 || equals == std::string::npos || equals + 1 == definition.size()) {
      throw bad_input("-D takes NAME=VALUE, not '{}'", definition);
    }
    const std::string name = definition.substr(0, equals);
    if (!values.emplace(name, definition.substr(equals + 1)).second) {
      throw bad_input("'{}' is defined twice", name);
    }
  }
  if (file.empty() && isatty(STDIN_FILENO) != 0) {
    throw bad_input("no program was given")
        .with_remedy("name a .vyre or .vyb file, or - to type one; --help lists the options");
  }
  return load_program(path(), values);
}

std::string join(const std::vector<std::string>& words, std::string_view separator) {
  std::string text;
  for (const std::string& word : words) {
    if (&word != words.data()) text += separator;
    text += word;
  }
  return text;
}

std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> words;
  while (true) {
    const std::size_t end = text.find_first_of(separators);
    words.emplace_back(text.substr(0, end));
    if (end == std::string_view::npos) return words;
    text.remove_prefix(end + 1);
  }
}

std::string profile_names() {
  std::vector<std::string> names;
  for (const DeviceProfile& profile : device_profiles()) names.push_back(profile.name);
  return join(names);
}

}  // namespace vyre
