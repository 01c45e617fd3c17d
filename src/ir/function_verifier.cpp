#include "ir/function_verifier.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "ir/located.h"
#include "ir/names.h"
#include "ir/uniformity.h"
#include "ir/verifier.h"

namespace vyre {
namespace {

template <typename T>
bool all_distinct(const std::vector<T>& items) {
  return std::set<T>(items.begin(), items.end()).size() == items.size();
}

std::size_t count_placeholders(std::string_view text) {
  std::size_t count = 0;
  for (auto at = text.find("{}"); at != text.npos; at = text.find("{}", at + 2)) ++count;
  return count;
}

// The immediate is examined as bytes, since a bool that is neither 0 nor 1 may not be read.
bool is_valid_access(std::uint64_t immediate) {
  const Access all = {.memory = MemoryId{0xffff},
                      .flat = true,
                      .ordering = Ordering::AcquireRelease,
                      .scope = AtomicScope::Workgroup,
                      .in_bounds = true,
                      .aligned = true,
                      .streaming = true};
  return (immediate & ~all.immediate()) == 0;
}

class FunctionVerifier {
 public:
  FunctionVerifier(const Program& program, const Function& function, const Group* group,
                   bool lowered)
      : program_(program),
        function_(function),
        group_(group),
        lowered_(lowered),
        visible_(function.body.size()),
        accesses_(function.memories.size()) {}

  void run() {
    check_memories();
    for (const ValueId id : function_.body.ids()) {
      verify_origin(program_, function_[id].origin);
      located(program_, function_[id].origin, [&] { check_instruction(id); });
    }
    if (!scopes_.empty()) throw bad_input("a scope has no 'end'");
    if (used_leaves_ != leaves_.size()) throw bad_input("a constant or an id is never used");
    if (used_dims_ != function_.dims.size() || !all_distinct(function_.dims)) {
      throw bad_input("a parameter word is repeated or never used");
    }
    if (used_texts_ != function_.texts.size() || !all_distinct(function_.texts)) {
      throw bad_input("a text is repeated or never used");
    }
  }

 private:
  struct Scope {
    Op opener;
    bool in_loop;
    std::size_t first_value;  // In `scoped_values_`.
  };

  // What a group has done with a buffer so far.
  struct Accesses {
    const Inst* first = nullptr;
    Usage usage;
    bool indices_differ = false;
  };

  void check_memories() const {
    if (function_.memories.size() > 0xffff) throw bad_input("there are too many arrays");
    std::uint64_t shared = 0;
    std::uint64_t local = 0;
    bool past_buffers = false;
    for (const Memory& memory : function_.memories) {
      if (!is_identifier(memory.name)) throw bad_input("an array's name is not an identifier");
      if (memory.space > Space::Local) throw bad_input("'{}' is in no known space", memory.name);
      if (memory.space == Space::Buffer) {
        if (past_buffers) throw bad_input("the buffer '{}' comes after an array", memory.name);
        continue;
      }
      past_buffers = true;
      if (group_ != nullptr && memory.space == Space::Shared) {
        throw bad_input("only a kernel can have the shared array '{}'", memory.name);
      }
      const Shape& shape = memory.type.shape;
      if (!std::all_of(shape.begin(), shape.end(), [](const Dim& d) { return d.constant(); })) {
        throw bad_input("the array '{}' needs a constant size, not {}", memory.name,
                        to_string(shape))
            .with_remedy("write a number, or fix the dimension with -D");
      }
      (memory.space == Space::Shared ? shared : local) +=
          std::uint64_t{element_count(shape).evaluate({})} * size_of(memory.type.element);
    }
    if (lowered_) return;
    if (shared > kMaxSharedBytes) {
      throw bad_input("the shared arrays take {} bytes, and the limit is {}", shared,
                      kMaxSharedBytes)
          .with_remedy("use a temp buffer for large data");
    }
    if (local > kMaxLocalBytes) {
      throw bad_input("the local arrays take {} bytes a lane, and the limit is {}", local,
                      kMaxLocalBytes)
          .with_remedy("use a temp buffer for large data");
    }
  }

  void check_instruction(ValueId id) {
    const Inst& inst = function_[id];
    if (static_cast<std::size_t>(inst.op) >= std::size(kOps)) {
      throw bad_input("an instruction is unknown");
    }
    verify_scalar(inst.type.scalar);
    check_permitted(inst.op);
    check_operands(inst);
    const Type type = result_type(inst.op, operand_types_, inst.type);
    if (type != inst.type) {
      throw bad_input("'{}' gives {}, not {}", info(inst.op).spelling, to_string(type),
                      to_string(inst.type));
    }
    check_immediate(inst);
    if (is_leaf(inst.op)) check_leaf(id);
    check_structure(id);
    visible_[id] = true;
    scoped_values_.push_back(id);
  }

