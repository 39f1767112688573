#pragma once

#include "simcore/formats/platforms/slurm_records.h"
#include "simcore/model/inventory.h"

namespace batchloop {

// The attributes of a NodeName line.
RecordKeys NodeKeys();

// What jobs can use of a node with these attributes. Its cores are Slurm's CPUs, which logs count.
absl::StatusOr<NodeKind> ReadSlurmHardware(const ConfLine& attributes, ConfWarnings& warnings);

}  // namespace batchloop
