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

}  // namespace batchloop
