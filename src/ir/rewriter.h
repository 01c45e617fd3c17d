// The frame of every pass over a Function: copy it, instruction by instruction, into a Builder.
#pragma once

#include <functional>
#include <optional>

#include "ir/builder.h"

namespace vyre {

// Copies instructions of `source` into `builder`, and remembers what each became.
class Rewriter {
 public:
  // Memories keep their numbers unless they are rebound.
  Rewriter(const Function& source, Builder& builder);

  const Function& source() const { return source_; }
  Builder& builder() const { return builder_; }

  Val operator[](ValueId old) const { return replacements_[old]; }
  void replace(ValueId old, Val value) { replacements_[old] = value; }
  void rebind(MemoryId old, MemoryId memory) { memories_[old] = memory; }

  // What the operands of a source instruction became. Valid until the next call of this or copy.
  Vals operands(const Inst& inst);
  // Emits the like of a source instruction on other operands, under the builder's origin.
  Val emit_like(const Inst& inst, Vals operands);
  // Copies a source instruction, with its origin, and records the copy as its replacement.
  Val copy(ValueId old);

 private:
  const Function& source_;
  Builder& builder_;
  Table<ValueId, Val> replacements_;
  Table<MemoryId, MemoryId> memories_;
  std::vector<Val> operands_;
};

// Sees each instruction with its rewritten operands. It gives the replacement (Val() for one
// without a result), or nothing to have the instruction copied.
using Rule = std::function<std::optional<Val>(Builder&, const Inst&, Vals operands)>;

// Applies `rule` to every instruction in order. New instructions take the origin of the old one.
Function rewrite(const Function& source, const Rule& rule);

}  // namespace vyre
