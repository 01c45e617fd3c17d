// Prints a Function as statements from which lowering emits the same instructions in the same
// order.
//
// Lowering evaluates operands from left to right, so a value that has one use can be written inside
// that use if nothing else comes between them. Such values wait on a stack, as in a stack machine.
#include "frontend/function_printer.h"

#include <algorithm>

#include "frontend/spelling.h"
#include "ir/names.h"

namespace vyre::frontend {
namespace {

constexpr std::size_t kLongestNestedText = 56;
constexpr int kAtomPrecedence = kUnaryPrecedence + 1;

const BinaryOperator* operator_for(Op op) {
  const auto is_it = [&](const BinaryOperator& row) { return row.op == op; };
  const auto* found = std::find_if(kBinaryOperators.begin(), kBinaryOperators.end(), is_it);
  return found == kBinaryOperators.end() ? nullptr : found;
}

std::string label(const std::string& printed, const std::string& real) {
  return printed == real ? "" : " as " + spell_string(real);
}

class FunctionPrinter {
 public:
  FunctionPrinter(SourceWriter& out, const Program& program, const Function& function)
      : out_(out), function_(function), texts_(function.body.size()), uses_(function.body.size()) {
    for (const Dimension& dimension : program.dimensions) names_.reserve(dimension.name);
    for (const Inst& inst : function.body) {
      for (const ValueId operand : function.operands(inst)) ++uses_[operand];
    }
  }

  // These are called in order: once for each buffer, then for each axis, and then for the body.
  void use_buffer(const std::string& name) {
    names_.reserve(name);
    memories_.add(spell_name(name));
  }

  std::string declare_memory() {
    const Memory& memory = function_.memories[static_cast<MemoryId>(memories_.size())];
    const std::string name = names_.take(memory.name);
    memories_.add(spell_name(name));
    return fmt::format("{}: {}{}", memories_.back(), spell(memory.type), label(name, memory.name));
  }

  std::string declare_axis() {
    constexpr std::string_view kAxisNames = "ijklpqrs";
    static_assert(kAxisNames.size() == kMaxRank);
    return axes_.emplace_back(names_.take(kAxisNames.substr(axes_.size(), 1)));
  }

  void body() {
    for (const Memory& memory : function_.memories) {
      if (memory.space == Space::Buffer) continue;
      out_.line((memory.space == Space::Shared ? "shared " : "local ") + declare_memory());
    }
    for (const ValueId id : function_.body.ids()) {
      is_leaf(function_[id].op) ? leaf(id) : instruction(id);
    }
    flush();
    out_.close();
  }

 private:
  struct Text {
    std::string text;
    int precedence = kAtomPrecedence;
    bool is_waiting = false;
  };

  void leaf(ValueId id) {
    const Inst& inst = function_[id];
    std::string& text = texts_[id].text;
    if (inst.op == Op::Const) text = spell_typed(*function_.literal(id));
    if (inst.op == Op::Dim) text = spell_value(function_.dims[inst.immediate]);
    if (inst.op == Op::Builtin) text = kBuiltinSpellings[inst.immediate];
    if (inst.op == Op::Index) text = axes_[inst.immediate];
  }

  const std::string& name(ValueId id, char initial) {
    texts_[id] = {spell_name(names_.take(fmt::format("{}{}", initial, next_number_++)))};
    return texts_[id].text;
  }

  void define(ValueId id) {
    const std::string value = std::move(texts_[id].text);
    out_.statement(fmt::format("let {} = {}", name(id, 'v'), value), function_[id].origin);
  }

  void flush() {
    for (const ValueId id : waiting_) define(id);
    waiting_.clear();
  }

  // Takes from the stack what can be written inside `inst`, and names its other operands.
  void gather(const Inst& inst) {
    if (!waiting_.empty() && function_[waiting_.back()].origin != inst.origin) flush();
    const std::span<const ValueId> operands = function_.operands(inst);
    std::size_t length = 0;
    for (std::size_t k = operands.size(); k > 0; --k) {
      const ValueId operand = operands[k - 1];
      Text& text = texts_[operand];
      if (!text.is_waiting) continue;
      length += text.text.size();
      if (waiting_.back() != operand || length > kLongestNestedText) return flush();
      text.is_waiting = false;
      waiting_.pop_back();
    }
  }

  // An operand in a place that gives a literal its type.
  std::string bare(ValueId id) const {
    const std::optional<Literal> literal = function_.literal(id);
    return literal ? spell(*literal) : texts_[id].text;
  }

