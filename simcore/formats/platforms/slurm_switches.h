#pragma once

#include <span>
#include <vector>

#include "simcore/formats/platforms/slurm_nodes.h"

namespace batchloop {

// The switches of a topology.conf as one tree, which has all of `all_nodes`. Without any lines,
// that is a single switch.
absl::StatusOr<std::vector<SwitchSpec>> ReadSlurmSwitches(std::span<const ConfLine> lines,
                                                          const NodeSet& all_nodes,
                                                          SlurmNodes& nodes,
                                                          ConfWarnings& warnings);

}  // namespace batchloop
