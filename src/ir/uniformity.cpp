#include "ir/uniformity.h"

#include <algorithm>
#include <initializer_list>

#include "ir/program.h"

namespace vyre {
namespace {

// Variation starts at some nodes and flows along edges. The first nodes stand for the instructions
// of a function, under their numbers. Loops are cycles, so no walk needs to be repeated.
class Flow {
 public:
  using Node = std::uint32_t;
  static constexpr Node kNone = ~Node{0};

  explicit Flow(const Function& function) : nodes_(function.body.size()) {}

  Node next_node() const { return static_cast<Node>(nodes_.size()); }

  Node join(std::initializer_list<Node> sources) {
    const Node node = next_node();
    nodes_.emplace_back();
    for (const Node source : sources) link(source, node);
    return node;
  }

  void start(Node node, Uniformity level) { nodes_[node].start = level; }

  // At most `cap` of the variation passes.
  void link(Node from, Node to, Uniformity cap = Uniformity::Lane) {
    if (from == kNone) return;
    const auto edge = static_cast<std::uint32_t>(edges_.size());
    edges_.push_back({to, std::exchange(nodes_[from].last_edge, edge), cap});
  }

  // Breadth first, so that each chain of causes is a shortest one.
  void solve() {
    std::vector<Node> queue;
    for (const Uniformity level : {Uniformity::Lane, Uniformity::Subgroup, Uniformity::Workgroup}) {
      for (Node node = 0; node < nodes_.size(); ++node) {
        if (nodes_[node].start == level) raise(node, level, kNone, queue);
      }
      // Nodes of earlier levels are visited again, for their capped edges.
      for (std::size_t next = 0; next < queue.size(); ++next) {
        const Node node = queue[next];
        for (auto edge = nodes_[node].last_edge; edge != kNone; edge = edges_[edge].previous) {
          if (edges_[edge].cap >= level) raise(edges_[edge].to, level, node, queue);
        }
      }
    }
  }

  Uniformity level(Node node) const { return nodes_[node].level; }
  Node cause(Node node) const { return nodes_[node].cause; }

 private:
  struct State {
    std::uint32_t last_edge = kNone;
    Node cause = kNone;
    Uniformity start = Uniformity::Grid;
    Uniformity level = Uniformity::Grid;
  };
  struct Edge {
    Node to;
    std::uint32_t previous;
    Uniformity cap;
  };

  void raise(Node node, Uniformity level, Node cause, std::vector<Node>& queue) {
    if (nodes_[node].level >= level) return;
    nodes_[node].level = level;
    nodes_[node].cause = cause;
    queue.push_back(node);
  }

  std::vector<State> nodes_;
  std::vector<Edge> edges_;
};

using Node = Flow::Node;

class KernelAnalysis {
 public:
  KernelAnalysis(const Function& function, std::optional<Extent3> workgroup)
      : function_(function),
        workgroup_(workgroup),
        flow_(function),
        control_(function.body.size()),
        folded_(function.body.size()),
        variables_(function.body.size()) {
    const Node everyone = flow_.join({});
    scopes_.push_back({.choice = everyone, .reach = everyone});
    for (const ValueId id : function.body.ids()) visit(id);
    flow_.solve();
  }

  UniformityFacts facts() const {
    UniformityFacts facts;
    facts.value.reserve(control_.size());
    facts.control.reserve(control_.size());
    for (const ValueId id : function_.body.ids()) {
      facts.value.add(flow_.level(index_of(id)));
      facts.control.add(flow_.level(control_[id]));
    }
    return facts;
  }

  std::vector<ValueId> causes_of_control(ValueId id) const {
    std::vector<ValueId> chain;
    for (Node node = control_[id]; node != Flow::kNone; node = flow_.cause(node)) {
      if (node < function_.body.size()) {
        chain.push_back(static_cast<ValueId>(node));
      } else if (const auto found = loop_bounds_.find(node); found != loop_bounds_.end()) {
        chain.push_back(found->second);
      }
    }
    return chain;
  }

 private:
  struct Scope {
    ValueId opener{};
    bool is_loop = false;
    // Which of the lanes that came to the construct are here; and which of all lanes are.
    Node choice = Flow::kNone;
    Node reach = Flow::kNone;
    // The same two at the top of the scope. Jumps in one round of a loop feed the next through
    // them.
    Node first_choice = Flow::kNone;
    Node first_reach = Flow::kNone;
    // The jumps made so far that also skip what follows the construct.
    Node continues = Flow::kNone;
    Node returns = Flow::kNone;
  };

  struct Variable {
    std::uint32_t depth = 0;
    Node linked_below = 0;  // The choices older than this node feed the variable already.
  };

