#pragma once

#include <absl/status/status.h>

#include "clients/bridges/slurm/daemon.h"

namespace batchloop {

// Runs a small workload whose schedule is known, to see that the bridge understands this Slurm: its
// clock, its actions and its records of jobs. `daemon` has been prepared, and is used up.
absl::Status SelfTest(SlurmDaemon& daemon);

}  // namespace batchloop
