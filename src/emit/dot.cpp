#include "emit/dot.h"

#include <map>

#include "support/overloaded.h"

namespace vyre {
namespace {

// Region names are free text. Graphviz reads backslashes and entities in a label.
std::string dot_string(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    if (c == '\n') {
      result += "\\n";
    } else if (c == '&') {
      result += "&amp;";
    } else {
      if (c == '"' || c == '\\') result += '\\';
      result += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    }
  }
  return result + '"';
}

class DotWriter {
 public:
  explicit DotWriter(const Program& program)
      : program_(program), sources_(program.buffers.size()) {}

  std::string write() {
    text_ = "digraph program {\n  node [shape=box];\n";
    for (const BufferId id : program_.buffers.ids()) {
      const Role role = program_.buffers[id].role;
      if (is_input(role) || role == Role::Const) sources_[id] = add_buffer(id);
    }
    add_steps(program_.steps);
    for (const BufferId id : program_.buffers.ids()) {
      if (is_output(program_.buffers[id].role)) add_edge(sources_[id], add_buffer(id), id);
    }
    return text_ + edges_ + "}\n";
  }

 private:
  using Node = std::uint32_t;
  static constexpr Node kNone = 0;

  // What a list of nested steps has done with a buffer.
  struct Touch {
    Node source_before = kNone;
    std::vector<Node> early_readers;  // Those that read what the buffer held before the list.
  };
  using Touches = std::map<BufferId, Touch>;

  void line(std::string_view text) {
    text_ += fmt::format("{:{}}{}\n", "", 2 * (open_.size() + 1), text);
  }

  Node add_node(std::string_view label, std::string_view shape = {}) {
    line(fmt::format("n{} [label={}{}{}];", ++nodes_, dot_string(label),
                     shape.empty() ? "" : ", shape=", shape));
    return nodes_;
  }

  Node add_buffer(BufferId id) {
    const Buffer& buffer = program_.buffers[id];
    return add_node(
        fmt::format("{} {}: {}", name_of(buffer.role), buffer.name, to_string(buffer.type)),
        "ellipse");
  }

  // Edges are kept out of the clusters, which would otherwise claim both of their ends.
  void add_edge(Node from, Node to, BufferId id, std::string_view style = {}) {
    if (from == kNone) return;
    edges_ += fmt::format("  n{} -> n{} [label={}{}];\n", from, to,
                          dot_string(program_.buffers[id].name), style);
  }

  Touch& touch(Touches& touches, BufferId id) {
    return touches.try_emplace(id, Touch{sources_[id]}).first->second;
  }

  void read(BufferId id, Node reader) {
    add_edge(sources_[id], reader, id);
    for (Touches& touches : open_) {
      Touch& seen = touch(touches, id);
      if (seen.source_before == sources_[id]) seen.early_readers.push_back(reader);
    }
  }

  void write(BufferId id, Node writer) {
    for (Touches& touches : open_) touch(touches, id);
    sources_[id] = writer;
  }

  std::string label_of(const Launch& launch) const {
    const std::string size = to_string(Shape(launch.size.begin(), launch.size.end()));
    const std::string head = "launch " + program_.kernels[launch.kernel].name;
    switch (launch.kind) {
      case Launch::Kind::Inferred: break;
      case Launch::Kind::Over: return fmt::format("{}\nover {}", head, size);
      case Launch::Kind::Grid: return fmt::format("{}\ngrid {}", head, size);
      case Launch::Kind::Indirect: return head + "\nindirect";
    }
    return fmt::format("{}\ninferred", head);
  }

  static std::string label_of(const Group& group) {
    const std::string label = "group " + to_string(group.domain);
    return group.reduced_axis ? fmt::format("{}\nreduces axis {}", label, *group.reduced_axis)
                              : label;
  }

  void add_work(const Step& step, std::string label) {
    if (step.origin.region != RegionId::Root) {
      label += "\n" + program_.region_path(step.origin.region);
    }
    const Node node = add_node(label);
    std::map<BufferId, Usage> uses;
    for_each_use(program_, step, [&](BufferId id, Usage usage) {
      uses[id].read |= usage.read;
      uses[id].written |= usage.written;
    });
    uses.erase(program_.status.value_or(static_cast<BufferId>(~0U)));
    // Only a call is sure to replace all that an earlier step wrote.
    const bool replaces = std::holds_alternative<Call>(step.action);
    for (const auto& [id, usage] : uses) {
      if (usage.read || (usage.written && !replaces)) read(id, node);
      if (usage.written) write(id, node);
    }
  }

  Touches add_cluster(const Steps& steps, std::string_view label) {
    line(fmt::format("subgraph cluster_{} {{", ++clusters_));
    open_.emplace_back();
    line(fmt::format("label={};", dot_string(label)));
    add_steps(steps);
    Touches touches = std::move(open_.back());
    open_.pop_back();
    line("}");
    return touches;
  }

  void add_repeat(const Repeat& repeat) {
    std::string label = "repeat " + to_string(repeat.count);
    for (std::size_t k = 0; k < repeat.until_unchanged.size(); ++k) {
      label += k == 0 ? " until unchanged: " : ", ";
      label += program_.buffers[repeat.until_unchanged[k]].name;
    }
    for (const auto& [id, seen] : add_cluster(repeat.body, label)) {
      if (sources_[id] == seen.source_before) continue;
      for (const Node reader : seen.early_readers) {
        add_edge(sources_[id], reader, id, ", style=dashed, constraint=false");
      }
    }
  }

  // A point joins the two arms' versions of each buffer that either writes.
  void add_branch(const Branch& branch) {
    const auto label = [&](std::string_view relation) {
      return fmt::format("if {} {} {}", to_string(branch.left), relation, to_string(branch.right));
    };
    std::map<BufferId, Node> if_less;
    for (const auto& [id, seen] : add_cluster(branch.if_less, label("<"))) {
      if_less[id] = std::exchange(sources_[id], seen.source_before);
    }
    for (const auto& [id, seen] : add_cluster(branch.otherwise, label(">="))) {
      if_less.try_emplace(id, seen.source_before);
    }
    for (const auto& [id, source] : if_less) {
      if (source == sources_[id]) continue;
      const Node join = add_node("", "point");
      add_edge(source, join, id);
      add_edge(sources_[id], join, id);
      write(id, join);
    }
  }

  void add_steps(const Steps& steps) {
    for (const Step& step : steps) {
      std::visit(Overloaded{[&](const Call& call) { add_work(step, call.op); },
                            [&](const Group& group) { add_work(step, label_of(group)); },
                            [&](const Launch& launch) { add_work(step, label_of(launch)); },
                            [&](const Swap&) { add_work(step, "swap"); },
                            [&](const Repeat& repeat) { add_repeat(repeat); },
                            [&](const Branch& branch) { add_branch(branch); }},
                 step.action);
    }
  }

  const Program& program_;
  Table<BufferId, Node> sources_;  // The node that last wrote each buffer.
  std::vector<Touches> open_;      // For each enclosing cluster.
  std::string text_;
  std::string edges_;
  Node nodes_ = 0;
  std::uint32_t clusters_ = 0;
};

}  // namespace

std::string emit_dot(const Program& program) { return DotWriter(program).write(); }

}  // namespace vyre