  void visit(ValueId id) {
    const Inst& inst = function_[id];
    const Node node = index_of(id);
    control_[id] = scopes_.back().reach;
    switch (inst.op) {
      case Op::If:
        link_operands(id);
        open(id, node);
        break;
      case Op::For: open_for(id); break;
      case Op::Loop: open(id, Flow::kNone); break;
      case Op::Else:
        scopes_.back().choice = scopes_.back().first_choice;
        control_[id] = scopes_.back().reach = scopes_.back().first_reach;
        break;
      case Op::End:
        close();
        control_[id] = scopes_.back().reach;
        break;
      case Op::Break:
      case Op::Continue: leave_round(id); break;
      case Op::Return:
        flow_.link(scopes_.back().reach, node);
        merge(scopes_.back().returns, node);
        break;
      case Op::Var:
        variables_[id].depth = static_cast<std::uint32_t>(scopes_.size());
        link_operands(id);
        break;
      case Op::Set: assign(id); break;
      case Op::Shuffle:
        flow_.link(operand(id, 0), node, Uniformity::Subgroup);
        flow_.link(operand(id, 1), node);
        break;
      case Op::ShuffleXor: flow_.link(operand(id, 0), node); break;
      default: flow_.start(node, own_variation(inst)); link_operands(id, limit_of(id));
    }
  }

  Node operand(ValueId id, std::size_t position) const {
    return index_of(function_.operands(function_[id])[position]);
  }

  void link_operands(ValueId id, Uniformity cap = Uniformity::Lane) {
    for (const ValueId operand : function_.operands(function_[id])) {
      flow_.link(index_of(operand), index_of(id), cap);
    }
  }

  void merge(Node& into, Node node) {
    if (node != Flow::kNone) into = into == Flow::kNone ? node : flow_.join({into, node});
  }

  void open(ValueId id, Node condition) {
    const Node choice = flow_.join({condition});
    const Node reach = flow_.join({scopes_.back().reach, choice});
    scopes_.push_back({id, is_loop(function_[id].op), choice, reach, choice, reach});
  }

  // Lanes in one round agree on the counter if they began alike, wherever each will end.
  void open_for(ValueId id) {
    flow_.link(operand(id, 0), index_of(id));
    const Node bounds = flow_.join({operand(id, 0), operand(id, 1)});
    loop_bounds_.emplace(bounds, id);
    open(id, bounds);
  }

  void close() {
    const Scope inner = scopes_.back();
    scopes_.pop_back();
    Scope& outer = scopes_.back();
    if (inner.is_loop) {
      flow_.link(inner.returns, inner.first_reach);
    } else {
      merge(outer.continues, inner.continues);
      merge(outer.choice, inner.continues);
      merge(outer.reach, inner.continues);
    }
    merge(outer.returns, inner.returns);
    merge(outer.reach, inner.returns);
  }

  void leave_round(ValueId id) {
    auto scope = scopes_.rbegin();
    for (; !scope->is_loop; ++scope) flow_.link(scope->choice, index_of(id));
    flow_.link(scope->choice, index_of(id));
    if (function_[id].op == Op::Break) {
      flow_.link(index_of(id), scope->first_choice);
    } else {
      merge(scopes_.back().continues, index_of(id));
    }
  }

  // Only the choices made since the declaration count: no other lane can read the variable.
  void assign(ValueId id) {
    const Node declaration = operand(id, 0);
    Variable& variable = variables_[static_cast<ValueId>(declaration)];
    flow_.link(operand(id, 1), index_of(id));
    for (std::size_t depth = scopes_.size(); depth > variable.depth; --depth) {
      const Scope& scope = scopes_[depth - 1];
      flow_.link(scope.choice, index_of(id));
      if (scope.first_choice < variable.linked_below) break;
    }
    variable.linked_below = flow_.next_node();
    flow_.link(index_of(id), declaration);
  }

  Uniformity own_variation(const Inst& inst) const {
    if (inst.op == Op::Builtin) return variation_of(inst.builtin());
    if (inst.op == Op::Index || inst.op == Op::Param) return Uniformity::Lane;
    if (!reads_memory(inst.op)) return Uniformity::Grid;
    const Space space = function_.memory(inst).space;
    if (inst.op != Op::Load || space == Space::Local) return Uniformity::Lane;
    return space == Space::Shared ? Uniformity::Workgroup : Uniformity::Grid;
  }

  Uniformity variation_of(Builtin id) const {
    const Builtin family = family_of(id);
    if (family == Builtin::GroupCountX) return Uniformity::Grid;
    if (family == Builtin::GroupIdX) return Uniformity::Workgroup;
    if (family == Builtin::SubgroupId) return Uniformity::Subgroup;
    return quotient_variation(id, 1);
  }

