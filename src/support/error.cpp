#include "support/error.h"

#include <algorithm>

namespace vyre {
namespace {

bool continues_utf8(char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) == 0x80U; }

std::string excerpt(const SourcePosition& at) {
  if (at.line_text.empty() || at.column == 0) return {};
  const std::string_view text = at.line_text;
  const std::size_t start = std::min<std::size_t>(at.column - 1, text.size());
  std::string marks;
  for (const char byte : text.substr(0, start)) {
    if (!continues_utf8(byte)) marks += byte == '\t' ? '\t' : ' ';
  }
  marks += '^';
  const std::string_view span = text.substr(start, at.length);
  for (std::size_t i = 1; i < span.size(); ++i) {
    if (!continues_utf8(span[i])) marks += '~';
  }
  return fmt::format("{:>5} | {}\n      | {}\n", at.line, text, marks);
}

std::string entry(const SourcePosition& at, std::string_view tool, std::string_view severity,
                  std::string_view message) {
  std::string place = at.file.empty() ? std::string(tool) : at.file;
  if (at.line != 0) place += fmt::format(":{}", at.line);
  if (at.column != 0) place += fmt::format(":{}", at.column);
  return fmt::format("{}: {}: {}\n{}", place, severity, message, excerpt(at));
}

}  // namespace

std::string render(const Error& error, std::string_view tool) {
  std::string text = entry(error.position, tool, "error", error.message);
  for (const Note& note : error.notes) text += entry(note.position, tool, "note", note.message);
  if (!error.remedy.empty()) text += fmt::format("  help: {}\n", error.remedy);
  return text;
}

void internal_error(std::string_view what) {
  throw system_failure("internal error: {}", what)
      .with_remedy("this is a fault in vyre; please report it with the input");
}

}  // namespace vyre
