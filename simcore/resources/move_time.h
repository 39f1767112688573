#pragma once

#include "simcore/machine/machine.h"
#include "simcore/model/allocation.h"

namespace batchloop {

// How long the memory that a suspended job has `kept` takes to reach as many other `nodes`: its
// largest share over the slowest link of the nodes that change.
double SecondsToMove(const Machine& machine, const Allocation& kept, const NodeList& nodes);

}  // namespace batchloop
