// Random graphs of tensor ops: broadcasts and reductions at awkward sizes, and the index maps and
// assignments that fusion must not reorder.

#include <fmt/format.h>

#include <algorithm>

#include "testing/random/expressions.h"
#include "testing/random/generate.h"

namespace vyre::testing {
namespace {

// Each axis is the name of a dimension, or '1'.
using Axes = std::string;

constexpr std::uint64_t kMaxElements = 400'000;

struct Node {
  std::string name;
  Scalar type = Scalar::F32;
  Axes axes;
  bool used = false;
  bool is_variable = false;
};

std::optional<Axes> broadcast(Axes a, Axes b) {
  if (a.size() < b.size()) std::swap(a, b);
  b.insert(0, a.size() - b.size(), '1');
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (a[i] == '1') a[i] = b[i];
    if (b[i] != '1' && b[i] != a[i]) return std::nullopt;
  }
  return a;
}

std::string spell_axes(const Axes& axes) {
  return axes.empty() ? "" : fmt::format("[{}]", fmt::join(axes, ", "));
}

class GraphGenerator {
 public:
  explicit GraphGenerator(Random& random) : random_(random) {}

  std::string generate() {
    const Axes axes = Axes("abc").substr(0, random_.pick({1, 2, 2, 2, 3}));
    choose_sizes(axes.size());
    types_ = {random_.one_in(2) ? Scalar::F32 : random_.pick(kScalars), random_.pick(kScalars),
              Scalar::F32};
    add_input(types_.front(), axes);
    for (std::uint32_t steps = 2 + random_.below(9); steps > 0; --steps) add_step();

    for (const Node& node : nodes_) {
      if (node.used && !random_.one_in(6)) continue;
      declarations_ +=
          fmt::format("out y_{}: {}{}\n", node.name, name_of(node.type), spell_axes(node.axes));
      steps_ += fmt::format("y_{0} = {0}\n", node.name);
    }
    return fmt::format("{}\n{}\n{}", declarations_, steps_, inputs_);
  }

 private:
  void choose_sizes(std::size_t rank) {
    for (std::size_t axis = 0; axis < rank; ++axis) {
      sizes_.push_back(random_.one_in(30) ? 0 : random_.pick({1, 2, 3, 4, 5, 8, 12}));
    }
    const std::uint64_t longest = random_.pick(
        {7, 24, 31, 32, 33, 64, 100, 128, 255, 256, 260, 768, 1000, 1023, 1024, 1025, 2052, 5000});
    sizes_[random_.one_in(2) ? rank - 1 : random_.below(rank)] = longest;
    if (rank == 2 && longest <= 260 && random_.one_in(2)) {
      *std::min_element(sizes_.begin(), sizes_.end()) = random_.pick({32, 33, 65, 132});
    }
  }

  std::uint64_t size_of_axis(char axis) const { return axis == '1' ? 1 : sizes_[axis - 'a']; }

  bool fits(const Axes& a, const Axes& b) const {
    const std::optional<Axes> both = broadcast(a, b);
    std::uint64_t elements = 1;
    for (const char axis : both.value_or("")) elements *= size_of_axis(axis);
    return both && elements <= kMaxElements;
  }

  std::size_t add_input(Scalar type, const Axes& axes) {
    const std::string name = fmt::format("x{}", nodes_.size());
    Extents shape;
    for (const char axis : axes) shape.push_back(size_of_axis(axis));
    // One NaN hides every other value of a sum, so most floats are ordinary.
    const char* values = is_float(type) && !random_.one_in(4) ? "random" : "noise";
    const bool is_variable = random_.one_in(5);
    declarations_ += fmt::format("{} {}: {}{}\n", is_variable ? "inout" : "in", name, name_of(type),
                                 spell_axes(axes));
    inputs_ += fmt::format("//! in {}{} = {}({})\n", name, spell_shape(shape), values,
                           random_seed(random_));
    nodes_.push_back({name, type, axes, false, is_variable});
    return nodes_.size() - 1;
  }

  void define(Scalar type, const Axes& axes, const std::string& expression) {
    nodes_.push_back({fmt::format("t{}", nodes_.size()), type, axes});
    steps_ += fmt::format("let {} = {}\n", nodes_.back().name, expression);
  }

  Node use(std::size_t index) {
    nodes_[index].used = true;
    return nodes_[index];
  }

  // An operand that broadcasts with `axes`, which become those of the result.
  std::string partner(Scalar type, Axes& axes) {
    if (random_.one_in(5)) return random_literal(random_, type);
    std::vector<std::size_t> fitting;
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      if (nodes_[i].type == type && fits(axes, nodes_[i].axes)) fitting.push_back(i);
    }
    if (fitting.empty() || random_.one_in(3)) {
      Axes fewer = axes.substr(random_.one_in(2) ? 0 : random_.below(axes.size() + 1));
      for (char& axis : fewer) axis = random_.one_in(4) ? '1' : axis;
      fitting = {add_input(type, fewer)};
    }
    const Node node = use(random_.pick(fitting));
    axes = *broadcast(axes, node.axes);
    return node.name;
  }

