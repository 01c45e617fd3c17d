#include "ir/rewriter.h"

namespace vyre {

Rewriter::Rewriter(const Function& source, Builder& builder)
    : source_(source), builder_(builder), replacements_(source.body.size()) {
  for (const MemoryId id : source.memories.ids()) memories_.add(id);
}

Vals Rewriter::operands(const Inst& inst) {
  operands_.clear();
  for (const ValueId operand : source_.operands(inst)) operands_.push_back(replacements_[operand]);
  return operands_;
}

Val Rewriter::emit_like(const Inst& inst, Vals operands) {
  if (inst.op == Op::Dim) return builder_.dim(source_.dims[inst.immediate]);
  std::uint64_t immediate = inst.immediate;
  if (accesses_memory(inst.op)) {
    Access access = inst.access();
    access.memory = memories_[access.memory];
    immediate = access.immediate();
  } else if (inst.op == Op::Assert || inst.op == Op::Print) {
    // A builder that started from the source has the text already, which spares a search.
    const std::string& text = source_.texts[immediate];
    const std::vector<std::string>& texts = builder_.function().texts;
    if (immediate >= texts.size() || texts[immediate] != text) immediate = builder_.text(text);
  }
  return builder_.emit(inst.op, operands, inst.type, immediate);
}

Val Rewriter::copy(ValueId old) {
  const Inst& inst = source_[old];
  builder_.origin = inst.origin;
  return replacements_[old] = emit_like(inst, operands(inst));
}

Function rewrite(const Function& source, const Rule& rule) {
  Builder builder(source);
  Rewriter rewriter(source, builder);
  for (const ValueId id : source.body.ids()) {
    const Inst& inst = source[id];
    builder.origin = inst.origin;
    const Vals operands = rewriter.operands(inst);
    const std::optional<Val> replacement = rule(builder, inst, operands);
    rewriter.replace(id, replacement ? *replacement : rewriter.emit_like(inst, operands));
  }
  return builder.finish();
}

}  // namespace vyre
