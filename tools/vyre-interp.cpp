#include <atomic>
#include <csignal>

#include "common/run_data.h"
#include "common/tool.h"
#include "interp/interpreter.h"
#include "ops/library.h"

namespace vyre {
namespace {

// Turns Ctrl-C into a flag, so that the interpreter can say where it was.
class Interrupts {
 public:
  Interrupts() : previous_(std::signal(SIGINT, [](int) { requested = true; })) {}
  Interrupts(const Interrupts&) = delete;
  Interrupts& operator=(const Interrupts&) = delete;
  ~Interrupts() {
    if (!requested) std::signal(SIGINT, previous_);
  }

  static inline std::atomic<bool> requested = false;

 private:
  void (*previous_)(int);
};

Json counts_json(const OpCounts& counts) {
  return Json::object({{"float_ops", counts.float_ops},
                       {"integer_ops", counts.integer_ops},
                       {"bytes_read", counts.bytes_read},
                       {"bytes_written", counts.bytes_written},
                       {"shared_bytes", counts.shared_bytes},
                       {"intensity", counts.intensity()}});
}

RunReport report_of(const Interpretation& result, const InterpreterOptions& options) {
  RunReport report;
  if (options.count_ops) {
    report.text = to_string(result.counts);
    const Json regions = Json::array(result.counts.regions, [](const RegionCounts& region) {
      Json entry = counts_json(region.counts);
      entry.add("region", region.path);
      return entry;
    });
    report.json.add("counts", Json::object({{"total", counts_json(result.counts.total)},
                                            {"regions", regions}}));
  }
  if (options.run.allow_out_of_bounds) {
    const OutOfBoundsReport& accesses = result.out_of_bounds;
    report.json.add("out_of_bounds", Json::object({{"loads", accesses.loads},
                                                   {"stores", accesses.stores},
                                                   {"atomics", accesses.atomics}}));
  }
  return report;
}

LoadedProgram load_expression(const std::string& expression) {
  Program program = build_expression(expression, standard_ops());
  return {std::move(program)};
}

ExitStatus interp(CommandLine& command) {
  ProgramOptions input(command);
  std::string expression;
  command.option("-e,--evaluate", "EXPR", expression,
                 "Print the value of an expression of literals, such as 'f32(0.1) * 3.0'");
  RunArguments arguments(command);
  InterpreterOptions options;
  std::string trace;
  command.section("Debugging");
  command.flag("--check", options.check,
               "Fail on a data race, or on results that change with the order of atomics");
  command.flag("--reverse", options.reverse, "Run workgroups, and their lanes, from last to first");
  command.flag("--count-ops", options.count_ops,
               "Report the operations and the bytes moved, in total and for each Region");
  command.option("--trace", "X[,Y...]", trace,
                 "Print each instruction that the lane with this global id runs");
  command.option("--dump", "NAME[=FILE]", arguments.dumps,
                 "Print, or write to a file, any buffer, such as the result of a let");
  command.option("--max-steps", "N", options.max_steps,
                 "Fail when a workgroup has run N instructions, and say where it was");
  command.excludes("--evaluate", {"FILE", "--define", "--input"});
  command.parse();

  check_arguments(input, arguments);
  options.run = arguments.run;
  options.grid = arguments.grid();
  if (!trace.empty()) options.trace = parse_coordinates("--trace", trace);
  options.print = [](std::string_view line) { print_err(std::string(line) + '\n'); };
  options.interrupt = &Interrupts::requested;

  LoadedProgram loaded = expression.empty() ? input.load() : load_expression(expression);
  showing_source(loaded.provenance, [&] {
    RunData data(loaded, input, arguments);
    options.dump = data.dump_names();
    const Interpretation result = [&] {
      const Interrupts interrupts;
      return interpret(std::move(loaded.program), standard_ops(), data.inputs(), {}, options);
    }();
    if (Interrupts::requested) throw check_failed("interrupted");
    if (result.out_of_bounds.total() != 0) {
      Error warning = check_failed("{}", result.out_of_bounds.summary());
      warning.notes = result.out_of_bounds.notes();
      show_source(warning, loaded.provenance);
      print_diagnostic(warning, "warning", command.tool(), input.json);
    }
    data.deliver(result.run.outputs, result.dumps, report_of(result, options));
  });
  return ExitStatus::Success;
}

}  // namespace
}  // namespace vyre

int main(int argc, char** argv) {
  const int status = vyre::tool_main(
      "vyre-interp", "Compute the reference result, and debug kernels.", argc, argv, vyre::interp);
  if (vyre::Interrupts::requested) {
    // A shell stops its script or loop only if the command died of the signal.
    std::signal(SIGINT, SIG_DFL);
    std::raise(SIGINT);
  }
  return status;
}
