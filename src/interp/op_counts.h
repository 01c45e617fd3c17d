// The arithmetic and the memory traffic of a run.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/program.h"

namespace vyre {

// Summed over lanes. Math functions count as the instructions that define them.
struct OpCounts {
  std::uint64_t float_ops = 0;    // An fma is two.
  std::uint64_t integer_ops = 0;  // With logic, selects and index arithmetic.
  std::uint64_t bytes_read = 0;   // Of buffers, as if there were no cache.
  std::uint64_t bytes_written = 0;
  std::uint64_t shared_bytes = 0;  // Read or written.

  std::uint64_t ops() const { return float_ops + integer_ops; }
  std::uint64_t bytes() const { return bytes_read + bytes_written; }
  double intensity() const;  // Operations for each byte of buffers; 0 if there are no bytes.

  // Adds `lanes` runs of one instruction.
  void add(const Function& function, const Inst& inst, std::uint64_t lanes);
  OpCounts& operator+=(const OpCounts& other);
  bool operator==(const OpCounts&) const = default;
};

struct RegionCounts {
  std::string path;  // "softmax/exp"
  OpCounts counts;   // With those of the Regions inside it.
};

struct OpReport {
  OpCounts total;
  std::vector<RegionCounts> regions;  // Those that did anything, each before those inside it.
};

// `own` holds each Region's counts without those of the Regions inside it.
OpReport report_counts(const Program& program, Table<RegionId, OpCounts> own);

std::string to_string(const OpReport& report);  // A table with a heading.

}  // namespace vyre
