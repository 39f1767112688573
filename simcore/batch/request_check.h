#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "simcore/machine/machine.h"
#include "simcore/model/eligibility.h"
#include "simcore/model/job.h"

namespace batchloop {

// Whether what a decision gives a job is what the job has asked for. Other jobs play no part here.
// An `eligibility` is null as in JobSubmitted.

// That the runs add up to `size` nodes, and that no amount is past the limits of a node.
absl::Status CheckRuns(const NodeShares& shares, uint64_t size);

// For whole nodes: that their number, and that of the GPUs, is in the job's range.
absl::Status CheckSizes(const JobRequest& request, uint64_t size, uint32_t gpus_per_node);

// For `shares` of `size` nodes, in a scenario that allocates shares. Returns the GPUs per node.
// With `for_slurm`, the job may get more cores than it asks for, such as a whole socket.
absl::StatusOr<uint32_t> CheckShares(const MachineInfo& machine, const Job& job,
                                     const Eligibility* eligibility, uint64_t size,
                                     const NodeShares& shares,
                                     std::optional<uint32_t> gpus_per_node, bool for_slurm);

// That each of `nodes`, which exist, is eligible. A refusal says what the first other one lacks.
absl::Status CheckEligible(const Machine& machine, const JobRequest& request,
                           const Eligibility* eligibility, const NodeList& nodes);

// Such as "2 to 8".
std::string DescribeRange(CountRange range);

}  // namespace batchloop