  std::string bare_list(std::span<const ValueId> ids) const {
    std::vector<std::string> items;
    for (const ValueId id : ids) items.push_back(bare(id));
    return join(items);
  }

  // The operands of an arithmetic instruction, with no more types on literals than they need.
  std::vector<std::string> arguments(const Inst& inst) const {
    const std::span<const ValueId> operands = function_.operands(inst);
    const std::size_t first = inst.op == Op::Select ? 1 : 0;
    const bool only_first_counts =
        is_shift(inst.op) || inst.op == Op::Pack || info(inst.op).form == Form::Shuffle;
    const auto alike = only_first_counts ? operands.first(1) : operands.subspan(first);
    std::vector<std::string> items;
    for (const ValueId operand : operands) items.push_back(bare(operand));
    if (std::all_of(alike.begin(), alike.end(),
                    [&](ValueId id) { return function_.literal(id); })) {
      items[first] = texts_[operands[first]].text;
    }
    return items;
  }

  std::string element(const Inst& inst) const {
    const std::string& memory = memories_[inst.access().memory];
    const std::span<const ValueId> indices = function_.indices(inst);
    if (indices.empty()) return memory;
    return fmt::format("{}{}[{}]", memory, inst.access().flat ? ".flat" : "", bare_list(indices));
  }

  std::string atomic(const Inst& inst) const {
    std::string text = fmt::format("{}({}", info(inst.op).spelling, element(inst));
    for (const ValueId value : function_.values(inst)) text += ", " + bare(value);
    const Access access = inst.access();
    if (access.ordering != Ordering::Relaxed) {
      text += fmt::format(", order={}", kOrderings[static_cast<std::size_t>(access.ordering)]);
    }
    if (access.scope != AtomicScope::Device) {
      text += fmt::format(", scope={}", kAtomicScopes[static_cast<std::size_t>(access.scope)]);
    }
    return text + ")";
  }

  Text infix(const Inst& inst, const BinaryOperator& row) const {
    std::vector<std::string> sides = arguments(inst);
    // Few readers know where C puts the operators on bits, so those get brackets anyway.
    const bool on_bits = is_shift(row.op) || info(row.op).domain == Domain::Bits;
    for (const std::size_t side : {0, 1}) {
      const int inner = texts_[function_.operands(inst)[side]].precedence;
      const bool is_mixed = inner < kUnaryPrecedence && inner != row.precedence;
      if (inner < row.precedence || (side == 1 && inner == row.precedence) ||
          (on_bits && is_mixed)) {
        sides[side] = fmt::format("({})", sides[side]);
      }
    }
    return {fmt::format("{} {} {}", sides[0], row.symbol, sides[1]), row.precedence};
  }

  Text expression(const Inst& inst) const {
    const std::string_view spelling = info(inst.op).spelling;
    if (info(inst.op).effect == Effect::Atomic) return {atomic(inst)};
    if (inst.op == Op::Load) {
      if (inst.type.is_scalar()) return {element(inst)};
      return {fmt::format("load{}({})", int{inst.type.width}, element(inst))};
    }
    const ValueId first = function_.operands(inst)[0];
    const Text& operand = texts_[first];
    const std::string_view type = name_of(inst.type.scalar);
    if (inst.op == Op::Get) return {operand.text};
    if (inst.op == Op::Extract) return {fmt::format("{}[{}]", operand.text, inst.immediate)};
    if (inst.op == Op::Cast && function_[first].type != inst.type) {
      return {fmt::format("{}({})", type, operand.text)};
    }
    if (info(inst.op).form == Form::Cast || info(inst.op).form == Form::Bitcast) {
      return {fmt::format("{}({}, {})", spelling, type, operand.text)};
    }
    if (inst.op == Op::Neg || inst.op == Op::Not) {
      const std::string sign = inst.op == Op::Neg ? "-" : inst.type == Scalar::Bool ? "!" : "~";
      const bool is_atom = operand.precedence == kAtomPrecedence;
      return {sign + (is_atom ? operand.text : "(" + operand.text + ")"), kUnaryPrecedence};
    }
    if (const BinaryOperator* row = operator_for(inst.op)) return infix(inst, *row);
    return {fmt::format("{}({})", spelling, join(arguments(inst)))};
  }

