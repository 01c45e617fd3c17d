#include "testing/case.h"

#include <algorithm>
#include <map>

#include "support/file.h"

namespace vyre::testing {
namespace {

constexpr std::string_view kDirective = "//!";
constexpr std::string_view kContinuation = "//!  ";
constexpr std::string_view kOutput = "//>";

std::uint64_t number(std::string_view text, Scalar type = Scalar::U64) {
  const std::optional<Literal> value = parse_literal(type, text);
  if (!value) throw bad_input("'{}' is not a number of type {}", text, name_of(type));
  return value->bits;
}

int exit_status(std::string_view text) { return static_cast<int>(number(text, Scalar::U8)); }

// Removes the first word of `text`, and gives it.
std::string_view take_word(std::string_view& text) {
  const std::string_view word = text.substr(0, text.find(' '));
  text = trim(text.substr(word.size()));
  return word;
}

Extent3 parse_grid(std::string_view text) {
  const std::vector<std::string> words = split(text, ",");
  if (words.empty() || words.size() > 3) throw bad_input("'{}' is not a grid X,Y,Z", text);
  Extent3 grid = {1, 1, 1};
  for (std::size_t axis = 0; axis < words.size(); ++axis) {
    grid[axis] = static_cast<std::uint32_t>(number(words[axis], Scalar::U32));
  }
  return grid;
}

RunSettings parse_settings(std::string_view text) {
  RunSettings settings{.text = std::string(text)};
  while (!text.empty()) {
    const std::string_view option = take_word(text);
    if (option == "-D") {
      const std::string_view definition = take_word(text);
      const std::size_t equals = definition.find('=');
      if (equals == std::string_view::npos) throw bad_input("-D takes name=value");
      settings.definitions.emplace(definition.substr(0, equals), definition.substr(equals + 1));
    } else if (option == "--allow-oob") {
      settings.run.allow_out_of_bounds = true;
    } else if (option == "--grid") {
      settings.grid.grid = parse_grid(take_word(text));
    } else if (option == "--min-grid") {
      settings.grid.min_grid = parse_grid(take_word(text));
    } else if (option == "--max-output-bytes") {
      settings.run.max_output_bytes = number(take_word(text));
    } else {
      throw bad_input("a run has no option '{}'", option).with_remedy("use a `$` command for it");
    }
  }
  return settings;
}

Data parse_data(std::string_view text, LineSpan span) {
  const std::size_t equals = text.find('=');
  if (equals == std::string_view::npos) throw bad_input("expected NAME[SHAPE] = VALUES");
  const std::string_view target = trim(text.substr(0, equals));
  const std::size_t bracket = target.find('[');
  Data data{.name = std::string(trim(target.substr(0, bracket))),
            .values = std::string(trim(text.substr(equals + 1))),
            .span = span};
  if (bracket != std::string_view::npos) {
    data.shape.emplace();
    for (const std::string& extent : split(target.substr(bracket), "[], ")) {
      data.shape->push_back(number(extent));
    }
  }
  return data;
}

SourcePosition position_in(const Case& test, std::size_t line) {
  return {.file = test.path, .line = static_cast<std::uint32_t>(line + 1), .column = 1};
}

class CaseParser {
 public:
  explicit CaseParser(Case& test) : test_(test), lines_(split_lines(test.text)) {}

  void parse() {
    while (next_ < lines_.size()) {
      const std::size_t line = next_;
      try {
        if (at(kOutput)) throw bad_input("this output follows no command and no `fails`");
        if (at(kDirective)) {
          parse_directive();
        } else {
          ++next_;
        }
      } catch (Error& error) {
        throw std::move(error).at(position_in(test_, line));
      }
    }
    if (test_.runs.empty()) test_.runs.push_back({.span = {next_, next_}});
  }

 private:
  bool at(std::string_view prefix) const {
    return next_ < lines_.size() && trim(lines_[next_]).starts_with(prefix);
  }
  std::string_view take_line() { return trim(lines_[next_++]).substr(kDirective.size()); }

  Lines take_output() {
    Lines output;
    while (at(kOutput)) {
      const std::string_view line = take_line();
      output.emplace_back(line.substr(line.starts_with(' ') ? 1 : 0));
    }
    return output;
  }

