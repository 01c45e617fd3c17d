#include "common/product.h"
#include "common/program_options.h"
#include "common/tool.h"
#include "ir/serialize.h"
#include "ops/library.h"
#include "opt/pipeline.h"
#include "vyre-opt/summary.h"

namespace vyre {
namespace {

struct Options {
  std::string device;
  std::string passes;
  bool lower_only = false;
  bool explain = false;
  bool stats = false;
};

void transform(Program& program, const Options& options) {
  const OpRegistry& ops = standard_ops();
  if (options.lower_only) return lower_only(program, ops);
  if (!options.passes.empty()) return run_passes(program, ops, split(options.passes));
  if (!options.device.empty()) return schedule(program, ops, device_profile(options.device));
  optimize(program, ops);
}

std::string report(const Program& program, const Statistics& before, const Options& options,
                   bool json) {
  if (!options.explain && !options.stats) return {};
  if (!json) {
    return (options.explain ? explain(program) : "") +
           (options.stats ? statistics_table(before, statistics_of(program)) : "");
  }
  Json object = Json::object({});
  if (options.explain) object.add("steps", explain_json(program));
  if (options.stats) object.add("stats", statistics_json(before, statistics_of(program)));
  return object.line();
}

ExitStatus opt(CommandLine& command) {
  ProgramOptions input(command);
  ProductOptions output(command, "the Program");
  Options options;
  command.option("--device", "PROFILE", options.device,
                 "Also schedule the Program into kernels for a device: " + profile_names());
  command.flag("--lower-only", options.lower_only, "Only expand ops into primitives");
  command.option("--passes", "A,B,...", options.passes,
                 "Run only these passes, in order: " + join(pass_names()));
  command.flag("--explain", options.explain,
               "Report each fused group and launch, with the Regions and lines that it came from");
  command.flag("--stats", options.stats, "Report the size of the Program before and after");
  command.excludes("--lower-only", {"--device", "--passes"});
  command.excludes("--passes", {"--device"});
  command.parse();

  LoadedProgram loaded = input.load();
  Program& program = loaded.program;
  const Statistics before = statistics_of(program);
  showing_source(loaded.provenance, [&] { transform(program, options); });
  const Bytes file = serialize(program);
  output.write({file.text(), true, report(program, before, options, input.json)},
               loaded.provenance);
  return ExitStatus::Success;
}

}  // namespace
}  // namespace vyre

int main(int argc, char** argv) {
  return vyre::tool_main("vyre-opt", "Optimise a Program, and schedule it for a device.", argc,
                         argv, vyre::opt);
}
