// Lines and words, and the matching of expected text.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace vyre::testing {

using Lines = std::vector<std::string>;

std::string_view trim(std::string_view text);
Lines split_lines(std::string_view text);  // Without their endings or trailing blanks.
std::string join_lines(std::span<const std::string> lines, std::string_view prefix = "");
// The non-empty pieces between any of the separators.
std::vector<std::string> split(std::string_view text, std::string_view separators = " \t");

// In `pattern`, "..." alone stands for any number of lines, and within a line for any text.
bool matches(std::span<const std::string> pattern, std::span<const std::string> lines);

// The lines that differ and a few around them, marked "-" if expected and "+" if found.
std::string diff(std::span<const std::string> expected, std::span<const std::string> found);

}  // namespace vyre::testing
