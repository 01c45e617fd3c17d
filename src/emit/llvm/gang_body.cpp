// Uniform control flow is plain branches. A masked construct runs each scope under the mask of its
// lanes, and skips a scope that has none. Lanes that jump are taken off the mask; when none is
// left, the gang goes to the end of the innermost masked scope, where others may be waiting.
#include "emit/llvm/gang_body.h"

#include <algorithm>

#include "emit/llvm/arithmetic.h"
#include "support/error.h"

namespace vyre::llvm {
namespace {

// A scope of arithmetic up to this long costs less to run for no lane than to branch around.
constexpr std::uint32_t kLongestUnskippedScope = 12;
// So many variables stay in registers between barriers. Any more live in the gang's frame, which
// keeps the code for each barrier short.
constexpr std::size_t kMostParkedVariables = 32;

class BodyEmitter {
 public:
  BodyEmitter(Writer& out, MemoryEmitter& memory, const Kernel& kernel, const GangPlan& plan,
              const GangContext& context)
      : out_(out),
        memory_(memory),
        function_(kernel.function),
        plan_(plan),
        context_(context),
        held_(function_.body.size()),
        mask_(context.mask) {}

  void run() {
    for (const ValueId id : function_.body.ids()) emit(id, function_[id]);
    out_.jump(context_.done);
  }

 private:
  // Where the elements of a value are.
  struct Held {
    std::vector<Value> registers;
    std::vector<Cell> cells;  // Of a variable, or of a value that crosses a barrier.
    Value declared_under;     // The mask at a Var.
  };

  // A mask for later, which is in a cell if a barrier may come between.
  struct SavedMask {
    Value value;
    std::optional<Cell> cell;
  };

  // A variable that is moved to the gang's frame at each barrier, and back after it.
  struct Parked {
    Cell cell;
    Cell in_frame;
    std::size_t depth = 0;  // Of the scope that declares it.
  };

  // An open If, For or Loop.
  struct Construct {
    ValueId id{};
    SavedMask entry_mask;
    Label scope_end;  // Of the open scope of an If; of a loop's body.
    Label exit;
    Label header;         // Of a loop.
    SavedMask else_mask;  // Of a masked If.
    Cell arrived;         // The lanes at the end of an If that leaks, or of a masked loop's round.
    Cell returned;        // The lanes that have returned from a masked loop that leaks.
    Cell counter;         // Of a For.
    bool in_else = false;
  };

  ValueId operand(const Inst& inst, std::size_t position) const {
    return function_.operands(inst)[position];
  }

  Cell new_cell(ValueId id, ValueType type) {
    const bool is_kept = plan_[id].crosses_barrier || plan_[id].has_barrier;
    return is_kept ? context_.frame_cell(type) : out_.stack_cell(type);
  }

  void define(ValueId id, std::vector<Value> elements) {
    if (!plan_[id].crosses_barrier || (elements.size() == 1 && elements[0].is_constant())) {
      held_[id].registers = std::move(elements);
      return;
    }
    for (const Value& element : elements) {
      held_[id].cells.push_back(context_.frame_cell(element.type));
      out_.store(element, held_[id].cells.back());
    }
  }

  GangValue value(ValueId id, std::size_t element = 0) {
    const Held& held = held_[id];
    return {held.cells.empty() ? held.registers[element] : out_.load(held.cells[element]),
            plan_[id].layout == Layout::Pattern ? &plan_.offsets(id) : nullptr};
  }
  Value vector(ValueId id) { return value(id).vector(out_); }
  Value scalar(ValueId id) { return value(id).scalar(out_, mask_); }

  // `source` in the layout of `id`, which is not a Pattern.
  Value laid_out_as(ValueId id, const GangValue& source) {
    return plan_[id].layout == Layout::Uniform ? source.scalar(out_, mask_) : source.vector(out_);
  }

  void emit(ValueId id, const Inst& inst) {
    if (is_leaf(inst.op)) {
      define(id, {context_.leaves[id]});
      return;
    }
    if (accesses_memory(inst.op)) {
      access_memory(id, inst);
      return;
    }
    switch (inst.op) {
      case Op::Pack: pack(id, inst); break;
      case Op::Extract: define(id, {value(operand(inst, 0), inst.immediate).held}); break;
      case Op::Var: declare(id, inst); break;
      case Op::Get: define(id, elements_as(id, operand(inst, 0))); break;
      case Op::Set: assign(operand(inst, 0), operand(inst, 1)); break;
      case Op::Shuffle:
      case Op::ShuffleXor: define(id, {shuffle(inst)}); break;
      case Op::Ballot: define(id, {mask_where(out_, mask_, vector(operand(inst, 0)))}); break;
      case Op::If: begin_if(id, inst); break;
      case Op::Else: begin_else(id); break;
      case Op::For:
      case Op::Loop: begin_loop(id, inst); break;
      case Op::End: end_construct(); break;
      case Op::Break:
      case Op::Continue:
      case Op::Return: leave(inst.op); break;
      case Op::Barrier: barrier(); break;
      default: define(id, {pure(id, inst)}); break;
    }
  }