  void check_permitted(Op op) const {
    const OpInfo& row = info(op);
    if (op == Op::Param || op == Op::Yield || (op == Op::RawBitcast && !lowered_)) {
      throw bad_input("'{}' is for the compiler's own use", row.spelling);
    }
    if (group_ == nullptr) {
      if (op != Op::Index && row.effect != Effect::Reduction) return;
      throw bad_input("'{}' cannot be used in a kernel", row.spelling);
    }
    if (op == Op::Builtin || op == Op::Return || row.effect == Effect::Atomic ||
        row.effect == Effect::Subgroup || row.effect == Effect::Synchronise ||
        row.effect == Effect::Report) {
      throw bad_input("'{}' can only be used in a kernel", row.spelling);
    }
    if (row.effect != Effect::Reduction) return;
    if (!group_->reduced_axis) throw bad_input("'{}' needs a reduced axis", row.spelling);
    if (!scopes_.empty()) throw bad_input("'{}' cannot be inside a branch or a loop", row.spelling);
  }

  void check_operands(const Inst& inst) {
    const std::string_view spelling = info(inst.op).spelling;
    if (std::size_t{inst.first_operand} + inst.operand_count > function_.operand_pool.size()) {
      throw bad_input("the operands of '{}' are missing", spelling);
    }
    operand_types_.clear();
    for (const ValueId operand : function_.operands(inst)) {
      if (!visible_.contains(operand) || !visible_[operand]) {
        throw bad_input("'{}' uses a value that is not in scope", spelling);
      }
      const bool needs_variable =
          (inst.op == Op::Get || inst.op == Op::Set) && operand_types_.empty();
      if (needs_variable != (function_[operand].op == Op::Var)) {
        throw bad_input("'{}' needs a {} here", spelling, needs_variable ? "variable" : "value");
      }
      if (is_leaf(function_[operand].op)) use_in_order(index_of(operand), used_leaves_, "leaves");
      operand_types_.push_back(function_[operand].type);
    }
  }

  static void use_in_order(std::uint64_t number, std::size_t& used, std::string_view what) {
    if (number > used) throw bad_input("the {} are not in order of first use", what);
    if (number == used) ++used;
  }

  void check_leaf(ValueId id) {
    const Inst& inst = function_[id];
    if (index_of(id) != leaves_.size()) throw bad_input("a leaf comes after an instruction");
    if (!leaves_.emplace(inst.op, inst.type.scalar, inst.immediate).second) {
      throw bad_input("a leaf is repeated");
    }
  }

  void check_immediate(const Inst& inst) {
    const auto below = [&](std::size_t bound) {
      if (inst.immediate < bound) return;
      throw bad_input("'{}' has the immediate {}, which is out of range", info(inst.op).spelling,
                      inst.immediate);
    };
    switch (inst.op) {
      case Op::Const: return verify_literal({inst.type.scalar, inst.immediate});
      case Op::Builtin: return below(kBuiltinSpellings.size());
      case Op::Index: return below(group_->domain.size());
      case Op::Extract: return below(operand_types_[0].width);
      case Op::Dim:
        below(function_.dims.size());
        if (std::in_range<std::uint32_t>(function_.dims[inst.immediate].constant().value_or(-1))) {
          throw bad_input("a parameter word is a constant");
        }
        return use_in_order(inst.immediate, used_dims_, "parameter words");
      case Op::Assert:
      case Op::Print:
        below(function_.texts.size());
        if (inst.op == Op::Print) check_placeholders(inst);
        return use_in_order(inst.immediate, used_texts_, "texts");
      default: return accesses_memory(inst.op) ? check_access(inst) : below(1);
    }
  }

  void check_placeholders(const Inst& inst) {
    const auto [known, is_new] = placeholders_.try_emplace(inst.immediate);
    if (is_new) known->second = count_placeholders(function_.texts[inst.immediate]);
    if (known->second == inst.operand_count) return;
    throw bad_input("the text of 'print' has {} '{{}}' for {} value{}", known->second,
                    inst.operand_count, inst.operand_count == 1 ? "" : "s");
  }

