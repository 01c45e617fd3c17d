#include "frontend/source_writer.h"

#include <algorithm>

#include "frontend/spelling.h"
#include "ir/names.h"

namespace vyre::frontend {
namespace {

// Past this depth a path of regions takes one block, which keeps the text within the parser's
// limit on nesting.
constexpr std::size_t kMaxPlainDepth = 32;

}  // namespace

void SourceWriter::line(std::string_view text) {
  if (std::exchange(wants_gap_, false)) text_ += '\n';
  text_.append(2 * blocks_.size(), ' ').append(text) += '\n';
}

void SourceWriter::paragraph() {
  close_regions();
  wants_gap_ = true;
}

bool SourceWriter::encloses(RegionId outer, RegionId inner) const {
  while (inner > outer) inner = program_.regions[inner].parent;
  return inner == outer;
}

void SourceWriter::close_block() {
  const Block block = blocks_.back();
  const std::size_t indent = 2 * blocks_.size();
  blocks_.pop_back();
  if (block.is_scope || text_.find('\n', block.start) + 1 != text_.size()) return line("}");
  // A region of one line stays on one line.
  text_.replace(block.start - 1, 1 + indent, " ");
  text_.insert(text_.size() - 1, " }");
}

void SourceWriter::close_regions() {
  while (!blocks_.empty() && !blocks_.back().is_scope) close_block();
}

void SourceWriter::enter(RegionId region) {
  if (region == current()) return;
  while (!blocks_.empty() && !blocks_.back().is_scope &&
         (!encloses(current(), region) || blocks_.size() > kMaxPlainDepth)) {
    close_block();
  }
  const bool from_root = !encloses(current(), region);
  std::vector<RegionId> path;
  for (RegionId id = region; id != (from_root ? RegionId::Root : current());) {
    path.push_back(std::exchange(id, program_.regions[id].parent));
  }
  std::string head = from_root ? "region /" : "region";
  for (; !path.empty(); path.pop_back()) {
    head += " " + spell_string(program_.regions[path.back()].name);
    if (path.size() > 1 && blocks_.size() >= kMaxPlainDepth) {
      head += " /";
      continue;
    }
    line(std::exchange(head, "region") + " {");
    blocks_.push_back({path.back(), false, text_.size()});
  }
  if (region == current()) return;
  line("region / {");
  blocks_.push_back({region, false, text_.size()});
}

// A mark holds until the next, so it is written only where the place changes.
std::string SourceWriter::mark(const Origin& origin) {
  const Origin place = {RegionId::Root, origin.file, origin.line, origin.column};
  if (std::exchange(marked_, place) == place) return {};
  const std::string file =
      place.file == FileId::Main ? "" : spell_string(program_.files[place.file]) + ":";
  if (place.column == 0) return fmt::format("  @{}{}", file, place.line);
  return fmt::format("  @{}{}:{}", file, place.line, place.column);
}

void SourceWriter::statement(std::string_view text, const Origin& origin) {
  enter(origin.region);
  line(std::string(text) + mark(origin));
}

void SourceWriter::open(std::string_view head, const Origin& origin) {
  statement(std::string(head) + " {", origin);
  blocks_.push_back({origin.region, true, text_.size()});
}

void SourceWriter::open_else() {
  close_regions();
  const Block scope = blocks_.back();
  blocks_.pop_back();
  line("} else {");
  blocks_.push_back(scope);
}

void SourceWriter::close() {
  close_regions();
  close_block();
}

std::string SourceWriter::finish() {
  close_regions();
  return std::move(text_);
}

std::string spell(const Dim& dim) {
  // The names in the Dim's own text may need escapes.
  const std::string plain = to_string(dim);
  std::string spelled;
  for (std::size_t start = 0; start < plain.size();) {
    const std::size_t end = std::min(plain.find_first_of(" (),", start), plain.size());
    const std::string_view word = std::string_view(plain).substr(start, end - start);
    spelled += is_identifier(word) ? spell_name(word) : std::string(word);
    spelled += plain.substr(end, 1);
    start = end + 1;
  }
  return spelled;
}

std::string spell_value(const Dim& dim) {
  return dim.symbol_name() != nullptr ? spell(dim) : fmt::format("dim({})", spell(dim));
}

std::string spell(const TensorType& type) {
  if (type.shape.empty()) return std::string(name_of(type.element));
  return fmt::format("{}[{}]", name_of(type.element), spell_list(type.shape));
}

std::string spell(Literal value) {
  const std::string digits = to_string(value);
  const bool looks_whole = digits.find_first_not_of("-0123456789") == std::string::npos;
  return is_float(value.type) && looks_whole ? digits + ".0" : digits;
}

std::string spell_typed(Literal value) {
  if (value.type == Scalar::Bool) return spell(value);
  return fmt::format("{}({})", name_of(value.type), spell(value));
}

std::string spell_list(std::span<const Dim> dims) {
  std::vector<std::string> items;
  for (const Dim& dim : dims) items.push_back(spell(dim));
  return join(items);
}

std::string join(std::span<const std::string> items) {
  std::string text;
  for (const std::string& item : items) text.append(&item == items.data() ? "" : ", ").append(item);
  return text;
}

}  // namespace vyre::frontend
