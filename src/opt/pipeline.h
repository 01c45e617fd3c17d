// The passes, in the order in which they run.
#pragma once

#include <string>
#include <vector>

#include "ir/op_registry.h"
#include "ir/program.h"
#include "lower/device_profile.h"
#include "lower/legalize.h"

namespace vyre {

// Only expands op calls to primitives.
void lower_only(Program& program, const OpRegistry& ops);

// Device-independent: expands calls, fuses, folds, and removes repeated and dead work.
void optimize(Program& program, const OpRegistry& ops);

// Optimises, then turns every group into kernels for the profile. The result can still be saved.
void schedule(Program& program, const OpRegistry& ops, const DeviceProfile& profile);

// Schedules, then brings the Program into legal form (lower/legalize.h), for an emitter.
void compile(Program& program, const OpRegistry& ops, const DeviceProfile& profile,
             const Target& target);

// Runs device-independent passes by name. An unknown name is bad input.
void run_passes(Program& program, const OpRegistry& ops, const std::vector<std::string>& names);
std::vector<std::string> pass_names();

}  // namespace vyre
