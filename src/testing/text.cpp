#include "testing/text.h"

#include <algorithm>

namespace vyre::testing {
namespace {

constexpr std::string_view kBlanks = " \t\r";
constexpr std::string_view kWildcard = "...";

bool line_matches(std::string_view pattern, std::string_view line) {
  std::size_t gap = pattern.find(kWildcard);
  if (gap == std::string_view::npos) return pattern == line;
  if (!line.starts_with(pattern.substr(0, gap))) return false;
  line.remove_prefix(gap);
  pattern.remove_prefix(gap + kWildcard.size());
  while ((gap = pattern.find(kWildcard)) != std::string_view::npos) {
    const std::size_t at = line.find(pattern.substr(0, gap));
    if (at == std::string_view::npos) return false;
    line.remove_prefix(at + gap);
    pattern.remove_prefix(gap + kWildcard.size());
  }
  return line.ends_with(pattern);
}

}  // namespace

std::string_view trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

Lines split_lines(std::string_view text) {
  Lines lines;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    lines.emplace_back(line.substr(0, line.find_last_not_of(kBlanks) + 1));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
  return lines;
}

std::string join_lines(std::span<const std::string> lines, std::string_view prefix) {
  std::string text;
  for (const std::string& line : lines) text.append(prefix).append(line).append("\n");
  return text;
}

std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> pieces;
  while (!text.empty()) {
    const std::string_view piece = text.substr(0, text.find_first_of(separators));
    if (!piece.empty()) pieces.emplace_back(piece);
    text.remove_prefix(std::min(piece.size() + 1, text.size()));
  }
  return pieces;
}

bool matches(std::span<const std::string> pattern, std::span<const std::string> lines) {
  // On a mismatch only the latest wildcard need take another line.
  std::optional<std::size_t> after_wildcard;
  std::size_t resume = 0;
  std::size_t p = 0;
  std::size_t l = 0;
  while (l < lines.size()) {
    if (p < pattern.size() && pattern[p] == kWildcard) {
      after_wildcard = ++p;
      resume = l;
    } else if (p < pattern.size() && line_matches(pattern[p], lines[l])) {
      ++p;
      ++l;
    } else if (after_wildcard) {
      p = *after_wildcard;
      l = ++resume;
    } else {
      return false;
    }
  }
  while (p < pattern.size() && pattern[p] == kWildcard) ++p;
  return p == pattern.size();
}

std::string diff(std::span<const std::string> expected, std::span<const std::string> found) {
  constexpr std::size_t kContext = 2;
  constexpr std::size_t kShown = 24;

  const std::size_t shorter = std::min(expected.size(), found.size());
  std::size_t head = 0;
  while (head < shorter && line_matches(expected[head], found[head])) ++head;
  std::size_t tail = 0;
  while (head + tail < shorter && line_matches(*(expected.rbegin() + static_cast<long>(tail)),
                                               *(found.rbegin() + static_cast<long>(tail)))) {
    ++tail;
  }

  const auto middle = [&](std::span<const std::string> lines, std::string_view mark) {
    const std::size_t count = lines.size() - head - tail;
    std::string text = join_lines(lines.subspan(head, std::min(count, kShown)), mark);
    if (count > kShown)
      text += std::string(mark) + "(" + std::to_string(count - kShown) + " more)\n";
    return text;
  };
  return join_lines(found.first(head).last(std::min(head, kContext)), "  ") +
         middle(expected, "- ") + middle(found, "+ ") +
         join_lines(found.last(tail).first(std::min(tail, kContext)), "  ");
}

}  // namespace vyre::testing
