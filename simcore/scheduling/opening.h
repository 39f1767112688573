#pragma once

#include "simcore/scheduling/cluster_mirror.h"

namespace batchloop {

// The first time at which a waiting job can start in a mixed mirror.
struct Opening {
  double time = kNever;
  NodeSet nodes;  // those of its demand that no outage and no reservation closes to it then
};

// The nodes that no plan can count on: they are unusable, and no end of a maintenance will bring
// them back.
NodeSet NodesBeyondPlanning(const ClusterMirror& view);

// Looks for the opening between the windows of maintenance and the reservations of others.
// `earliest(nodes, from)` gives the first time from `from` on at which other jobs leave enough room
// on `nodes`. Its last call is the one for the result.
Opening FirstOpening(JobIndex job, const ClusterMirror& view,
                     absl::FunctionRef<double(const NodeSet&, double)> earliest);

}  // namespace batchloop
