#pragma once

#include <span>

#include "simcore/machine/machine.h"
#include "simcore/model/inventory.h"

namespace batchloop {

// Gives the equal nodes of a flat machine's `parts` the hardware, names and partitions of
// `inventory`. Hosts in one of `alike`, which together are all nodes, have the same routes.
void EquipNodes(const Inventory& inventory, std::span<const NodeSet> alike, MachineParts& parts);

// `loaded` is what SimGrid has made of the XML for `described`. The result has the routes of the
// one, and all that the XML does not say from the other.
MachineParts WithDescription(const Machine& loaded, const Machine& described);

}  // namespace batchloop
