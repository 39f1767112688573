#pragma once

#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "simcore/model/machine_info.h"
#include "simcore/model/topology.h"

namespace batchloop {

// What an allocation needs of the global ports of a reconfigurable dragonfly. With a layout it owns
// all those of its groups. Without one, it shares the static links between them.
struct Wiring {
  std::vector<uint32_t> groups;  // none if it stays in one, or on any other machine
  LinkLayout layout;

  // A group whose ports the two cannot both have.
  std::optional<uint32_t> ClashWith(const Wiring& other) const;
};

Wiring WiringOf(const MachineInfo& machine, const NodeList& nodes, const LinkLayout& layout);

// All rules but those that concern other jobs.
absl::Status CheckLayout(const MachineInfo& machine, const Wiring& wiring);

}  // namespace batchloop
