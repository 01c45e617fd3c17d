#include "common/command_line.h"

#include <CLI/CLI.hpp>

#include "common/tool.h"
#include "ir/literal.h"

namespace vyre {
namespace {

constexpr std::size_t kHelpColumn = 30;
constexpr std::size_t kHelpWidth = 100;

std::string spelled_names(const CLI::Option& option) {
  std::string names;
  const auto add = [&](std::string_view dashes, const std::string& name) {
    names += fmt::format("{}{}{}", names.empty() ? "" : ", ", dashes, name);
  };
  for (const std::string& name : option.get_snames()) add("-", name);
  for (const std::string& name : option.get_lnames()) add("--", name);
  return names;
}

// Leaves the rules between options to error messages, and wraps the descriptions.
class HelpFormatter : public CLI::Formatter {
 public:
  std::string make_option(const CLI::Option* option, bool is_positional) const override {
    std::string text =
        fmt::format("  {} {}", is_positional ? option->get_name() : spelled_names(*option),
                    option->get_type_name());
    std::size_t column = text.size() < kHelpColumn ? text.size() : kHelpWidth;
    for (const std::string& word : CLI::detail::split(option->get_description(), ' ')) {
      if (column + 1 + word.size() > kHelpWidth) {
        text += '\n';
        column = 0;
      }
      const std::size_t padding = column < kHelpColumn ? kHelpColumn - column : 1;
      text += std::string(padding, ' ') + word;
      column += padding + word.size();
    }
    return text + '\n';
  }
};

std::string roff(std::string_view text) {
  std::string escaped = "\\&";
  for (const char c : text) {
    escaped += c == '\\' ? "\\e" : c == '-' ? "\\-" : c == '\'' ? "\\(aq" : std::string(1, c);
  }
  return escaped;
}

std::string manual_options(const CLI::App& app) {
  std::string text;
  for (const std::string& group : app.get_groups()) {
    if (group.empty()) continue;
    if (group != "Options") text += fmt::format(".SS {}\n", group);
    for (const CLI::Option* option : app.get_options()) {
      if (option->get_group() != group) continue;
      const bool named = option->nonpositional();
      text +=
          fmt::format(".TP\n\\fB{}\\fR{}\\fI{}\\fR\n{}.\n", roff(spelled_names(*option)),
                      named ? " " : "", roff(named ? option->get_type_name() : option->get_name()),
                      roff(option->get_description()));
    }
  }
  return text;
}

}  // namespace

struct CommandLine::State {
  using Accept = std::function<void(const std::string&)>;

  CLI::Option* add(Text names, Text value, Text help, Accept accept, bool repeats = false) {
    const auto each = [accept = std::move(accept), names, repeats](const CLI::results_t& results) {
      if (results.size() > 1 && !repeats) throw bad_input("{} is given more than once", names);
      for (const std::string& result : results) accept(result);
      return true;
    };
    return app.add_option(names, each, help)->type_name(value)->group(section)->take_all();
  }

  CLI::App app;
  std::string section = "Options";
  std::span<const char* const> arguments;
};

CommandLine::CommandLine(std::string tool, std::string summary, int argc, const char* const* argv)
    : state_(std::make_unique<State>()) {
  state_->arguments = {argv, static_cast<std::size_t>(argc)};
  CLI::App& app = state_->app;
  app.footer(fmt::format("See {}(1) for more.", tool));
  app.name(std::move(tool))->description(std::move(summary));
  app.formatter(std::make_shared<HelpFormatter>());
  app.set_help_flag("-h,--help", "Print this list of options");
  app.set_version_flag("--version", app.get_name() + " " VYRE_VERSION)
      ->description("Print the version");
  const auto print_manual = [&app] {
    print_out(manual_options(app));
    throw Finished();
  };
  app.add_flag_callback("--manual-options", print_manual)->group("");
}

CommandLine::~CommandLine() = default;

const std::string& CommandLine::tool() const { return state_->app.get_name(); }

void CommandLine::section(Text title) { state_->section = title; }

void CommandLine::positional(Text value, std::string& target, Text help) {
  option(value, "", target, help);
}

void CommandLine::positional(Text value, std::vector<std::string>& target, Text help) {
  state_->add(
            value, "", help, [&target](Text text) { target.push_back(text); }, true)
      ->expected(1, -1)
      ->allow_extra_args();
}

void CommandLine::flag(Text names, bool& target, Text help) {
  state_->app.add_flag_callback(names, [&target] { target = true; }, help)->group(state_->section);
}

void CommandLine::option(Text names, Text value, std::string& target, Text help) {
  state_->add(names, value, help, [&target, names](Text text) {
    // Most likely an unset shell variable, which should not select the default.
    if (text.empty()) throw bad_input("the argument for {} is empty", names);
    target = text;
  });
}

void CommandLine::option(Text names, Text value, std::vector<std::string>& target, Text help) {
  state_->add(names, value, help, [&target](Text text) { target.push_back(text); }, true);
}

void CommandLine::option(Text names, Text value, std::optional<std::uint64_t>& target, Text help) {
  state_->add(names, value, help, [&target, names](Text text) {
    const std::optional<Literal> number = parse_literal(Scalar::U64, text);
    if (!number) throw bad_input("{} takes a whole number, not '{}'", names, text);
    target = number->bits;
  });
}

void CommandLine::option(Text names, Text value, std::optional<double>& target, Text help) {
  state_->add(names, value, help, [&target, names](Text text) {
    const std::optional<Literal> number = parse_literal(Scalar::F64, text);
    if (!number || number->is_nan() || number->as_double() < 0) {
      throw bad_input("{} takes a number that is at least 0, not '{}'", names, text);
    }
    target = number->as_double();
  });
}

void CommandLine::excludes(Text name, const std::vector<std::string>& others) {
  CLI::App& app = state_->app;
  for (const std::string& other : others) app.get_option(name)->excludes(app.get_option(other));
}

void CommandLine::parse() {
  CLI::App& app = state_->app;
  try {
    app.parse(static_cast<int>(state_->arguments.size()), state_->arguments.data());
  } catch (const CLI::CallForHelp&) {
    print_out(app.help());
    throw Finished();
  } catch (const CLI::CallForVersion&) {
    print_out(app.version() + '\n');
    throw Finished();
  } catch (const CLI::ParseError& error) {
    std::string message = error.what();
    message[0] = std::tolower(message[0], std::locale::classic());
    throw bad_input("{}", message).with_remedy(fmt::format("{} --help lists the options", tool()));
  }
}

}  // namespace vyre
