#pragma once

#include "simcore/formats/workloads/workload_reader.h"
#include "simcore/model/options.h"

namespace batchloop {

// The jobs that a workload of format 1 stood for, whose journal's decisions refer to them. Its
// rules for logs were wrong in many ways, and must stay so. The file was accepted then, so this
// explains no fault.
absl::StatusOr<Workload> ReadFormat1Workload(const InputFile& file, const WorkloadOptions& options,
                                             const JobsContext& context, Findings& findings);

}  // namespace batchloop
