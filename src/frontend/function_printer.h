#pragma once

#include "frontend/source_writer.h"

namespace vyre::frontend {

void print_kernel(SourceWriter& out, const Program& program, const Kernel& kernel);
void print_group(SourceWriter& out, const Program& program, const Group& group,
                 const Origin& origin);

}  // namespace vyre::frontend
