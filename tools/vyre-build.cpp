#include "common/json.h"
#include "common/product.h"
#include "common/program_options.h"
#include "common/tool.h"
#include "ir/serialize.h"
#include "ops/library.h"
#include "support/overloaded.h"

namespace vyre {
namespace {

std::string attribute_text(const AttributeValue& value) {
  return std::visit(Overloaded{[](Scalar type) { return std::string(name_of(type)); },
                               [](const Shape& shape) { return to_string(shape); },
                               [](auto number) { return fmt::format("{}", number); }},
                    value);
}

std::string signature(const OpDef& op) {
  std::vector<std::string> parameters = op.operands;
  for (const AttributeSpec& attribute : op.attributes) {
    parameters.push_back(fmt::format(
        "{}={}", attribute.name, attribute.required ? "..." : attribute_text(attribute.fallback)));
  }
  return fmt::format("{}({})", op.name, join(parameters));
}

std::string list_ops(bool json) {
  std::string text;
  Json ops = Json::array();
  for (const auto& [name, op] : standard_ops().all()) {
    text += fmt::format("{:<40} {}\n", signature(op), op.summary);
    const Json attributes = Json::array(op.attributes, [](const AttributeSpec& attribute) {
      return Json::object(
          {{"name", attribute.name},
           {"default", attribute.required ? Json() : attribute_text(attribute.fallback)}});
    });
    ops.push(Json::object({{"name", name},
                           {"operands", Json::array(op.operands)},
                           {"attributes", attributes},
                           {"summary", op.summary}}));
  }
  return json ? Json::object({{"ops", ops}}).line() : text;
}

// What a caller of the Program needs to know.
Json interface_json(const LoadedProgram& loaded) {
  Json buffers = Json::array();
  for (const Buffer& buffer : loaded.program.buffers) {
    if (!is_input(buffer.role) && !is_output(buffer.role)) continue;
    const auto size = [](const Dim& dim) {
      return dim.constant() ? Json(*dim.constant()) : Json(to_string(dim));
    };
    buffers.push(Json::object({{"name", buffer.name},
                               {"role", name_of(buffer.role)},
                               {"type", name_of(buffer.type.element)},
                               {"shape", Json::array(buffer.type.shape, size)}}));
  }
  const auto name = [](const Dimension& dimension) { return dimension.name; };
  return Json::object({{"buffers", buffers},
                       {"dimensions", Json::array(loaded.program.dimensions, name)},
                       {"imports", Json::array(loaded.provenance.imports)}});
}

ExitStatus build(CommandLine& command) {
  ProgramOptions input(command);
  ProductOptions output(command, "the Program");
  bool wants_ops = false;
  command.flag("--list-ops", wants_ops, "List the tensor ops, with their operands and attributes");
  command.excludes("--list-ops", {"FILE", "--define", "--output", "--depfile"});
  command.parse();

  if (wants_ops) {
    print_out(list_ops(input.json));
    return ExitStatus::Success;
  }
  const LoadedProgram loaded = input.load();
  const Bytes file = serialize(loaded.program);
  output.write({file.text(), true, input.json ? interface_json(loaded).line() : ""},
               loaded.provenance);
  return ExitStatus::Success;
}

}  // namespace
}  // namespace vyre

int main(int argc, char** argv) {
  return vyre::tool_main("vyre-build", "Build source into a Program.", argc, argv, vyre::build);
}
