#pragma once

#include <nlohmann/json.hpp>

#include "clients/bridges/common/resource_manager.h"
#include "clients/bridges/slurm/controller.h"

namespace batchloop {

inline constexpr size_t kLongestJobName = 200;

// Adds those of sbatch's options that the job has as attributes to the agent's `call`, which has
// the job's size and memory already. `manager` is told of any that it has to leave out.
void AddAttributes(const ManagedJob& job, const Controller& controller, ResourceManager& manager,
                   nlohmann::json& call);

}  // namespace batchloop
