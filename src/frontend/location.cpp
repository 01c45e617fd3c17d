#include "frontend/location.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <numeric>
#include <vector>

namespace vyre::frontend {
namespace {

constexpr std::size_t kLongestShownLine = 500;
constexpr std::size_t kLongestSuggestion = 64;
constexpr std::size_t kMaxNotes = 6;

// What users of other languages reach for.
constexpr auto kForeignWords = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"as", "a cast is written f32(v)"},
    {"atomic_cas", "write atomic_compare_exchange(x[i], expected, desired)"},
    {"ballot", "write subgroup_ballot(c)"},
    {"bitcast", "write bitcast(u32, v)"},
    {"isnan", "write v != v"},
    {"len", "write x.length"},
    {"num_workgroups", "write group_count.x"},
    {"shuffle", "write subgroup_shuffle(v, lane)"},
    {"subgroup_add", "write subgroup_sum(v)"},
    {"subgroup_broadcast", "write subgroup_shuffle(v, lane)"},
    {"subgroup_reduce", "write subgroup_sum, subgroup_min or subgroup_max"},
    {"subgroup_reduce_add", "write subgroup_sum(v)"},
    {"subgroup_reduce_max", "write subgroup_max(v)"},
    {"subgroup_reduce_min", "write subgroup_min(v)"},
    {"subgroup_size", "a subgroup always has 32 lanes"},
    {"swap", "write swap u, v"},
    {"vec2", "write f32x2(x, y)"},
    {"vec3", "write f32x3(x, y, z)"},
    {"vec4", "write f32x4(x, y, z, w)"},
    {"where", "write select(c, a, b)"},
    {"workgroup",
     "the size of a workgroup is part of its kernel, as in kernel k workgroup(64) { }"},
    {"workgroup_size", "give the size a name with 'const', and use that in workgroup(...) too"},
});

bool same_letter(char a, char b) {
  return std::tolower(static_cast<unsigned char>(a)) == std::tolower(static_cast<unsigned char>(b));
}

// Insertions, deletions, replacements and exchanges of neighbours, ignoring case.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> older(b.size() + 1);
  std::vector<std::size_t> above(b.size() + 1);
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    older.swap(above);
    above.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replace = above[j - 1] + (same_letter(a[i - 1], b[j - 1]) ? 0 : 1);
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, replace});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::string SourceFile::line_text(std::uint32_t line) const {
  std::string_view rest = text;
  for (; line > 1; --line) {
    const std::size_t end = rest.find('\n');
    if (end == std::string_view::npos) return {};
    rest.remove_prefix(end + 1);
  }
  rest = rest.substr(0, rest.find('\n'));
  if (rest.ends_with('\r')) rest.remove_suffix(1);
  if (rest.size() > kLongestShownLine) return {};
  std::string shown(rest);
  const auto upsets_terminal = [](char c) { return c >= 0 && c < ' ' && c != '\t'; };
  std::replace_if(shown.begin(), shown.end(), upsets_terminal, '?');
  return shown;
}

SourcePosition Location::position() const {
  if (file == nullptr) return {};
  return {file->path, line, column, length, file->line_text(line)};
}

Error error_in(const Location& where, fmt::string_view format, fmt::format_args arguments) {
  return Error(ExitStatus::BadInput, fmt::vformat(format, arguments)).at(where.position());
}

void note_expansion(Error& error, std::string_view name, const Location& use) {
  if (error.position.line == 0) {
    error.position = use.position();
  } else if (use.file != nullptr && error.notes.size() < kMaxNotes) {
    error.notes.push_back({fmt::format("in '{}', used here", name), use.position()});
  }
}

std::string foreign_remedy(std::string_view word, std::string_view otherwise) {
  for (const auto& [foreign, remedy] : kForeignWords) {
    if (word == foreign) return std::string(remedy);
  }
  return std::string(otherwise);
}

std::string suggest(std::string_view name, std::span<const std::string_view> candidates,
                    std::string_view otherwise) {
  if (std::string remedy = foreign_remedy(name, ""); !remedy.empty()) return remedy;
  std::string_view best;
  std::size_t best_distance = name.size() < 3 ? 0 : std::max<std::size_t>(name.size() / 3, 1);
  for (const std::string_view candidate : candidates) {
    if (candidate == name || std::max(name.size(), candidate.size()) > kLongestSuggestion) continue;
    const std::size_t distance = edit_distance(name, candidate);
    // Ties go by spelling, as candidates come in no particular order.
    if (distance < best_distance ||
        (distance == best_distance && (best.empty() || candidate < best))) {
      best = candidate;
      best_distance = distance;
    }
  }
  return best.empty() ? std::string(otherwise) : fmt::format("did you mean '{}'?", best);
}

std::string counted(std::size_t count, std::string_view one, std::string_view many) {
  if (count == 1) return fmt::format("1 {}", one);
  return many.empty() ? fmt::format("{} {}s", count, one) : fmt::format("{} {}", count, many);
}

}  // namespace vyre::frontend