  Value pure(ValueId id, const Inst& inst) {
    const Layout layout = plan_[id].is_narrowed ? Layout::Varying : plan_[id].layout;
    if (plan_[id].is_constant && layout != Layout::Varying) {
      const std::uint32_t base = layout == Layout::Uniform ? plan_.offsets(id)[0] : 0;
      return constant(Literal{inst.type.scalar, base});
    }
    std::vector<Value> operands;
    for (const ValueId source : function_.operands(inst)) {
      // A scalar condition selects between whole vectors.
      const bool is_scalar_condition = inst.op == Op::Select && operands.empty();
      const GangValue gang = value(source);
      operands.push_back(layout != Layout::Varying || is_scalar_condition ? gang.held
                                                                          : gang.vector(out_));
    }
    if (operands.empty())
      internal_error(fmt::format("{} is not in legal form", info(inst.op).spelling));
    const ValueId last = function_.operands(inst).back();
    const Scalar type = function_[last].type.scalar;
    // A resting lane may hold a divisor of 0, or too large a count. That would trap, or in a
    // constant vector let LLVM take the whole result to be undefined.
    const bool divides = (inst.op == Op::Div || inst.op == Op::Rem) && is_integer(type);
    const bool shifts = inst.op == Op::Shl || inst.op == Op::Shr;
    if (plan_[last].layout != Layout::Uniform && operands.back().is_vector() &&
        ((divides && size_of(type) == 8) || ((divides || shifts) && operands[1].is_constant()))) {
      operands[1] = blend(out_, mask_, operands[1], constant(operands[1].type, 1));
    }
    const Value result = compute(out_, inst.op, inst.type.scalar, type, operands);
    return plan_[id].is_narrowed ? laid_out_as(id, {result}) : result;
  }

  void pack(ValueId id, const Inst& inst) {
    std::vector<Value> elements;
    for (const ValueId source : function_.operands(inst)) {
      elements.push_back(laid_out_as(id, value(source)));
    }
    define(id, std::move(elements));
  }

  std::vector<Value> elements_as(ValueId id, ValueId source) {
    std::vector<Value> elements(function_[source].type.width);
    for (std::size_t k = 0; k < elements.size(); ++k) {
      elements[k] = laid_out_as(id, value(source, k));
    }
    return elements;
  }

  void declare(ValueId id, const Inst& inst) {
    held_[id].declared_under = mask_;
    for (const Value& first : elements_as(id, operand(inst, 0))) {
      Cell cell = new_cell(id, first.type);
      if (plan_[id].crosses_barrier && parked_.size() < kMostParkedVariables) {
        cell = parked_.emplace_back(Parked{out_.stack_cell(first.type), cell, open_.size()}).cell;
      }
      out_.store(first, held_[id].cells.emplace_back(cell));
    }
  }

  void forget_scope_variables() {
    while (!parked_.empty() && parked_.back().depth == open_.size()) parked_.pop_back();
  }

  void barrier() {
    for (const Parked& each : parked_) out_.store(out_.load(each.cell), each.in_frame);
    context_.barrier();
    for (const Parked& each : parked_) out_.store(out_.load(each.in_frame), each.cell);
    mask_ = context_.mask;  // Every lane reaches a barrier, whether or not the plan can tell.
  }

  void assign(ValueId variable, ValueId source) {
    const Held& held = held_[variable];
    const bool blends = plan_[variable].layout == Layout::Varying && mask_ != held.declared_under;
    const std::vector<Value> elements = elements_as(variable, source);
    for (std::size_t k = 0; k < elements.size(); ++k) {
      const Cell& cell = held.cells[k];
      out_.store(blends ? blend(out_, mask_, elements[k], out_.load(cell)) : elements[k], cell);
    }
  }

  Value shuffle(const Inst& inst) {
    const GangValue source = value(operand(inst, 0));
    const ValueId lane = operand(inst, 1);
    const bool is_xor = inst.op == Op::ShuffleXor;
    if (source.is_uniform()) return source.held;
    const Value values = source.vector(out_);
    if (!is_xor && plan_[lane].layout == Layout::Uniform) return out_.extract(values, scalar(lane));
    if (plan_[lane].is_constant) {
      return out_.permute(values, kGangLanes, [&](std::uint32_t k) {
        return (plan_.offsets(lane)[k] ^ (is_xor ? k : 0)) % kGangLanes;
      });
    }
    const Value lanes = vector(lane);
    return memory_.permute(values,
                           is_xor ? out_.binary("xor", lanes, constant(counting())) : lanes);
  }

