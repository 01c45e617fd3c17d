#include "driver/load.h"

#include <algorithm>

#include "driver/data/npy.h"
#include "ir/serialize.h"
#include "ir/specialize.h"
#include "ops/library.h"
#include "support/file.h"

namespace vyre {
namespace {

constexpr std::uint64_t kMaxProgramBytes = INT32_MAX;  // The limit of a FlatBuffer.
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

std::string display_name(const std::string& path) { return path == "-" ? "<stdin>" : path; }

std::string_view without_mark(std::string_view text) {
  return text.substr(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
}

void require_source(const std::string& path, const Bytes& contents) {
  const std::string_view text = without_mark(contents.text());
  const SourcePosition file{display_name(path)};
  if (text.find_first_not_of(" \t\r\n") == std::string_view::npos) {
    throw bad_input("the input is empty")
        .at(file)
        .with_remedy(path == "-"
                         ? "name a .vyre or .vyb file, or look for an error earlier in the pipe"
                         : "give source or a built Program");
  }
  if (has_npy_magic(contents)) {
    throw bad_input("this is a .npy file, not a program")
        .at(file)
        .with_remedy("bind data with -i NAME=FILE");
  }
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    throw bad_input("the text is UTF-16").at(file).with_remedy("save it as UTF-8");
  }
  if (text.substr(0, 64).find('\0') != std::string_view::npos) {
    throw bad_input("this is neither source nor a Program")
        .at(file)
        .with_remedy("give a .vyre file, or the output of vyre-build");
  }
}

DimValues dimension_values(const Program& program, const Definitions& definitions) {
  DimValues values;
  for (const auto& [name, text] : definitions) {
    const Dimension* dimension = program.find_dimension(name);
    if (dimension == nullptr || dimension->length) {
      throw bad_input("the Program has no free dimension '{}' for -D to fix", name)
          .with_remedy("a constant can be defined only in source; give the -D to vyre-build");
    }
    const std::optional<Literal> value = parse_literal(Scalar::U32, text);
    if (!value) throw bad_input("the dimension '{}' must be a u32, not '{}'", name, text);
    values.emplace(name, static_cast<std::uint32_t>(value->bits));
  }
  return values;
}

Program load_built(const std::string& path, const Bytes& contents) {
  try {
    return deserialize(contents, standard_ops());
  } catch (Error& error) {
    error.position = {display_name(path)};
    throw;
  }
}

std::string_view line_of(std::string_view text, std::uint32_t line) {
  for (; line > 1; --line) {
    const std::size_t end = text.find('\n');
    if (end == std::string_view::npos) return {};
    text.remove_prefix(end + 1);
  }
  return text.substr(0, text.find_first_of("\r\n"));
}

}  // namespace

LoadedProgram load_program(const std::string& path, const Definitions& definitions) {
  return load_program(path, read_file(path, kMaxProgramBytes), definitions);
}

LoadedProgram load_program(const std::string& path, const Bytes& contents,
                           const Definitions& definitions) {
  if (has_program_identifier(contents)) {
    Program program = load_built(path, contents);
    specialize(program, dimension_values(program, definitions));
    return {std::move(program), {path}};
  }
  require_source(path, contents);
  BuiltProgram built = build_program({path, contents.text()}, standard_ops(), definitions);
  std::string main_file = built.program.files[FileId::Main];
  return {std::move(built.program),
          {path, std::move(built.dependencies), contents, std::move(main_file)}};
}

void show_source(SourcePosition& position, const Provenance& provenance) {
  if (position.line == 0 || !position.line_text.empty()) return;
  if (provenance.source.empty()) {
    if (position.file.empty()) position.file = "<source>";
    return;
  }
  Bytes text;
  if (position.file == provenance.main_file) {
    position.file = display_name(provenance.path);
    text = provenance.source;
  } else {
    const std::string path =
        position.file.starts_with('/') ? position.file : folder_of(provenance.path) + position.file;
    if (kind_of_file(path) != FileKind::Regular) return;
    position.file = path;
    text = read_file(path);
  }
  position.line_text = line_of(without_mark(text.text()), position.line);
}

void show_source(Error& error, const Provenance& provenance) {
  show_source(error.position, provenance);
  for (Note& note : error.notes) show_source(note.position, provenance);
}

}  // namespace vyre
