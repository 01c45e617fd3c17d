#include "emit/layout.h"

#include <nlohmann/json.hpp>

#include "emit/ptx/ptx.h"
#include "emit/spirv/spirv.h"
#include "ir/execute.h"
#include "ir/launch_plan.h"
#include "ir/producers.h"
#include "support/overloaded.h"

namespace vyre {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kLayoutVersion = 1;

// A number if it is fixed, and otherwise its formula.
Json size(const Dim& dim) {
  const std::optional<std::int64_t> value = dim.constant();
  return value ? Json(*value) : Json(to_string(dim));
}

Json sizes(std::span<const Dim> dims) {
  Json list = Json::array();
  for (const Dim& dim : dims) list.push_back(size(dim));
  return list;
}

void add_parameter(Json& parameters, std::string_view kind, const char* key, Json value) {
  Json& parameter = parameters.emplace_back();
  parameter["kind"] = kind;
  parameter[key] = std::move(value);
}

void add_buffers(Json& parameters, const Function& function) {
  const Table<MemoryId, Usage> usage = function.usage();
  for (const MemoryId id : IdRange<MemoryId>(function.buffer_count())) {
    add_parameter(parameters, "address", "binding", index_of(id));
    parameters.back()["read"] = usage[id].read;
    parameters.back()["written"] = usage[id].written;
  }
}

void add_words(Json& parameters, const Function& function) {
  for (const Dim& dim : function.dims) add_parameter(parameters, "word", "value", size(dim));
}

Json ptx_entry(const Kernel& kernel) {
  Json parameters = Json::array();
  add_buffers(parameters, kernel.function);
  add_words(parameters, kernel.function);
  for (const char* kind : {"first_group", "group_count"}) {
    for (const int axis : {1, 2}) add_parameter(parameters, kind, "axis", axis);
  }
  Json entry;
  entry["name"] = ptx::entry_name(kernel);
  entry["workgroup"] = kernel.workgroup;
  entry["shared_bytes"] = ptx::shared_bytes(kernel);
  entry["parameters"] = std::move(parameters);
  return entry;
}

Json spirv_entry(const Kernel& kernel) {
  const spirv::Interface interface = spirv::interface_of(kernel);
  Json parameters = Json::array();
  add_buffers(parameters, kernel.function);
  if (interface.scratch_bytes > 0) parameters.emplace_back()["kind"] = "scratch";
  add_words(parameters, kernel.function);
  Json entry;
  entry["name"] = kernel.name;
  entry["workgroup"] = kernel.workgroup;
  entry["scratch_bytes"] = interface.scratch_bytes;
  entry["inline_parameters"] = interface.has_inline_arguments();
  entry["parameters"] = std::move(parameters);
  return entry;
}

Json specialisation_constants() {
  Json constants = Json::array();
  for (const shader::Setting setting : IdRange<shader::Setting>(shader::kSettingCount)) {
    Json& constant = constants.emplace_back();
    constant["id"] = index_of(setting);
    constant["name"] = shader::name_of(setting);
    constant["default"] = shader::Routes()[setting];
  }
  return constants;
}

class LayoutWriter {
 public:
  explicit LayoutWriter(const Program& program) : program_(program) {}

  Json dimensions() const {
    Json list = Json::array();
    for (const Dimension& dimension : program_.dimensions) {
      Json& item = list.emplace_back();
      item["name"] = dimension.name;
      if (!dimension.length) continue;
      item[run_decides(program_, dimension) ? "length_in" : "value_in"] = name(*dimension.length);
    }
    return list;
  }

  Json buffers() const {
    Table<BufferId, bool> used(program_.buffers.size());
    for_each_step(program_.steps, [&](const Step& step) {
      for_each_use(program_, step, [&](BufferId id, Usage) { used[id] = true; });
    });
    Json list = Json::array();
    for (const BufferId id : program_.buffers.ids()) {
      const Role role = program_.buffers[id].role;
      if (used[id] || is_input(role) || is_output(role) || id == program_.status) {
        list.push_back(buffer(id));
      }
    }
    return list;
  }

  Json outputs() const {
    Json list = Json::array();
    for (const BufferId id : outputs_of(program_)) {
      const Buffer& buffer = program_.buffers[id];
      Shape shape = buffer.type.shape;
      Dim skipped = 0;
      if (buffer.range) {
        shape[0] = buffer.range->begin;
        skipped = element_count(shape);
        shape[0] = buffer.range->end - buffer.range->begin;
      }
      Json& item = list.emplace_back();
      item["name"] = buffer.name;
      item["shape"] = sizes(shape);
      item["offset"] = size(skipped * size_of(buffer.type.element));
      item["bytes"] = size(element_count(shape) * size_of(buffer.type.element));
    }
    return list;
  }