  void access_memory(ValueId id, const Inst& inst) {
    const ValueId index = operand(inst, 0);
    const GangAccess access{.memory = context_.memories[inst.access().memory],
                            .manner = inst.access(),
                            .width = function_.accessed_type(inst).width,
                            .index = value(index),
                            .index_may_count_up = !plan_[index].from_memory,
                            .mask = mask_};
    std::vector<GangValue> operands;
    for (const ValueId source : function_.values(inst)) {
      for (std::uint32_t k = 0; k < access.width; ++k) operands.push_back(value(source, k));
    }
    if (inst.op == Op::Load) {
      define(id, memory_.load(access));
    } else if (inst.op == Op::Store) {
      memory_.store(access, operands);
    } else {
      const Value old = memory_.atomic(inst.op, access, operands, plan_[id].is_used);
      if (plan_[id].is_used) define(id, {laid_out_as(id, {old})});
    }
  }

  // Whether the scope that `opener` opens is short and does nothing under an empty mask.
  bool is_harmless(ValueId opener) const {
    const std::uint32_t end = index_of(plan_.partners[opener]);
    if (end - index_of(opener) > kLongestUnskippedScope) return false;
    for (std::uint32_t position = index_of(opener) + 1; position < end; ++position) {
      const Inst& inst = function_[static_cast<ValueId>(position)];
      const bool harmless =
          inst.op == Op::Set ? plan_[operand(inst, 0)].layout == Layout::Varying
                             : inst.op == Op::Get ||
                                   (is_pure(inst.op) && inst.op != Op::Div && inst.op != Op::Rem);
      if (!harmless) return false;
    }
    return true;
  }

  Value is_empty(const Value& mask) { return out_.compare("eq", mask, 0); }

  void add_lanes(const Cell& lanes) {
    out_.store(out_.binary("or", out_.load(lanes), mask_), lanes);
  }

  Cell mask_cell(ValueId construct, const Value& first) {
    Cell cell = new_cell(construct, kI32);
    out_.store(first, cell);
    return cell;
  }

  SavedMask save(ValueId construct, const Value& mask) {
    if (!plan_[construct].has_barrier || mask == context_.mask) return {mask};
    return {mask, mask_cell(construct, mask)};
  }
  Value recall(const SavedMask& mask) { return mask.cell ? out_.load(*mask.cell) : mask.value; }

  void enter_masked_scope(ValueId opener, const Value& mask) {
    mask_ = mask;
    if (!is_harmless(opener)) out_.jump_if(is_empty(mask), open_.back().scope_end);
  }

  void begin_if(ValueId id, const Inst& inst) {
    Construct& construct = open_.emplace_back(Construct{.id = id,
                                                        .entry_mask = save(id, mask_),
                                                        .scope_end = out_.label("else"),
                                                        .exit = out_.label("end")});
    const bool is_masked = plan_[id].is_masked;
    if (plan_[id].leaks) construct.arrived = mask_cell(id, is_masked ? constant(kI32, 0) : mask_);
    if (is_masked) {
      const Value chosen = mask_where(out_, mask_, vector(operand(inst, 0)));
      construct.else_mask = save(id, out_.binary("xor", mask_, chosen));
      enter_masked_scope(id, chosen);
    } else {
      const Label then = out_.label("then");
      out_.branch(scalar(operand(inst, 0)), then, construct.scope_end);
      out_.start(then);
    }
  }

  void end_if_scope(const Construct& construct) {
    const ValuePlan& plan = plan_[construct.id];
    if (plan.is_masked) {
      if (plan.leaks) add_lanes(construct.arrived);
    } else {
      if (plan.leaks) out_.store(mask_, construct.arrived);
      out_.jump(construct.exit);
    }
    out_.start(construct.scope_end);
  }

  void begin_else(ValueId id) {
    forget_scope_variables();
    Construct& construct = open_.back();
    end_if_scope(construct);
    construct.scope_end = out_.label("end_else");
    construct.in_else = true;
    mask_ = recall(construct.entry_mask);
    if (plan_[construct.id].is_masked) enter_masked_scope(id, recall(construct.else_mask));
  }

