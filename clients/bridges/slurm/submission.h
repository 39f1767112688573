#pragma once

#include <nlohmann/json.hpp>

#include "clients/bridges/common/resource_manager.h"
#include "clients/bridges/slurm/controller.h"

namespace batchloop {

// The agent's call that submits `job`. `manager` is told of what the call cannot carry. `hosts` are
// those of HostsOf.
nlohmann::json SubmissionOf(const ManagedJob& job, const Controller& controller,
                            const Machine& machine, const std::vector<NodeRange>& hosts,
                            ResourceManager& manager);

// Slurm's time limits are whole minutes.
uint32_t MinutesOf(double seconds);

// In place of that `call`, for a job that is running already: those that put it on its nodes. Slurm
// cannot be told how to split a job's cores, so there is one for each set of equal shares.
std::vector<nlohmann::json> CallsForRunningJob(const ManagedJob& job, nlohmann::json call,
                                               const SiteConf& conf,
                                               const std::vector<NodeRange>& hosts);

}  // namespace batchloop
