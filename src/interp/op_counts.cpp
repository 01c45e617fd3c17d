#include "interp/op_counts.h"

#include <algorithm>
#include <map>

namespace vyre {
namespace {

bool is_arithmetic(Op op) {
  const Form form = info(op).form;
  const bool only_moves =
      form == Form::Leaf || form == Form::Bitcast || form == Form::Pack || form == Form::Extract;
  return (is_pure(op) && !only_moves) || info(op).effect == Effect::Reduction;
}

// Regions with one path, such as those of two calls of an op, count as one.
struct Tree {
  struct Node {
    RegionCounts region;
    std::vector<std::size_t> children;
  };

  std::vector<Node> nodes = {Node{}};

  void list(std::size_t node, std::vector<RegionCounts>& out) const {
    for (const std::size_t child : nodes[node].children) {
      if (nodes[child].region.counts == OpCounts{}) continue;
      out.push_back(nodes[child].region);
      list(child, out);
    }
  }
};

}  // namespace

double OpCounts::intensity() const {
  return bytes() == 0 ? 0 : static_cast<double>(ops()) / static_cast<double>(bytes());
}

void OpCounts::add(const Function& function, const Inst& inst, std::uint64_t lanes) {
  if (accesses_memory(inst.op)) {
    const Type type = function.accessed_type(inst);
    const Space space = function.memory(inst).space;
    const std::uint64_t moved = lanes * size_of(type.scalar) * type.width;
    const std::uint64_t read = reads_memory(inst.op) ? moved : 0;
    const std::uint64_t written = writes_memory(inst.op) ? moved : 0;
    if (space == Space::Shared) shared_bytes += read + written;
    if (space != Space::Buffer) return;
    bytes_read += read;
    bytes_written += written;
  } else if (is_arithmetic(inst.op)) {
    const Scalar first = function[function.operands(inst)[0]].type.scalar;
    const bool on_floats = inst.op != Op::Select && (is_float(first) || is_float(inst.type.scalar));
    (on_floats ? float_ops : integer_ops) += inst.op == Op::Fma ? 2 * lanes : lanes;
  }
}

OpCounts& OpCounts::operator+=(const OpCounts& other) {
  float_ops += other.float_ops;
  integer_ops += other.integer_ops;
  bytes_read += other.bytes_read;
  bytes_written += other.bytes_written;
  shared_bytes += other.shared_bytes;
  return *this;
}

OpReport report_counts(const Program& program, Table<RegionId, OpCounts> own) {
  for (auto index = static_cast<std::uint32_t>(own.size()); --index > 0;) {
    const auto id = static_cast<RegionId>(index);
    own[program.regions[id].parent] += own[id];
  }
  Tree tree;
  Table<RegionId, std::size_t> node_of(own.size());
  std::map<std::pair<std::size_t, std::string_view>, std::size_t> named;
  for (const RegionId id : own.ids()) {
    if (id == RegionId::Root) continue;
    const std::size_t parent = node_of[program.regions[id].parent];
    const auto [entry, is_new] =
        named.try_emplace({parent, program.regions[id].name}, tree.nodes.size());
    node_of[id] = entry->second;
    if (is_new) {
      tree.nodes[parent].children.push_back(tree.nodes.size());
      tree.nodes.push_back({.region = {.path = program.region_path(id)}});
    }
    tree.nodes[node_of[id]].region.counts += own[id];
  }
  OpReport report = {.total = own[RegionId::Root]};
  tree.list(0, report.regions);
  return report;
}

std::string to_string(const OpReport& report) {
  std::size_t width = std::string_view("region").size();
  for (const RegionCounts& region : report.regions) width = std::max(width, region.path.size());
  std::string text =
      fmt::format("{:<{}} {:>12} {:>12} {:>12} {:>13} {:>12} {:>9}\n", "region", width, "float ops",
                  "integer ops", "bytes read", "bytes written", "shared bytes", "ops/byte");
  const auto add_row = [&](std::string_view name, const OpCounts& counts) {
    const std::string intensity =
        counts.bytes() == 0 ? "-" : fmt::format("{:.3f}", counts.intensity());
    text += fmt::format("{:<{}} {:>12} {:>12} {:>12} {:>13} {:>12} {:>9}\n", name, width,
                        counts.float_ops, counts.integer_ops, counts.bytes_read,
                        counts.bytes_written, counts.shared_bytes, intensity);
  };
  for (const RegionCounts& region : report.regions) add_row(region.path, region.counts);
  add_row("total", report.total);
  return text;
}

}  // namespace vyre
