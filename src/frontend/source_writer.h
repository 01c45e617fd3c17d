// Lays out printed source: indentation, region blocks, and the marks that give each Origin.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/program.h"

namespace vyre::frontend {

class SourceWriter {
 public:
  explicit SourceWriter(const Program& program) : program_(program) {}

  void line(std::string_view text);  // For a statement that has no Origin.
  void paragraph();                  // A blank line before whatever comes next.
  void statement(std::string_view text, const Origin& origin);
  void open(std::string_view head, const Origin& origin);
  void open_else();
  void close();
  std::string finish();

 private:
  struct Block {
    RegionId region;
    bool is_scope;      // Rather than a `region` block.
    std::size_t start;  // Of its contents in the text.
  };

  RegionId current() const { return blocks_.empty() ? RegionId::Root : blocks_.back().region; }
  bool encloses(RegionId outer, RegionId inner) const;
  void close_block();
  void close_regions();
  void enter(RegionId region);
  std::string mark(const Origin& origin);

  const Program& program_;
  std::string text_;
  std::vector<Block> blocks_;
  Origin marked_;
  bool wants_gap_ = false;
};

// Source text for parts of the IR.
std::string spell(const Dim& dim);
std::string spell_value(const Dim& dim);  // Where an expression is evaluated at run time.
std::string spell(const TensorType& type);
std::string spell(Literal value);        // It takes its type from the context.
std::string spell_typed(Literal value);  // It has its type anywhere.
std::string spell_list(std::span<const Dim> dims);
std::string join(std::span<const std::string> items);

}  // namespace vyre::frontend
