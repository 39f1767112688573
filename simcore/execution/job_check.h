#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "simcore/machine/machine.h"
#include "simcore/model/formula_scope.h"
#include "simcore/model/workload.h"

namespace batchloop {

// Whether a job can run: all that compiling and running an application takes for granted.

// That each formula gives a usable number at the scope's size, and each list has that length. A job
// that is resized has gained `added_nodes`; one that starts has none.
absl::Status CheckSize(const FormulaScope& scope, std::optional<uint32_t> added_nodes);

// That `nodes` have the GPUs that the job is given and all that its tasks use.
absl::Status CheckHardware(const Machine& machine, const Job& job, const NodeList& nodes,
                           uint32_t gpus_per_node);

// Finds what would stop a job whatever the scheduler decides.
absl::Status CheckJob(const Job& job, const Machine& machine, bool storage_is_mapped);

// The same for all jobs, before the run.
absl::Status CheckWorkload(const Workload& workload, const Machine& machine,
                           bool storage_is_mapped);

}  // namespace batchloop
