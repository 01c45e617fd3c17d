#include "testing/random/shrink.h"

#include <algorithm>
#include <cctype>

namespace vyre::testing {
namespace {

// Far more than a generated kernel needs, but cutting may leave a loop that never ends.
constexpr std::uint64_t kMaxSteps = 2'000'000;

bool is_word_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
}

// The line, cut at the edges of its identifiers and numbers.
std::vector<std::string> tokens_of(std::string_view line) {
  std::vector<std::string> tokens;
  for (const char c : line) {
    if (tokens.empty() || is_word_character(tokens.back().back()) != is_word_character(c)) {
      tokens.emplace_back();
    }
    tokens.back() += c;
  }
  return tokens;
}

Lines renamed(Lines lines, const std::string& from, const std::string& to) {
  for (std::string& line : lines) {
    if (line.find(from) == std::string::npos) continue;
    std::string text;
    for (const std::string& token : tokens_of(line)) text += token == from ? to : token;
    line = std::move(text);
  }
  return lines;
}

bool closes_scope(std::string_view line) { return trim(line).starts_with('}'); }

class Shrinker {
 public:
  Shrinker(const std::string& text, const std::function<bool(const std::string&)>& still_fails)
      : lines_(split_lines(text)), still_fails_(still_fails) {}

  std::string shrink() {
    for (std::size_t before = 0; before != join_lines(lines_).size();) {
      before = join_lines(lines_).size();
      // Backwards, so that a statement is tried once those that use it have gone.
      for (std::size_t run = lines_.size() / 4; run > 2; run /= 2) {
        for (std::size_t end = lines_.size(); end >= run; end -= run)
          accept(without(end - run, end));
      }
      for (std::size_t at = lines_.size(); at-- > 0;) {
        if (at < lines_.size()) simplify(at);
      }
    }
    return join_lines(lines_);
  }

 private:
  bool accept(Lines candidate) {
    const std::string text = join_lines(candidate);
    if (text.size() >= join_lines(lines_).size() || !still_fails_(text)) return false;
    lines_ = std::move(candidate);
    return true;
  }

  // Keeps the title and the blank lines, which make the result readable.
  Lines without(std::size_t begin, std::size_t end) const {
    Lines rest;
    for (std::size_t i = 0; i < lines_.size(); ++i) {
      if (i < begin || i >= end || lines_[i].empty() || lines_[i].starts_with("// ")) {
        rest.push_back(lines_[i]);
      }
    }
    return rest;
  }

  // The line that closes the scope which line `at` opens: "}" or "} else {".
  std::size_t closer_of(std::size_t at) const {
    for (std::size_t depth = 1; ++at + 1 < lines_.size();) {
      if (closes_scope(lines_[at]) && --depth == 0) break;
      if (lines_[at].ends_with('{')) ++depth;
    }
    return at;
  }

  void simplify(std::size_t at) {
    const std::vector<std::string> words = split(lines_[at], " :");
    if (words.empty() || closes_scope(lines_[at])) return;
    if (lines_[at].ends_with('{')) return simplify_scope(at);
    if (accept(without(at, at + 1))) return;
    if (words.size() < 3) return;
    if (words[0] == "in" || words[0] == "out" || words[0] == "inout")
      return remove_buffer(words[1]);
    if (words[0] == "let" || words[0] == "var") simplify_definition(at, words[1], words[2]);
  }

  // Removes an `if` or a loop, or leaves only one of its bodies.
  void simplify_scope(std::size_t at) {
    std::vector<std::size_t> edges = {at};
    while (edges.back() + 1 < lines_.size() && lines_[edges.back()].ends_with('{')) {
      edges.push_back(closer_of(edges.back()));
    }
    const Lines rest = without(at, edges.back() + 1);
    if (accept(rest)) return;
    for (std::size_t arm = 0; arm + 1 < edges.size(); ++arm) {
      Lines candidate = rest;
      auto place = candidate.begin() + static_cast<std::ptrdiff_t>(at);
      for (std::size_t i = edges[arm] + 1; i < edges[arm + 1]; ++i) {
        place = candidate.insert(place, lines_[i].substr(lines_[i].starts_with("  ") ? 2 : 0)) + 1;
      }
      if (accept(std::move(candidate))) return;
    }
  }

  void remove_buffer(const std::string& name) {
    Lines rest = lines_;
    std::erase_if(rest, [&](const std::string& line) {
      const std::vector<std::string> tokens = tokens_of(line);
      return std::find(tokens.begin(), tokens.end(), name) != tokens.end();
    });
    accept(std::move(rest));
  }

  // Puts one of a definition's operands, or a constant, in the place of its name.
  void simplify_definition(std::size_t at, const std::string& name, const std::string& type) {
    std::vector<std::string> stand_ins;
    for (const std::string& token : tokens_of(lines_[at].substr(lines_[at].find('=') + 1))) {
      const bool is_value = token.size() > 1 &&
                            std::isalpha(static_cast<unsigned char>(token[0])) != 0 &&
                            std::isdigit(static_cast<unsigned char>(token[1])) != 0;
      if (is_value && !scalar_named(token)) stand_ins.push_back(token);
    }
    if (type == "bool") {
      stand_ins.insert(stand_ins.end(), {"true", "false"});
    } else if (scalar_named(type)) {
      stand_ins.insert(stand_ins.end(), {type + "(0)", type + "(1)"});
    }
    if (type == "u32") stand_ins.emplace_back("slot");
    for (const std::string& stand_in : stand_ins) {
      if (accept(renamed(without(at, at + 1), name, stand_in))) return;
    }
  }

  Lines lines_;
  const std::function<bool(const std::string&)>& still_fails_;
};

// The message of an error, without its place and its numbers.
std::string gist_of(const std::string& detail) {
  std::string gist = detail.substr(0, detail.find('\n'));
  gist.erase(0, std::min(gist.find("error: "), gist.size()));
  std::erase_if(gist, [](unsigned char c) { return std::isdigit(c) != 0; });
  return gist;
}

}  // namespace

std::string shrink(const std::string& text,
                   const std::function<bool(const std::string&)>& still_fails) {
  return Shrinker(text, still_fails).shrink();
}

std::optional<WellDefined> run_if_well_defined(const std::string& text) {
  try {
    const Case test = parse_case("candidate.vyre", text);
    const Run& run = test.runs.front();
    WellDefined result{std::make_unique<Subject>(test, run.settings)};
    result.subject->max_steps = kMaxSteps;
    result.reference.inputs = make_inputs(test, run, result.subject->program());
    result.reference.outcome = result.subject->interpret_as_written(result.reference.inputs, true);
    if (result.reference.outcome.outputs.empty()) return std::nullopt;
    return result;
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool diverges_alike(const std::string& text, const Divergence& original) {
  const std::optional<WellDefined> candidate = run_if_well_defined(text);
  if (!candidate) return false;
  const std::optional<Divergence> found =
      candidate->subject->examine(original.stage, candidate->reference);
  return found && found->is_error == original.is_error &&
         (!found->is_error || gist_of(found->detail) == gist_of(original.detail));
}

}  // namespace vyre::testing
