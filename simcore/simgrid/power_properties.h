#pragma once

#include "simcore/model/machine_info.h"

namespace simgrid::s4u {
class Host;
}

namespace batchloop {

// From the properties of SimGrid's energy plugin, and Batsim's sleep_pstates. It throws as the
// readers in host_properties.h do.
PowerProfile ReadPowerProfile(const simgrid::s4u::Host& host);

}  // namespace batchloop
