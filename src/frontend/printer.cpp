// Prints a Program as source: its declarations, and then its steps.
#include <algorithm>
#include <cstring>
#include <set>

#include "frontend/frontend.h"
#include "frontend/function_printer.h"
#include "frontend/spelling.h"
#include "support/overloaded.h"

namespace vyre {
namespace frontend {
namespace {

// Data that digits would not give back exactly, or that is very long, is written as its bytes.
std::string spell_data(const Buffer& buffer) {
  constexpr std::size_t kMaxListed = 65536;
  constexpr std::size_t kPerLine = 8;
  const Scalar type = buffer.type.element;
  const std::size_t count = buffer.data.size() / size_of(type);
  if (count > kMaxListed) return spell_string(buffer.data.text());
  std::string text = "[";
  for (std::size_t k = 0; k < count; ++k) {
    const std::byte* address = buffer.data.data() + k * size_of(type);
    const Literal value = Literal::load(type, address);
    const Literal written = value.is_nan() ? Literal::nan(type) : value;
    if (std::memcmp(address, &written.bits, size_of(type)) != 0) {
      return spell_string(buffer.data.text());
    }
    const bool starts_line = count > kPerLine && k % kPerLine == 0;
    text.append(k > 0 ? "," : "").append(starts_line ? "\n  " : k > 0 ? " " : "") += spell(value);
  }
  return text + "]";
}

std::string spell_attribute(const AttributeValue& value) {
  return std::visit(
      Overloaded{[](bool flag) { return std::string(flag ? "true" : "false"); },
                 [](std::int64_t number) { return std::to_string(number); },
                 [](double number) { return spell(Literal::from_double(Scalar::F64, number)); },
                 [](Scalar type) { return std::string(name_of(type)); },
                 [](const Shape& shape) { return fmt::format("[{}]", spell_list(shape)); }},
      value);
}

class ProgramPrinter {
 public:
  explicit ProgramPrinter(const Program& program) : program_(program), out_(program) {}

  std::string print() {
    out_.line("source " + spell_string(program_.files[FileId::Main]));
    out_.paragraph();
    std::vector<std::string> dimensions;
    dimensions.reserve(program_.dimensions.size());
    for (const Dimension& dimension : program_.dimensions) {
      dimensions.push_back(spell_name(dimension.name));
    }
    if (!dimensions.empty()) out_.line("dim " + join(dimensions));
    for (const BufferId id : program_.buffers.ids()) declare(id);
    for (const Kernel& kernel : program_.kernels) {
      out_.paragraph();
      print_kernel(out_, program_, kernel);
    }
    out_.paragraph();
    print(program_.steps);
    return out_.finish();
  }

 private:
  std::string name(BufferId id) const { return spell_name(program_.buffers[id].name); }

  std::string names(const std::vector<BufferId>& buffers) const {
    std::vector<std::string> items;
    items.reserve(buffers.size());
    for (const BufferId id : buffers) items.push_back(name(id));
    return join(items);
  }

  void declare(BufferId id) {
    const Buffer& buffer = program_.buffers[id];
    const bool is_constant = buffer.role == Role::Const;
    std::string text = fmt::format("{} {}: {}", name_of(buffer.role), name(id), spell(buffer.type));
    if (is_constant && buffer.type.shape.empty()) text += "[]";
    if (!buffer.tensor_name.empty()) text += " from " + spell_string(buffer.tensor_name);
    if (buffer.range) {
      text += fmt::format(" range({}..{})", spell(buffer.range->begin), spell(buffer.range->end));
    }
    for (const Dimension& dimension : program_.dimensions) {
      if (dimension.length == id) text += " decides " + spell_name(dimension.name);
    }
    if (is_constant) text += " = " + spell_data(buffer);
    out_.statement(text, buffer.origin);
  }

  std::string expression(const Call& call) const {
    // Literals need no types where all numbers have the type of some buffer.
    std::set<Scalar> types;
    bool has_buffer = false;
    for (const Operand& operand : call.operands) {
      const Scalar type = program_.type_of(operand).element;
      if (type == Scalar::Bool) continue;
      types.insert(type);
      has_buffer |= std::holds_alternative<BufferId>(operand);
    }
    const auto spell_operand = Overloaded{
        [&](BufferId id) { return name(id); }, [](const Dim& dim) { return spell_value(dim); },
        [&](Literal value) {
          return has_buffer && types.size() == 1 ? spell(value) : spell_typed(value);
        }};
    std::vector<std::string> items;
    items.reserve(call.operands.size() + call.attributes.size());
    for (const Operand& operand : call.operands)
      items.push_back(std::visit(spell_operand, operand));

    const Scalar result = program_.buffers[call.result].type.element;
    if (has_buffer && call.op == "cast" && !types.contains(result)) {
      return fmt::format("{}({})", name_of(result), items[0]);
    }
    for (const BinaryOperator& row : kBinaryOperators) {
      if (!has_buffer || row.tensor_op != call.op) continue;
      return fmt::format("{} {} {}", items[0], row.symbol, items[1]);
    }
    for (const Attribute& attribute : call.attributes) {
      items.push_back(spell_name(attribute.name) + "=" + spell_attribute(attribute.value));
    }
    return fmt::format("{}({})", spell_name(call.op), join(items));
  }

  std::string extent_of(const Launch& launch) const {
    std::span<const Dim> size = launch.size;
    while (size.size() > 1 && size.back() == 1) size = size.first(size.size() - 1);
    switch (launch.kind) {
      case Launch::Kind::Inferred: break;
      case Launch::Kind::Over:
        return size.size() == 1 ? " over " + spell(size[0])
                                : fmt::format(" over ({})", spell_list(size));
      case Launch::Kind::Grid: return fmt::format(" grid({})", spell_list(size));
      case Launch::Kind::Indirect: return fmt::format(" indirect({})", name(launch.grid_buffer));
    }
    return {};
  }

  void print(const Step& step) {
    const Origin& origin = step.origin;
    const auto print_action = Overloaded{
        [&](const Call& call) {
          out_.statement(name(call.result) + " = " + expression(call), origin);
        },
        [&](const Group& group) { print_group(out_, program_, group, origin); },
        [&](const Launch& launch) {
          out_.statement(
              fmt::format("launch {}({}){}", spell_name(program_.kernels[launch.kernel].name),
                          names(launch.buffers), extent_of(launch)),
              origin);
        },
        [&](const Repeat& repeat) {
          const std::string watched = names(repeat.until_unchanged);
          const std::string until = watched.empty() ? "" : " until unchanged(" + watched + ")";
          out_.open("repeat " + spell(repeat.count) + until, origin);
          print(repeat.body);
          out_.close();
        },
        [&](const Branch& branch) {
          out_.open(fmt::format("if {} < {}", spell(branch.left), spell(branch.right)), origin);
          print(branch.if_less);
          if (!branch.otherwise.empty()) out_.open_else();
          print(branch.otherwise);
          out_.close();
        },
        [&](const Swap& swap) {
          out_.statement(fmt::format("swap {}, {}", name(swap.first), name(swap.second)), origin);
        }};
    std::visit(print_action, step.action);
  }

  void print(const Steps& steps) {
    for (const Step& step : steps) print(step);
  }

  const Program& program_;
  SourceWriter out_;
};

}  // namespace
}  // namespace frontend

std::string print_program(const Program& program) {
  return frontend::ProgramPrinter(program).print();
}

}  // namespace vyre
