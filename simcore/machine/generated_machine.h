#pragma once

#include <memory>
#include <string>

#include "simcore/machine/machine.h"
#include "simcore/model/inventory.h"

namespace batchloop {

// A fat tree or a dragonfly whose routes come from arithmetic. It needs no SimGrid.
std::shared_ptr<const Machine> MakeGeneratedMachine(const std::string& name,
                                                    const Topology& topology,
                                                    const Inventory& inventory);

// Such a machine, or a switched one, as a SimGrid platform, with the flat machine's names for the
// file system's links. It fails where routes are not fixed, or are too many.
absl::StatusOr<std::string> GeneratedMachineXml(const Machine& machine);

}  // namespace batchloop
