#include "ir/names.h"

#include <algorithm>

#include "ir/program.h"

namespace vyre {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_word_character(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

}  // namespace

FreshNames::FreshNames(const Program& program) {
  for (const Dimension& dimension : program.dimensions) reserve(dimension.name);
  for (const Buffer& buffer : program.buffers) reserve(buffer.name);
  for (const Kernel& kernel : program.kernels) reserve(kernel.name);
}

void FreshNames::reserve(const std::string& name) { last_suffix_.try_emplace(name, 0); }

std::string FreshNames::take(std::string_view hint) {
  std::string stem(hint);
  std::replace_if(stem.begin(), stem.end(), [](char c) { return !is_word_character(c); }, '_');
  if (!is_identifier(stem) || stem == "_") stem.insert(0, "t");
  std::string name = stem;
  while (!last_suffix_.try_emplace(name, 0).second) {
    name = fmt::format("{}_{}", stem, ++last_suffix_[stem]);
  }
  return name;
}

bool is_identifier(std::string_view text) {
  return !text.empty() && !is_digit(text.front()) &&
         std::all_of(text.begin(), text.end(), is_word_character);
}

}  // namespace vyre
