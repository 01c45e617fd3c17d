// Gets a Program from a file that holds either source or a built Program.
#pragma once

#include <string>
#include <vector>

#include "frontend/frontend.h"
#include "ir/program.h"
#include "support/bytes.h"
#include "support/error.h"

namespace vyre {

// Where a Program came from.
struct Provenance {
  std::string path;                  // "-" for standard input.
  std::vector<std::string> imports;  // The other files that were read.
  Bytes source;                      // Empty for a built Program.
  std::string main_file;             // What the Program calls `path`.
};

struct LoadedProgram {
  Program program;  // Verified, against standard_ops(), and with the definitions applied.
  Provenance provenance;
};

// Reads `path`, or standard input for "-". An empty file is bad input. In a built Program only
// dimensions can be defined.
LoadedProgram load_program(const std::string& path, const Definitions& definitions = {});
// The same, for contents that are already in memory.
LoadedProgram load_program(const std::string& path, const Bytes& contents,
                           const Definitions& definitions);

// Completes the positions that Program::position_of gave to an error and its notes: the path as the
// user would type it and, if the Program came from source, the text of the line.
void show_source(Error& error, const Provenance& provenance);
void show_source(SourcePosition& position, const Provenance& provenance);

// Runs `action`, and shows the source in any error that it throws.
template <typename Action>
auto showing_source(const Provenance& provenance, const Action& action) {
  try {
    return action();
  } catch (Error& error) {
    show_source(error, provenance);
    throw;
  }
}

}  // namespace vyre
