#pragma once

#include <cstdint>
#include <vector>

#include "simcore/model/eligibility.h"
#include "simcore/model/job.h"
#include "simcore/model/machine_info.h"
#include "simcore/model/options.h"

namespace batchloop {

// What a request means on one machine. docs/resources.md states these rules. A machine that states
// no memory, no features, no types of GPUs or no partitions does not limit what it does not state.

// Fills in what the request leaves to the machine: the default partition and its default memory,
// the number of nodes of a job that `spreads`, and the GPUs on each. A job that can have several
// sizes gets its totals as amounts for each node. Doing it twice changes nothing more.
//
// Where cores are allocated, call it with the machine of whole hosts, before the job's size is
// turned into cores.
void FitRequest(const MachineInfo& machine, JobRequest& request);

// For a fitted job that spreads, and whose cores no even split gives room: asks for enough whole
// nodes of unequal sizes instead. Returns false, and changes nothing, if that is no help.
bool AskForUnequalNodes(const MachineInfo& machine, JobRequest& request);

// The longest time that any of the job's partitions gives a job without a walltime.
double TimeLimitOfPartitions(const MachineInfo& machine, const JobRequest& request);

// The most nodes that the job may have, whichever of its partitions it runs in.
uint32_t NodeLimitOfPartitions(const MachineInfo& machine, const JobRequest& request);
// The most nodes that a scheduler may spread the job's cores over, if it allocates shares.
uint32_t WidestSpread(const MachineInfo& machine, const JobRequest& request);

// What a fitted request asks for on each of so many nodes, the largest share first. Totals are
// split as evenly as can be. Where it has a range it gets the least, and where it names no cores it
// gets `usual_cores`.
NodeShares SharesAsked(const JobRequest& request, uint32_t num_nodes, uint32_t usual_cores);

// The same for a job. An application has the largest of those shares on each node, since it has as
// many ranks and GPUs on each.
NodeShares SharesOfJob(const Job& job, uint32_t num_nodes, uint32_t usual_cores);
// The memory that a request needs on a node where it has so many cores.
uint64_t MemoryFor(const ResourceRequest& asked, uint32_t cores);

// The partitions that the request names and the machine has, in the request's order.
std::vector<const Partition*> PartitionsOf(const MachineInfo& machine, const JobRequest& request);
// A job without a walltime passes no limit.
bool PassesTimeLimit(const Job& job, const Partition& partition);

// The eligibility of a job with a fitted request, among the `usable` nodes, without an id. A
// job must stay within one of its partitions, and one of the choices in a constraint such as
// "[a|b]". It gets the first that will do, or all if it is `for_slurm`, which chooses.
Eligibility FindEligibility(const MachineInfo& machine, Allocate allocate, const Job& job,
                            const NodeSet& usable, bool for_slurm = false);

}  // namespace batchloop