  // An instruction that has no result, or that declares a name of its own.
  std::string statement(ValueId id) {
    const Inst& inst = function_[id];
    const std::span<const ValueId> operands = function_.operands(inst);
    switch (inst.op) {
      case Op::Var: return fmt::format("var {} = {}", name(id, 'r'), texts_[operands[0]].text);
      case Op::Set: return fmt::format("{} = {}", texts_[operands[0]].text, bare(operands[1]));
      case Op::Store: return fmt::format("{} = {}", element(inst), bare(operands.back()));
      case Op::If: return "if " + bare(operands[0]);
      case Op::For: {
        const std::string begin = inst.type == Scalar::U32 ? bare(operands[0]) : arguments(inst)[0];
        return fmt::format("for {} in {}..{}", name(id, 'k'), begin, bare(operands[1]));
      }
      case Op::Assert:
        return fmt::format("assert({}, {})", bare(operands[0]),
                           spell_string(function_.texts[inst.immediate]));
      case Op::Print: {
        std::vector<std::string> items = {spell_string(function_.texts[inst.immediate])};
        for (const ValueId operand : operands) items.push_back(texts_[operand].text);
        return fmt::format("print({})", join(items));
      }
      default: break;
    }
    const OpInfo& row = info(inst.op);
    if (row.effect == Effect::Atomic) return atomic(inst);
    return std::string(row.spelling) + (row.effect == Effect::Control ? "" : "()");
  }

  void instruction(ValueId id) {
    const Inst& inst = function_[id];
    gather(inst);
    const bool is_statement = inst.type.is_void() || inst.op == Op::Var || inst.op == Op::For ||
                              (info(inst.op).effect == Effect::Atomic && uses_[id] == 0);
    if (!is_statement) {
      texts_[id] = expression(inst);
      texts_[id].is_waiting = true;
      waiting_.push_back(id);
      if (uses_[id] != 1) flush();
      return;
    }
    flush();
    if (inst.op == Op::Else) return out_.open_else();
    if (inst.op == Op::End) return out_.close();
    const std::string text = statement(id);
    opens_scope(inst.op) ? out_.open(text, inst.origin) : out_.statement(text, inst.origin);
  }

  SourceWriter& out_;
  const Function& function_;
  FreshNames names_;
  Table<MemoryId, std::string> memories_;
  std::vector<std::string> axes_;
  Table<ValueId, Text> texts_;
  Table<ValueId, std::uint32_t> uses_;
  std::vector<ValueId> waiting_;
  std::uint32_t next_number_ = 0;
};

// Whether the body's accesses alone would bind its buffers in this order.
bool binds_in_order(const Group& group) {
  std::size_t bound = 0;
  for (const Inst& inst : group.body.body) {
    if (!accesses_memory(inst.op) || group.body.memory(inst).space != Space::Buffer) continue;
    if (index_of(inst.access().memory) > bound) return false;
    if (index_of(inst.access().memory) == bound) ++bound;
  }
  return bound == group.buffers.size();
}

}  // namespace

void print_kernel(SourceWriter& out, const Program& program, const Kernel& kernel) {
  FunctionPrinter printer(out, program, kernel.function);
  std::vector<std::string> parameters(kernel.function.buffer_count());
  for (std::string& parameter : parameters) parameter = printer.declare_memory();
  Shape workgroup(kernel.workgroup.begin(), kernel.workgroup.end());
  while (workgroup.size() > 1 && workgroup.back() == 1) workgroup.pop_back();
  out.open(fmt::format("kernel {}({}) workgroup({})", spell_name(kernel.name), join(parameters),
                       spell_list(workgroup)),
           kernel.origin);
  printer.body();
}

void print_group(SourceWriter& out, const Program& program, const Group& group,
                 const Origin& origin) {
  FunctionPrinter printer(out, program, group.body);
  std::vector<std::string> bindings;
  bool needs_bindings = !binds_in_order(group);
  for (const MemoryId id : IdRange<MemoryId>(group.buffers.size())) {
    const std::string& name = program.buffers[group.buffers[index_of(id)]].name;
    printer.use_buffer(name);
    bindings.push_back(spell_name(name) + label(name, group.body.memories[id].name));
    needs_bindings |= name != group.body.memories[id].name;
  }
  std::vector<std::string> axes;
  for (const Dim& extent : group.domain) {
    axes.push_back(fmt::format("{}{}: {}", group.reduced_axis == axes.size() ? "reduce " : "",
                               printer.declare_axis(), spell(extent)));
  }
  const std::string with = needs_bindings ? fmt::format(" with ({})", join(bindings)) : "";
  out.open(fmt::format("group ({}){}", join(axes), with), origin);
  printer.body();
}

}  // namespace vyre::frontend