  void check_access(const Inst& inst) {
    const std::string_view spelling = info(inst.op).spelling;
    if (!is_valid_access(inst.immediate) || !function_.memories.contains(inst.access().memory)) {
      throw bad_input("'{}' names no buffer or array", spelling);
    }
    const Access access = inst.access();
    const Memory& memory = function_.memory(inst);
    const std::size_t rank = memory.type.shape.size();
    const std::size_t expected = access.flat ? 1 : rank;
    if (access.flat && rank == 1) throw bad_input("an access of one axis is marked as flat");
    if (function_.indices(inst).size() != expected) {
      throw bad_input("'{}' takes {} {}, not {}", memory.name, expected,
                      expected == 1 ? "index" : "indices", function_.indices(inst).size());
    }
    const Type moved = function_.accessed_type(inst);
    if (moved.scalar != memory.type.element || (moved.is_vector() && expected == 0)) {
      throw bad_input("'{}' is {}, so '{}' cannot move {}", memory.name, to_string(memory.type),
                      spelling, to_string(moved));
    }
    check_ordering(inst);
    if (group_ != nullptr && memory.space == Space::Buffer) check_group_access(inst);
  }

  void check_ordering(const Inst& inst) const {
    const Access access = inst.access();
    const std::string_view spelling = info(inst.op).spelling;
    if (info(inst.op).effect != Effect::Atomic) {
      if (access.ordering == Ordering::Relaxed && access.scope == AtomicScope::Device) return;
      throw bad_input("only an atomic access has an ordering and a scope");
    }
    if (function_.memory(inst).space == Space::Local) {
      throw bad_input("'{}' cannot be used on the local array '{}'", spelling,
                      function_.memory(inst).name)
          .with_remedy("no other lane sees it, so use a plain access");
    }
    const bool both = access.ordering == Ordering::AcquireRelease;
    if (!writes_memory(inst.op) && (both || access.ordering == Ordering::Release)) {
      throw bad_input("'{}' writes nothing, so it cannot release", spelling);
    }
    if (!reads_memory(inst.op) && (both || access.ordering == Ordering::Acquire)) {
      throw bad_input("'{}' reads nothing, so it cannot acquire", spelling);
    }
  }

  void check_group_access(const Inst& inst) {
    const std::string& name = function_.memory(inst).name;
    if (!scopes_.empty()) {
      throw bad_input("a tensor op cannot access '{}' inside a branch or a loop", name)
          .with_remedy("access it outside, and choose with select");
    }
    Accesses& seen = accesses_[inst.access().memory];
    if (inst.op == Op::Load && seen.usage.written) {
      throw bad_input("a tensor op reads '{}' after writing it", name);
    }
    (inst.op == Op::Load ? seen.usage.read : seen.usage.written) = true;
    if (seen.first == nullptr) seen.first = &inst;
    const std::span<const ValueId> first = function_.indices(*seen.first);
    const std::span<const ValueId> own = function_.indices(inst);
    seen.indices_differ |= !std::equal(first.begin(), first.end(), own.begin(), own.end());
    if (seen.usage.read && seen.usage.written && seen.indices_differ) {
      throw bad_input("a tensor op reads and writes '{}' at different places", name)
          .with_remedy("write the result to another buffer");
    }
  }

  void check_structure(ValueId id) {
    const Op op = function_[id].op;
    const std::string_view spelling = info(op).spelling;
    const bool closes = op == Op::Else || op == Op::End;
    if (std::exchange(after_jump_, is_jump(op)) && !closes) {
      throw bad_input("this can never run, as it follows a break, continue or return");
    }
    if (closes) {
      if (scopes_.empty() || (op == Op::Else && scopes_.back().opener != Op::If)) {
        throw bad_input("'{}' has nothing to close", spelling);
      }
      for (; scoped_values_.size() > scopes_.back().first_value; scoped_values_.pop_back()) {
        visible_[scoped_values_.back()] = false;
      }
      scopes_.pop_back();
    }
    const bool in_loop = !scopes_.empty() && scopes_.back().in_loop;
    if ((op == Op::Break || op == Op::Continue) && !in_loop) {
      throw bad_input("'{}' is not inside a loop", spelling);
    }
    if (!opens_scope(op) && op != Op::Else) return;
    if (scopes_.size() == kMaxScopeDepth && !lowered_) {
      throw bad_input("branches and loops nest more than {} deep", kMaxScopeDepth);
    }
    scopes_.push_back({op, in_loop || is_loop(op), scoped_values_.size()});
  }

  const Program& program_;
  const Function& function_;
  const Group* group_;
  bool lowered_;

