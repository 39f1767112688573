#pragma once

#include <absl/status/statusor.h>

#include <string_view>

#include "simcore/formats/text/json_reader.h"
#include "simcore/model/workload.h"

namespace batchloop {

// The workloads of the Slurm simulator of the University at Buffalo. A line is such as
// "-dt 49 -e submit_batch_job | -sim-walltime 1201 --uid=ann -t 30 -n 12 pseudo.job".

bool LooksLikeSlurmEvents(std::string_view text);

absl::StatusOr<Workload> ReadSlurmEvents(const InputFile& file, bool for_slurm, Findings& findings);

}  // namespace batchloop
