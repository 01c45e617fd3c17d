// Source text to Programs, and back.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/op_registry.h"
#include "ir/program.h"

namespace vyre {

using Definitions = std::map<std::string, std::string, std::less<>>;  // From -D name=value.

struct Source {
  std::string path;  // For diagnostics and imports; "-" for standard input.
  std::string_view text;
};

struct BuiltProgram {
  Program program;                        // Verified.
  std::vector<std::string> dependencies;  // The paths of the other files that were read.
};

// Throws bad input, with the line and a caret. A definition that nothing uses is an error.
BuiltProgram build_program(const Source& source, const OpRegistry& ops,
                           const Definitions& definitions = {});

// A Program that computes one expression of literals into its only output.
Program build_expression(std::string_view expression, const OpRegistry& ops);

// Source that builds back to the same Program, byte for byte.
std::string print_program(const Program& program);

// The `fn`s of trusted source, which may use raw_bitcast, compiled one at a time on demand.
class RoutineLibrary {
 public:
  explicit RoutineLibrary(const Source& source);  // The text must outlive the library.
  RoutineLibrary(const RoutineLibrary&) = delete;
  RoutineLibrary& operator=(const RoutineLibrary&) = delete;
  ~RoutineLibrary();

  // The overload of `name` for these parameter types, as a routine for Builder::call.
  Function compile(std::string_view name, std::span<const Scalar> parameters) const;

 private:
  struct Parsed;
  std::unique_ptr<Parsed> parsed_;
};

}  // namespace vyre
