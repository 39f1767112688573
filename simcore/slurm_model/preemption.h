#pragma once

#include <vector>

#include "simcore/slurm_model/job.h"
#include "simcore/slurm_model/selection.h"
#include "simcore/slurm_model/site.h"

namespace batchloop::slurm_model {

class Occupancy;

// What becomes of the job, which has nodes, if it is preempted.
PreemptMode PreemptModeOf(const Rules& rules, const Job& job);

// The part of `held` that the demand could take from the job. A suspended job keeps all but its
// cores.
Room FreedByPreemption(const Rules& rules, const Demand& demand, const Job& job, const Room& held,
                       double now);

struct Eviction {
  Offers nodes;  // empty if preemption is no help
  std::vector<Job*> victims;
};

Eviction PlanEviction(const Site& site, const Occupancy& occupancy, const Demand& demand,
                      const NodeBits& nodes, double now, Selector& selector);

}  // namespace batchloop::slurm_model
