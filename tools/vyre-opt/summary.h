// What --explain and --stats say about a Program.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "common/json.h"
#include "ir/program.h"

namespace vyre {

// Each step, with the buffers that it uses and the Regions and lines that it came from.
std::string explain(const Program& program);
Json explain_json(const Program& program);

struct Statistic {
  std::string_view name;
  std::uint64_t value = 0;
};
using Statistics = std::array<Statistic, 6>;

Statistics statistics_of(const Program& program);
std::string statistics_table(const Statistics& before, const Statistics& after);
Json statistics_json(const Statistics& before, const Statistics& after);

}  // namespace vyre