  void parse_directive() {
    const std::size_t begin = next_;
    std::string whole(trim(take_line()));
    while (at(kContinuation)) whole.append(" ").append(trim(take_line()));
    std::string_view text = whole;
    const std::string_view keyword = take_word(text);
    const LineSpan span = {begin, next_};

    if (keyword == "run" || test_.runs.empty()) test_.runs.push_back({.span = span});
    Run& run = test_.runs.back();
    if (keyword == "run") {
      run.settings = parse_settings(text);
    } else if (keyword == "in") {
      run.inputs.push_back(parse_data(text, span));
    } else if (keyword == "out") {
      run.outputs.push_back(parse_data(text, span));
    } else if (keyword == "near") {
      const std::uint64_t ulps = number(take_word(text));
      run.outputs.emplace_back(parse_data(text, span)).ulps = ulps;
    } else if (keyword == "fails") {
      if (run.failure) throw bad_input("a run can fail only once").with_remedy("start a new `run`");
      const int status = exit_status(take_word(text));
      run.failure = {status, std::string(text), take_output(), {begin, next_}};
    } else if (keyword == "$") {
      Command command{.text = std::string(text), .output = take_output(), .span = span};
      if (at("//! exit ")) command.status = exit_status(split(take_line()).back());
      command.result_span = {span.end, next_};
      run.commands.push_back(std::move(command));
    } else {
      throw bad_input("unknown directive '{}'", keyword)
          .with_remedy("use run, in, out, near, fails, or $ and then exit");
    }
    if (run.failure && !run.outputs.empty()) throw bad_input("a run that fails has no outputs");
    run.span.end = next_;
  }

  Case& test_;
  Lines lines_;
  std::size_t next_ = 0;
};

std::optional<Extents> constant_extents(const Shape& shape) {
  Extents extents;
  for (const Dim& dim : shape) {
    if (!dim.constant()) return std::nullopt;
    extents.push_back(static_cast<std::uint64_t>(*dim.constant()));
  }
  return extents;
}

}  // namespace

Case parse_case(std::string path, std::string text) {
  Case test{std::move(path), std::move(text)};
  CaseParser(test).parse();
  return test;
}

Tensors make_inputs(const Case& test, const Run& run, const Program& program) {
  Tensors inputs;
  for (const Data& input : run.inputs) {
    try {
      const std::optional<BufferId> buffer = program.find_buffer(input.name);
      if (!buffer) throw bad_input("the source has no buffer '{}'", input.name);
      const TensorType& type = program.buffers[*buffer].type;
      const std::optional<Extents> shape = input.shape ? input.shape : constant_extents(type.shape);
      inputs.push_back(
          {input.name, make_tensor(input.values, type.element, shape, folder_of(test.path))});
    } catch (Error& error) {
      throw std::move(error).at(position_in(test, input.span.begin));
    }
  }
  return inputs;
}

std::string apply_edits(const Case& test, const std::vector<Edit>& edits) {
  std::multimap<std::size_t, const Edit*> in_order;
  for (const Edit& edit : edits) in_order.emplace(edit.span.begin, &edit);
  // Lines that no edit touches keep their bytes: a case may be about its own line endings.
  std::string_view rest = test.text;
  std::size_t line = 0;
  const auto take_until = [&](std::size_t end) {
    std::size_t size = 0;
    for (; line < end && size < rest.size(); ++line) {
      size = std::min(rest.find('\n', size), rest.size() - 1) + 1;
    }
    const std::string_view taken = rest.substr(0, size);
    rest.remove_prefix(size);
    return taken;
  };

  std::string text;
  for (const auto& [begin, edit] : in_order) {
    text += take_until(begin);
    if (!text.empty() && text.back() != '\n') text += '\n';
    take_until(edit->span.end);
    text += join_lines(edit->replacement);
  }
  return text.append(rest);
}

Lines spell_directive(std::string_view text) {
  constexpr std::size_t kWidth = 100;
  Lines lines = {std::string(kDirective)};
  for (const std::string& word : split(text)) {
    if (lines.back().size() + 1 + word.size() > kWidth) lines.emplace_back(kContinuation);
    lines.back().append(" ").append(word);
  }
  return lines;
}

Lines spell_output(const Lines& output) {
  Lines lines;
  for (const std::string& line : output) {
    lines.push_back(std::string(kOutput).append(line.empty() ? "" : " ").append(line));
  }
  return lines;
}

}  // namespace vyre::testing
