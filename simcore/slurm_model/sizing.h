#pragma once

#include <span>

#include "simcore/slurm_model/job.h"
#include "simcore/slurm_model/site.h"

// How many nodes, cores, GPUs and bytes Slurm counts for a job.

namespace batchloop::slurm_model {

// A demand with its amounts, and with no nodes yet.
Demand SizeOf(const Job& job, const PartitionRules& partition, const Site& site,
              const MachineInfo& machine);

// These three need the demand's nodes.
Amounts LeastAmountsOf(const Demand& demand, const Layout& layout);
double LikelyCpusOf(const Demand& demand, const Site& site);
bool PassesMemoryLimit(const Demand& demand, const Layout& layout);

// What the simulation gives a job that Slurm has seated on nodes, in their order.
NodeShares SharesOf(const Job& job, const Demand& demand, std::span<const Seat> seats);

}  // namespace batchloop::slurm_model