  void add_elementwise(const Node& first) {
    const Signature signature = random_signature(random_, first.type, types_, library_budget_);
    const std::size_t place =
        signature.op == Op::Select ? 1 : random_.below(signature.operands.size());
    Axes axes = first.axes;
    std::vector<std::string> operands(signature.operands.size(), first.name);
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (i != place) operands[i] = partner(signature.operands[i], axes);
    }
    define(signature.result, axes, spell_call(signature, operands));
  }

  void add_reduction(const Node& operand) {
    const std::size_t rank = operand.axes.size();
    const std::size_t axis = random_.one_in(2) ? rank - 1 : random_.below(rank);
    if (is_float(operand.type) && random_.one_in(5) && library_budget_-- > 0) {
      return define(operand.type, operand.axes,
                    fmt::format("softmax({}, axis={})", operand.name, axis));
    }
    const bool keeps_axis = !random_.one_in(3);
    const char* op = random_.pick(
        {"sum", "sum", is_float(operand.type) ? "mean" : "sum", "reduce_min", "reduce_max"});
    define(operand.type, Axes(operand.axes).replace(axis, 1, keeps_axis ? "1" : ""),
           fmt::format("{}({}, axis={}, keepdims={})", op, operand.name, axis, keeps_axis));
    // Using the result beside what it came from is how rows fuse.
    if (keeps_axis && random_.one_in(2)) {
      const Node result = use(nodes_.size() - 1);
      define(operand.type, operand.axes, fmt::format("{} - {}", operand.name, result.name));
    }
  }

  // Rotates the axes, and reverses some of them.
  void add_index_map(const Node& operand) {
    const std::size_t rank = operand.axes.size();
    const std::size_t turn = random_.below(rank);
    Node result = {fmt::format("t{}", nodes_.size()), operand.type};
    std::vector<std::string> domain;
    std::vector<std::string> to;
    std::vector<std::string> from(rank);
    for (std::size_t i = 0; i < rank; ++i) {
      const std::size_t source = (i + turn) % rank;
      result.axes += operand.axes[source];
      to.push_back(fmt::format("p{}", i));
      domain.push_back(fmt::format("{}: {}", to[i], result.axes[i]));
      from[source] = random_.one_in(3) ? fmt::format("{} - 1 - {}", result.axes[i], to[i]) : to[i];
    }
    declarations_ +=
        fmt::format("temp {}: {}{}\n", result.name, name_of(result.type), spell_axes(result.axes));
    steps_ += fmt::format("group ({}) {{ {}[{}] = {}[{}] }}\n", fmt::join(domain, ", "),
                          result.name, fmt::join(to, ", "), operand.name, fmt::join(from, ", "));
    nodes_.push_back(result);
  }

  // A statement that changes the variable in place.
  std::string assignment(const Node& target) {
    const std::size_t axis = random_.below(target.axes.size());
    const char extent = target.axes[axis];
    std::string head = target.name + "[";
    for (std::size_t i = 0; i < axis; ++i) head += ":, ";
    const char* const combine = target.type == Scalar::Bool ? "^" : "-";

    switch (size_of_axis(extent) == 0 ? 0 : random_.below(6)) {
      case 1: return fmt::format("{0}1..] = {0}..{1} - 1]", head, extent);
      case 2: return fmt::format("{0}0] = {0}{1} - 1]", head, extent);
      case 3: return fmt::format("{0} = {0} {1} {2}0..1]", target.name, combine, head);
      case 4:
        declarations_ += fmt::format("kernel k{0}(t: {1}{2}) {{ t.flat[global_id.x] {3}= {4} }}\n",
                                     steps_.size(), name_of(target.type), spell_axes(target.axes),
                                     combine, random_literal(random_, target.type));
        return fmt::format("launch k{}({}) over {}", steps_.size(), target.name,
                           fmt::join(target.axes, " * "));
      case 5:
        if (target.type == Scalar::Bool) break;
        return fmt::format("{0} = {0} - sum({0}, axis={1}, keepdims=true)", target.name, axis);
      default: break;
    }
    Axes axes = target.axes;
    const std::string other = partner(target.type, axes);
    return fmt::format("{0} = {1} {2} {0}", target.name, axes == target.axes ? other : target.name,
                       combine);
  }

  // Prefers a variable that earlier steps have already read.
  void add_assignment(const Node& operand) {
    const auto earlier = std::find_if(nodes_.begin(), nodes_.end(), [&](const Node& node) {
      return node.is_variable && !node.axes.empty() && !random_.one_in(3);
    });
    const std::size_t index = earlier - nodes_.begin();
    if (index == nodes_.size()) {
      nodes_.push_back({fmt::format("t{}", index), operand.type, operand.axes, false, true});
      steps_ += fmt::format("var t{} = {}\n", index, operand.name);
    }
    nodes_[index].used = false;
    const std::string statement = assignment(Node(nodes_[index]));
    steps_ += random_.one_in(4) ? "repeat 2 {\n  " + statement + "\n}\n" : statement + "\n";
  }

  void add_step() {
    const Node operand = use(random_.one_in(4) ? random_.below(nodes_.size()) : nodes_.size() - 1);
    if (!operand.axes.empty() && random_.one_in(4)) {
      return random_.one_in(3) ? add_index_map(operand) : add_assignment(operand);
    }
    if (operand.type != Scalar::Bool && !operand.axes.empty() && random_.one_in(3)) {
      add_reduction(operand);
    } else {
      add_elementwise(operand);
    }
  }

  Random& random_;
  Extents sizes_;
  std::vector<Scalar> types_;
  std::vector<Node> nodes_;
  int library_budget_ = 1;
  std::string declarations_;
  std::string steps_;
  std::string inputs_;
};

}  // namespace

std::string generate_graph(Random& random) { return GraphGenerator(random).generate(); }

std::string generate_case(std::uint64_t seed) {
  Random random(seed);
  return fmt::format("// The random Program of seed {}.\n", seed) +
         (random.one_in(3) ? generate_graph(random) : generate_kernel(random));
}

}  // namespace vyre::testing
