#include "common/product.h"

#include "common/file_claims.h"
#include "common/tool.h"

namespace vyre {
namespace {

// Make and Ninja agree on how to escape these few characters, and on no others.
std::string make_word(const std::string& path) {
  const std::size_t unwritable = path.find_first_of("\n\r\t;|*?=%\\");
  if (unwritable != std::string::npos) {
    throw bad_input("a depfile cannot name '{}'", path)
        .with_remedy("use a path without a control character or any of ; | * ? = % \\");
  }
  std::string word;
  for (const char c : path) {
    if (c == ' ' || c == '#' || c == ':') word += '\\';
    if (c == '$') word += '$';
    word += c;
  }
  return word;
}

std::string make_rule(const std::string& target, const Provenance& provenance) {
  std::string rule = make_word(target) + ':';
  if (provenance.path != "-") rule += ' ' + make_word(provenance.path);
  for (const std::string& path : provenance.imports) rule += ' ' + make_word(path);
  rule += '\n';
  // With a rule of its own, an import that has been deleted does not stop make.
  for (const std::string& path : provenance.imports) rule += make_word(path) + ":\n";
  return rule;
}

}  // namespace

ProductOptions::ProductOptions(CommandLine& command, std::string_view what) {
  command.option("-o,--output", "FILE", output_,
                 fmt::format("Write {} to FILE rather than to standard output", what));
  command.option("--depfile", "FILE", depfile_,
                 "Write a rule for make or ninja that names every file read; needs -o");
}

void ProductOptions::write(const Product& product, const Provenance& provenance) const {
  if (!depfile_.empty() && output_ == "-") {
    throw bad_input("--depfile needs -o FILE, which is the target of its rule");
  }
  FileClaims claims;
  claims.reads(provenance);
  claims.writes(output_, "the output");
  if (!depfile_.empty()) claims.writes(depfile_, "the depfile");

  OutputFiles files;
  OutputFile& output = files.open(output_);
  const bool withheld = product.is_binary && output.is_terminal();
  if (withheld && product.report.empty()) {
    throw bad_input("the output is binary, and is not written to a terminal")
        .with_remedy("give -o FILE, or pipe it to another command");
  }
  if (!depfile_.empty()) files.open(depfile_).write(make_rule(output_, provenance));
  if (!withheld) output.write(product.contents);
  const auto print = claims.writes_standard_output() && !withheld ? print_err : print_out;
  print_then_commit([&] { print(product.report); }, files);
}

}  // namespace vyre
