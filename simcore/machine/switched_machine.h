#pragma once

#include <memory>
#include <string>

#include "simcore/machine/machine.h"
#include "simcore/model/inventory.h"

namespace batchloop {

// Nodes on any tree of switches, as a slurm.conf describes them. The links and the file system are
// those of a generated fat tree with its defaults, so no switch blocks. It needs no SimGrid.
std::shared_ptr<const Machine> MakeSwitchedMachine(const std::string& name,
                                                   const Inventory& inventory);

}  // namespace batchloop