  Json steps(const Steps& steps) const {
    Json list = Json::array();
    for (const Step& step : steps) {
      Json& item = list.emplace_back();
      std::visit(Overloaded{[&](const Launch& launch) { describe(launch, item); },
                            [&](const Repeat& repeat) {
                              item["kind"] = "repeat";
                              item["count"] = size(repeat.count);
                              item["until_unchanged"] = names(repeat.until_unchanged);
                              item["steps"] = this->steps(repeat.body);
                            },
                            [&](const Branch& branch) {
                              item["kind"] = "branch";
                              item["left"] = size(branch.left);
                              item["right"] = size(branch.right);
                              item["if_less"] = this->steps(branch.if_less);
                              item["otherwise"] = this->steps(branch.otherwise);
                            },
                            [&](const Swap& swap) {
                              item["kind"] = "swap";
                              item["buffers"] = names({swap.first, swap.second});
                            },
                            [](const auto&) { internal_error("a layout needs legal form"); }},
                 step.action);
      if (const auto found = producers_.find(&step); found != producers_.end()) {
        describe(found->second, item);
      }
    }
    return list;
  }

  Json status() const {
    if (!program_.status) return nullptr;
    constexpr std::array<std::string_view, 4> kKinds = {"load", "store", "atomic", "assert"};
    Json words = Json::array();
    for (const Fault& fault : program_.faults) {
      const Error error = describe_fault(program_, fault);
      Json& word = words.emplace_back();
      word["kind"] = kKinds[static_cast<std::size_t>(fault.kind)];
      word["message"] = error.message;
      word["file"] = error.position.file;
      word["line"] = error.position.line;
      word["column"] = error.position.column;
    }
    Json status;
    status["buffer"] = name(*program_.status);
    status["words"] = std::move(words);
    return status;
  }

 private:
  const std::string& name(BufferId id) const { return program_.buffers[id].name; }

  Json names(const std::vector<BufferId>& ids) const {
    Json list = Json::array();
    for (const BufferId id : ids) list.push_back(name(id));
    return list;
  }

  Json buffer(BufferId id) const {
    const Buffer& buffer = program_.buffers[id];
    const std::uint32_t element = size_of(buffer.type.element);
    Json item;
    item["name"] = buffer.name;
    item["role"] = name_of(buffer.role);
    item["type"] = name_of(buffer.type.element);
    item["element_bytes"] = element;
    item["shape"] = sizes(buffer.type.shape);
    item["bytes"] = size(element_count(buffer.type.shape) * element);
    item["zero"] = (buffer.role == Role::Out || buffer.role == Role::Temp) &&
                   (buffer.needs_fill || id == program_.status);
    if (!buffer.tensor_name.empty()) item["from"] = buffer.tensor_name;
    if (buffer.role != Role::Const) return item;
    std::string hex;
    for (const std::byte byte : buffer.data.span()) {
      hex += "0123456789abcdef"[std::to_integer<int>(byte) / 16];
      hex += "0123456789abcdef"[std::to_integer<int>(byte) % 16];
    }
    item["data"] = std::move(hex);
    return item;
  }

  void describe(const Launch& launch, Json& item) const {
    item["kind"] = "launch";
    item["entry"] = index_of(launch.kernel);
    item["bindings"] = names(launch.buffers);
    if (launch.kind == Launch::Kind::Indirect) {
      item["grid_in"] = name(launch.grid_buffer);
    } else {
      item["grid"] = sizes(launch.size);
    }
  }

  void describe(const Producer& producer, Json& item) const {
    for (const Producer::Length& length : producer.lengths) {
      item["decides"].push_back(length.dimension->name);
    }
    item["restore"] = names(producer.written);
  }

  const Program& program_;
  std::unordered_map<const Step*, Producer> producers_ = find_producers(program_);
};

}  // namespace

std::string emit_layout(const Program& program, std::string_view backend) {
  const bool is_vulkan = backend == "vulkan";
  if (!is_vulkan && backend != "cuda") {
    throw bad_input("the back end '{}' has no layout", backend)
        .with_remedy("give --backend cuda or --backend vulkan");
  }
  const LayoutWriter writer(program);
  Json entries = Json::array();
  for (const Kernel& kernel : program.kernels) {
    entries.push_back(is_vulkan ? spirv_entry(kernel) : ptx_entry(kernel));
  }

  Json layout;
  layout["version"] = kLayoutVersion;
  layout["backend"] = backend;
  layout["dimensions"] = writer.dimensions();
  layout["buffers"] = writer.buffers();
  layout["outputs"] = writer.outputs();
  layout["entries"] = std::move(entries);
  if (is_vulkan) layout["specialisation"] = specialisation_constants();
  layout["steps"] = writer.steps(program.steps);
  layout["status"] = writer.status();
  // Asserts and file names are the user's bytes, which need not be UTF-8.
  return layout.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace vyre