  // Of an id divided by a constant.
  Uniformity quotient_variation(Builtin id, std::uint64_t divisor) const {
    if (id == Builtin::LocalIndex && divisor % kSubgroupSize == 0) return Uniformity::Subgroup;
    const Builtin family = family_of(id);
    if (!workgroup_ || (family != Builtin::GlobalIdX && family != Builtin::LocalIdX)) {
      return Uniformity::Lane;
    }
    const std::uint32_t extent = (*workgroup_)[axis_of(id)];
    if (divisor % extent == 0) return Uniformity::Workgroup;
    std::uint64_t stride = 1;
    for (std::uint32_t axis = 0; axis < axis_of(id); ++axis) stride *= (*workgroup_)[axis];
    const bool whole_subgroups =
        stride * divisor % kSubgroupSize == 0 && stride * extent % kSubgroupSize == 0;
    return whole_subgroups ? Uniformity::Subgroup : Uniformity::Lane;
  }

  // The most that a result can vary, however much the operands do.
  Uniformity limit_of(ValueId id) {
    const Inst& inst = function_[id];
    const std::span<const ValueId> operands = function_.operands(inst);
    switch (inst.op) {
      case Op::Ballot: return Uniformity::Subgroup;
      case Op::Div:
      case Op::Shr: {
        const std::optional<Literal> amount = function_.literal(operands[1]);
        if (function_[operands[0]].op != Op::Builtin || !amount) return Uniformity::Lane;
        return quotient_variation(function_[operands[0]].builtin(),
                                  inst.op == Op::Div ? amount->bits : 1U << (amount->bits % 32));
      }
      case Op::Add:
      case Op::Mul:
      case Op::Min:
      case Op::Max:
      case Op::And:
      case Op::Or:
      case Op::Xor:
        folded_[id] = fold_step(operands[0], operands[1]) | fold_step(operands[1], operands[0]);
        return folded_[id] == kSubgroupSize - 1 ? Uniformity::Subgroup : Uniformity::Lane;
      default: return Uniformity::Lane;
    }
  }

  // Combining a value with that of the lane across one bit makes the two lanes agree, and five such
  // steps make a subgroup reduction. Gives the bits of the lane number that no longer matter.
  std::uint8_t fold_step(ValueId own, ValueId other) const {
    if (function_[other].op != Op::ShuffleXor || operand(other, 0) != index_of(own)) return 0;
    const std::optional<Literal> mask = function_.literal(static_cast<ValueId>(operand(other, 1)));
    if (!mask || !std::has_single_bit(mask->bits % kSubgroupSize)) return 0;
    return static_cast<std::uint8_t>(folded_[own] | mask->bits % kSubgroupSize);
  }

  const Function& function_;
  std::optional<Extent3> workgroup_;
  Flow flow_;
  std::vector<Scope> scopes_;
  Table<ValueId, Node> control_;
  Table<ValueId, std::uint8_t> folded_;
  Table<ValueId, Variable> variables_;
  std::map<Node, ValueId> loop_bounds_;
};

}  // namespace

UniformityFacts analyse_uniformity(const Function& kernel) {
  return KernelAnalysis(kernel, std::nullopt).facts();
}

UniformityFacts analyse_uniformity(const Kernel& kernel) {
  return KernelAnalysis(kernel.function, kernel.workgroup).facts();
}

std::vector<ValueId> why_control_varies(const Kernel& kernel, ValueId id) {
  return KernelAnalysis(kernel.function, kernel.workgroup).causes_of_control(id);
}

Table<ValueId, bool> varies_along_row(const Function& body, std::uint32_t reduced_axis) {
  Flow flow(body);
  const auto tie = [&](Node a, Node b) {
    flow.link(a, b);
    flow.link(b, a);
  };
  Table<MemoryId, Node> arrays(body.memories.size());
  for (Node& array : arrays) array = flow.join({});

  Node construct = Flow::kNone;
  std::uint32_t depth = 0;
  for (const ValueId id : body.body.ids()) {
    const Inst& inst = body[id];
    const Node node = index_of(id);
    if (inst.op == Op::Index && inst.immediate == reduced_axis) flow.start(node, Uniformity::Lane);
    if (info(inst.op).effect == Effect::Reduction) continue;
    for (const ValueId operand : body.operands(inst)) flow.link(index_of(operand), node);
    if (inst.op == Op::Set) flow.link(node, index_of(body.operands(inst)[0]));
    if (accesses_memory(inst.op) && body.memory(inst).space == Space::Local) {
      tie(node, arrays[inst.access().memory]);
    }
    if (opens_scope(inst.op) && depth++ == 0) construct = node;
    if (depth > 0) tie(node, construct);
    if (inst.op == Op::End) --depth;
  }
  flow.solve();

  Table<ValueId, bool> varies;
  for (const ValueId id : body.body.ids()) varies.add(flow.level(index_of(id)) == Uniformity::Lane);
  return varies;
}

}  // namespace vyre
