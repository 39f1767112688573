#pragma once

#include <absl/status/statusor.h>

#include <string>

#include "simcore/formats/text/json_reader.h"
#include "simcore/model/options.h"
#include "simcore/model/workload.h"

namespace batchloop {

// Whether Slurm has written it: sacct --json, squeue --json, or the same from slurmrestd.
bool IsSlurmJson(const JsonValue& root);

// Reads the forms of Slurm 21.08 and later.
absl::StatusOr<Workload> ReadSacctJson(const std::string& file, const JsonValue& root,
                                       const WorkloadOptions& options);

}  // namespace batchloop
