#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "simcore/machine/machine.h"
#include "simcore/model/platform_spec.h"

namespace batchloop {

// Has SimGrid load the platform. SimGrid allows one for each process: asking for the same one again
// gives the same machine, and asking for another is FAILED_PRECONDITION. Some faults end the
// process; see simgrid_guard.h.
absl::StatusOr<std::shared_ptr<const Machine>> LoadSimGridMachine(const PlatformSpec& spec);

struct HostProperties {
  std::map<std::string, std::string> own;
  std::map<std::string, std::string> of_zone;
};

// The <prop> tags of a host of the platform that this process has loaded; none for any other name.
HostProperties PropertiesOf(const std::string& host_name);

}  // namespace batchloop
