// Reading and writing whole files.
#pragma once

#include <string>

#include "support/bytes.h"

namespace vyre {

// The contents of `path`, or of standard input for "-". Regular files are mapped privately, so the
// result may be written to without changing the file. A path that does not name a readable file is
// bad input; a failure while reading is a system failure.
Bytes read_file(const std::string& path);

}  // namespace vyre
