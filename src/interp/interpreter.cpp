#include "interp/interpreter.h"

#include <algorithm>
#include <utility>

#include "interp/executor.h"
#include "interp/monitor.h"
#include "interp/order_check.h"
#include "interp/phrases.h"

namespace vyre {
namespace {

// Leaves only what the runners know, and gives the dimensions.
DimValues make_runnable(Program& program, const OpRegistry& ops, const Tensors& inputs,
                        const DimValues& fixed, const GridOptions& grid, bool traced) {
  expand_calls(program, ops);
  DimValues dims = bind_dimensions(program, inputs, fixed);
  resolve_launches(program, grid);
  for_each_function(program, [&](Function& function) {
    if (!function.contains(Effect::Library)) return;
    if (traced) function = interp::mark_math_for_trace(function);
    function = expand_math(function, ops);
  });
  return dims;
}

Error unknown_buffer(const Program& program, std::string_view name) {
  constexpr std::size_t kMostNames = 20;
  std::string names;
  std::size_t listed = 0;
  for (const Buffer& buffer : program.buffers) {
    if (listed++ < kMostNames) names += (names.empty() ? "" : ", ") + buffer.name;
  }
  return bad_input("there is no buffer '{}' to dump", name)
      .with_remedy(fmt::format("the buffers are {}{}; print() shows a value inside a kernel", names,
                               listed > kMostNames ? " and more" : ""));
}

// Makes outputs of the temporaries to dump, and gives their names.
std::vector<std::string> expose(Program& program, const std::vector<std::string>& names) {
  std::vector<std::string> exposed;
  for (const std::string& name : names) {
    const std::optional<BufferId> id = program.find_buffer(name);
    if (!id) throw unknown_buffer(program, name);
    if (program.buffers[*id].role != Role::Temp) continue;
    program.buffers[*id].role = Role::Out;
    exposed.push_back(name);
  }
  return exposed;
}

Tensor contents_of(const Program& program, const std::string& name, const Tensors& inputs,
                   const Tensors& outputs, const DimValues& dims) {
  for (const Tensors* tensors : {&outputs, &inputs}) {
    for (const NamedTensor& named : *tensors) {
      if (named.name == name) return named.tensor;
    }
  }
  const Buffer& constant = program.buffers[*program.find_buffer(name)];
  Tensor tensor = {.element = constant.type.element, .data = constant.data};
  for (const Dim& extent : constant.type.shape) tensor.shape.push_back(extent.evaluate(dims));
  return tensor;
}

}  // namespace

Interpretation interpret(Program program, const OpRegistry& ops, const Tensors& inputs,
                         const DimValues& fixed, const InterpreterOptions& options) {
  const bool traced = !options.trace.empty() && options.print;
  const DimValues dims = make_runnable(program, ops, inputs, fixed, options.grid, traced);
  const std::vector<std::string> exposed = expose(program, options.dump);
  interp::Journal journal(program, options, interp::Mode::Normal);
  Interpretation result = {.run = interp::run_program(journal, inputs, dims),
                           .out_of_bounds = journal.findings.out_of_bounds};
  if (traced && !journal.has_traced) {
    options.print("no step has a lane or point at " + interp::listed(options.trace, ","));
  }
  Tensors& outputs = result.run.outputs;
  for (const std::string& name : options.dump) {
    result.dumps.push_back({name, contents_of(program, name, inputs, outputs, dims)});
  }
  for (const std::string& name : exposed) {
    program.buffers[*program.find_buffer(name)].role = Role::Temp;
    std::erase_if(outputs, [&](const NamedTensor& output) { return output.name == name; });
  }
  if (options.check) interp::check_atomic_order(journal, inputs, dims, outputs);
  if (options.count_ops) result.counts = report_counts(program, journal.findings.counts);
  return result;
}

std::optional<OpReport> estimate_ops(Program program, const OpRegistry& ops, const Tensors& inputs,
                                     const DimValues& fixed, const GridOptions& grid) {
  const DimValues dims = make_runnable(program, ops, inputs, fixed, grid, false);
  // Partial results could keep a loop going that the whole ones would end.
  constexpr std::uint64_t kMostSteps = 1 << 22;
  const InterpreterOptions options = {
      .run = {.allow_out_of_bounds = true}, .count_ops = true, .max_steps = kMostSteps};
  interp::Journal journal(program, options, interp::Mode::Sampled);
  try {
    interp::run_program(journal, inputs, dims);
  } catch (const Error& error) {
    if (error.status != ExitStatus::CheckFailed) throw;
    return std::nullopt;
  }
  return report_counts(program, journal.findings.counts);
}

}  // namespace vyre
