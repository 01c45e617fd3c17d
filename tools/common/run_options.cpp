#include "common/run_options.h"

#include <algorithm>

#include "common/program_options.h"

namespace vyre {
namespace {

std::optional<Extent3> parse_grid(std::string_view option, const std::string& text) {
  if (text.empty()) return std::nullopt;
  const std::vector<std::uint32_t> sizes = parse_coordinates(option, text);
  Extent3 grid = {1, 1, 1};
  if (sizes.size() > grid.size()) throw bad_input("{} takes at most three numbers", option);
  std::copy(sizes.begin(), sizes.end(), grid.begin());
  return grid;
}

}  // namespace

RunArguments::RunArguments(CommandLine& command) {
  command.section("Data");
  command.option("-i,--input", "NAME=DATA", inputs,
                 "Bind an input to a file (x.npy, x.bin, raw:x, -), to values (0.5, 1,2,3, "
                 "[[1,2],[3,4]]) or to random:SHAPE[:SEED]");
  command.option("-o,--output", "NAME=FILE", outputs,
                 "Write an output to a file (y.npy, y.bin, y.tsv, y.csv, tsv:-, -) rather than "
                 "print it");
  command.option("--max-output-bytes", "N", run.max_output_bytes,
                 "Fail if the outputs together take more than N bytes");

  command.section("Comparing");
  command.option("--expect", "NAME=DATA", expectations,
                 "Compare an output with DATA, bit for bit, rather than print it");
  command.option("--ulp", "N", tolerance.ulp, "Accept floats up to N ulp from those expected");
  command.option("--rtol", "R", tolerance.rtol, "Accept floats within A + R * |expected|");
  command.option("--atol", "A", tolerance.atol, "The A of --rtol; each is 0 unless given");

  command.section("Launching");
  command.option("--grid", "X[,Y[,Z]]", grid_, "Replace the workgroup counts of the only launch");
  command.option("--min-grid", "X[,Y[,Z]]", min_grid_, "Launch at least this many workgroups");
  command.flag("--round-grid", round_grid_,
               "Round the lanes of each launch over elements up to a power of two");
  command.excludes("--grid", {"--round-grid"});
  command.flag("--allow-oob", run.allow_out_of_bounds,
               "Make an access out of bounds a warning: a load gives 0, and a store is dropped");
}

GridOptions RunArguments::grid() const {
  return {.grid = parse_grid("--grid", grid_),
          .min_grid = parse_grid("--min-grid", min_grid_),
          .power_of_two = round_grid_};
}

std::vector<std::uint32_t> parse_coordinates(std::string_view option, std::string_view text) {
  std::vector<std::uint32_t> numbers;
  for (const std::string& word : split(text)) {
    const std::optional<Literal> number = parse_literal(Scalar::U32, word);
    if (!number) throw bad_input("{} takes whole numbers, as in 4 or 4,2, not '{}'", option, text);
    numbers.push_back(static_cast<std::uint32_t>(number->bits));
  }
  return numbers;
}

}  // namespace vyre
