#pragma once

#include <span>
#include <vector>

#include "simcore/formats/platforms/slurm_nodes.h"

namespace batchloop {

// The partitions of a slurm.conf. `settings` has its entries that belong to no record.
absl::StatusOr<std::vector<Partition>> ReadSlurmPartitions(std::span<const ConfLine> conf,
                                                           const ConfLine& settings,
                                                           SlurmNodes& nodes,
                                                           ConfWarnings& warnings);

}  // namespace batchloop