  void begin_loop(ValueId id, const Inst& inst) {
    Construct& loop = open_.emplace_back(Construct{.id = id,
                                                   .entry_mask = save(id, mask_),
                                                   .scope_end = out_.label("next"),
                                                   .exit = out_.label("end"),
                                                   .header = out_.label("loop")});
    const ValuePlan& plan = plan_[id];
    if (plan.is_masked) loop.arrived = mask_cell(id, mask_);
    if (plan.leaks) loop.returned = mask_cell(id, constant(kI32, 0));
    if (inst.op == Op::For) {
      const Value begin = value(operand(inst, 0)).held;
      loop.counter = new_cell(id, begin.type);
      out_.store(begin, loop.counter);
    }

    out_.start(loop.header);
    if (plan.is_masked) {
      mask_ = out_.load(loop.arrived);
      out_.store(constant(kI32, 0), loop.arrived);
    } else {
      mask_ = recall(loop.entry_mask);
    }
    if (inst.op == Op::For) test_counter(loop, inst);
    if (plan.is_masked) out_.jump_if(is_empty(mask_), loop.exit);
  }

  void test_counter(const Construct& loop, const Inst& inst) {
    const ValueId id = loop.id;
    if (plan_[id].has_barrier) {
      held_[id].cells = {loop.counter};
    } else {
      held_[id].registers = {out_.load(loop.counter)};
    }
    const ValueId end = operand(inst, 1);
    const bool is_scalar =
        plan_[id].layout == Layout::Uniform && plan_[end].layout == Layout::Uniform;
    if (plan_[id].is_masked && !is_scalar) {
      const Value counter = vector(id);
      const char* below = is_signed(inst.type.scalar) ? "slt" : "ult";
      mask_ = mask_where(out_, mask_, out_.compare(below, counter, vector(end)));
    } else {
      const Value counter = scalar(id);
      const char* reached = is_signed(inst.type.scalar) ? "sge" : "uge";
      out_.jump_if(out_.compare(reached, counter, scalar(end)), loop.exit);
    }
  }

  void end_loop_body(const Construct& loop) {
    if (plan_[loop.id].is_masked) add_lanes(loop.arrived);
    out_.start(loop.scope_end);
    if (function_[loop.id].op == Op::For) {
      out_.store(out_.binary("add", out_.load(loop.counter), 1), loop.counter);
    }
    out_.jump(loop.header);
  }

  void end_construct() {
    forget_scope_variables();
    const Construct construct = open_.back();
    open_.pop_back();
    const ValuePlan& plan = plan_[construct.id];
    const bool is_if = function_[construct.id].op == Op::If;
    is_if ? end_if_scope(construct) : end_loop_body(construct);
    out_.start(construct.exit);
    mask_ = recall(construct.entry_mask);
    if (!plan.leaks) return;

    if (!is_if) {
      mask_ = without(out_, mask_, out_.load(construct.returned));
    } else if (plan.is_masked && !construct.in_else) {
      mask_ = out_.binary("or", out_.load(construct.arrived), recall(construct.else_mask));
    } else {
      mask_ = out_.load(construct.arrived);
    }
    out_.jump_if(is_empty(mask_), innermost_masked_end());
  }

  const Label& innermost_masked_end() const {
    const auto masked = std::find_if(open_.rbegin(), open_.rend(),
                                     [&](const Construct& c) { return plan_[c.id].is_masked; });
    return masked != open_.rend() ? masked->scope_end : context_.done;
  }

  void leave(Op jump) {
    if (jump == Op::Return) {
      for (const Construct& construct : open_) {
        if (is_loop(function_[construct.id].op) && plan_[construct.id].leaks) {
          add_lanes(construct.returned);
        }
      }
      out_.jump(innermost_masked_end());
      return;
    }
    const Construct& loop = *std::find_if(open_.rbegin(), open_.rend(), [&](const Construct& c) {
      return is_loop(function_[c.id].op);
    });
    if (plan_[loop.id].is_masked) {
      if (jump == Op::Continue) add_lanes(loop.arrived);
      out_.jump(innermost_masked_end());
    } else {
      out_.jump(jump == Op::Continue ? loop.scope_end : loop.exit);
    }
  }

  Writer& out_;
  MemoryEmitter& memory_;
  const Function& function_;
  const GangPlan& plan_;
  const GangContext& context_;
  Table<ValueId, Held> held_;
  std::vector<Construct> open_;
  std::vector<Parked> parked_;
  Value mask_;
};

}  // namespace

void emit_gang_body(Writer& out, MemoryEmitter& memory, const Kernel& kernel, const GangPlan& plan,
                    const GangContext& context) {
  BodyEmitter(out, memory, kernel, plan, context).run();
}

}  // namespace vyre::llvm
