#pragma once

#include "driver/device.h"

namespace vyre {

// The device's description, with the peaks that its driver does not give measured by a copy and by
// chains of fma. They stay unknown for a software device.
DeviceInfo with_peaks(Device& device);

}  // namespace vyre