  Table<ValueId, bool> visible_;
  Table<MemoryId, Accesses> accesses_;
  std::vector<Scope> scopes_;
  std::vector<ValueId> scoped_values_;
  std::vector<Type> operand_types_;
  std::set<std::tuple<Op, Scalar, std::uint64_t>> leaves_;
  std::map<std::uint64_t, std::size_t> placeholders_;  // For each text that a Print has.
  std::size_t used_leaves_ = 0;
  std::size_t used_dims_ = 0;
  std::size_t used_texts_ = 0;
  bool after_jump_ = false;
};

// One link of the chain that makes control vary, or nothing if it would only be noise. `next` is
// the link that causes this one, and `who` is "lanes", "subgroups" or "workgroups".
std::string describe_link(const Function& function, const Inst& inst, const Inst* next,
                          std::string_view who) {
  switch (inst.op) {
    case Op::If: return fmt::format("this condition differs between {}", who);
    case Op::For: return fmt::format("the bounds of this loop differ between {}", who);
    case Op::Break: return fmt::format("only some {} leave the loop here", who);
    case Op::Continue: return fmt::format("only some {} skip the rest of the loop here", who);
    case Op::Return: return fmt::format("only some {} return here", who);
    case Op::Set:
      return next == &function[function.operands(inst)[1]]
                 ? fmt::format("this assigns a value that differs between {}", who)
                 : fmt::format("only some {} make this assignment", who);
    case Op::Builtin:
      return fmt::format("'{}' differs between {}", kBuiltinSpellings[inst.immediate], who);
    default: break;
  }
  if (!reads_memory(inst.op)) return {};
  const Memory& memory = function.memory(inst);
  if (inst.op != Op::Load) return "an atomic can give each lane a different value";
  if (next != nullptr) return fmt::format("{} load different elements of '{}'", who, memory.name);
  return fmt::format("each {} has its own '{}'",
                     memory.space == Space::Local ? "lane" : "workgroup", memory.name);
}

std::vector<Note> explain_variation(const Program& program, const Kernel& kernel, ValueId id,
                                    Uniformity level) {
  constexpr std::array<std::string_view, 4> kWho = {"", "workgroups", "subgroups", "lanes"};
  constexpr std::size_t kMaxNotes = 8;
  const Function& function = kernel.function;
  const std::vector<ValueId> chain = why_control_varies(kernel, id);
  std::vector<Note> notes;
  Origin place = function[id].origin;
  for (std::size_t k = 0; k < chain.size(); ++k) {
    const Inst& inst = function[chain[k]];
    const Inst* next = k + 1 < chain.size() ? &function[chain[k + 1]] : nullptr;
    if (inst.origin.line != 0) place = inst.origin;  // A leaf is shown where it is used.
    if (next != nullptr && notes.size() + 1 == kMaxNotes) continue;
    std::string text = describe_link(function, inst, next, kWho[static_cast<std::size_t>(level)]);
    if (!text.empty()) notes.push_back({std::move(text), program.position_of(place)});
  }
  return notes;
}

}  // namespace

void verify_origin(const Program& program, const Origin& origin) {
  if (program.regions.contains(origin.region) && program.files.contains(origin.file)) return;
  throw bad_input("an origin names a Region or a file that the Program does not have");
}

void verify_scalar(Scalar type) {
  if (type > kScalars.back()) throw bad_input("a type is unknown");
}

void verify_literal(Literal value) {
  verify_scalar(value.type);
  if (value.bits > mask_of(value.type) || (value.is_nan() && value != Literal::nan(value.type))) {
    throw bad_input("the bits {:#x} are not a constant of type {}", value.bits,
                    name_of(value.type));
  }
}

void verify_function(const Program& program, const Function& function, const Group* group,
                     bool lowered) {
  FunctionVerifier(program, function, group, lowered).run();
}

void verify_uniformity(const Program& program, const Kernel& kernel) {
  const Function& function = kernel.function;
  if (!function.contains(Effect::Subgroup) && !function.contains(Effect::Synchronise)) return;
  const UniformityFacts facts = analyse_uniformity(kernel);
  for (const ValueId id : function.body.ids()) {
    const Inst& inst = function[id];
    Uniformity needed = Uniformity::Lane;
    if (info(inst.op).effect == Effect::Subgroup) needed = Uniformity::Subgroup;
    if (inst.op == Op::Barrier) needed = Uniformity::Workgroup;
    if (inst.op == Op::GridBarrier) needed = Uniformity::Grid;
    if (facts.control[id] <= needed) continue;

    constexpr std::array<std::string_view, 3> kWhole = {"the grid", "a workgroup", "a subgroup"};
    Error error =
        bad_input("every lane of {} must reach '{}', but some may not",
                  kWhole[static_cast<std::size_t>(needed)], info(inst.op).spelling)
            .at(program.position_of(inst.origin))
            .with_remedy("let every lane get here, and put only the work under the condition");
    error.notes = explain_variation(program, kernel, id, facts.control[id]);
    throw error;
  }
}

}  // namespace vyre
