// Makes a failing case small, by cutting its text for as long as it fails in the same way.
#pragma once

#include <functional>
#include <string>

#include "testing/stages.h"

namespace vyre::testing {

// `still_fails` sees many texts that do not build, and must say no to them.
std::string shrink(const std::string& text,
                   const std::function<bool(const std::string&)>& still_fails);

// The interpreter's answer to the first run of a case, if the case is well defined: it builds, ends
// soon and has no race. A candidate for shrinking counts only then.
struct WellDefined {
  std::unique_ptr<Subject> subject;
  Reference reference;
};
std::optional<WellDefined> run_if_well_defined(const std::string& text);

// Whether the case is well defined, and the same stage leaves the reference in the same way.
bool diverges_alike(const std::string& text, const Divergence& original);

}  // namespace vyre::testing
