#pragma once

#include "absl/status/statusor.h"
#include "simcore/formats/text/input_source.h"
#include "simcore/formats/text/json_reader.h"
#include "simcore/model/inventory.h"

namespace batchloop {

// The machine that a slurm.conf describes, with the gres.conf and the topology.conf beside it.
absl::StatusOr<Inventory> ReadSlurmMachine(const InputFile& file, InputSource& source,
                                           Findings& findings);

}  // namespace batchloop
