#pragma once

#include <absl/status/statusor.h>

#include <string>

#include "simcore/formats/text/json_reader.h"
#include "simcore/model/options.h"
#include "simcore/model/workload.h"

namespace batchloop {

// Reads a sacct export, or any other table with a row for each job. `columns` is the flag of that
// name. A row that cannot be used is skipped and counted.
absl::StatusOr<Workload> ReadJobTable(const InputFile& file, const WorkloadOptions& options,
                                      Findings& findings);

}  // namespace batchloop
