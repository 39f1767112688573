#pragma once

#include <memory>
#include <string>

#include "simcore/local/loaded_scenario.h"

namespace batchloop {

// If the platform of `spec` is a slurm.conf, jobs get what the SelectType in the file `conf` gives
// them: shares of nodes, or whole ones.
void AllocateAsSlurm(const std::string& conf, ScenarioSpec& spec, const Limits& limits);
// The same for a sweep's run, whose platform is among `files`.
void AllocateAsSlurm(const Bundle& files, ScenarioSpec& spec, const Limits& limits);

// Loads a scenario for Slurm. If no flag and no input states a machine, and the slurm.conf at
// `conf` describes nodes, that file becomes the platform of `spec`. Unless the user
// `names_allocation`, AllocateAsSlurm applies.
absl::StatusOr<std::shared_ptr<const LoadedScenario>> LoadWithImpliedPlatform(
    const std::string& conf, bool names_allocation, ScenarioSpec& spec, InputSource& source);

}  // namespace batchloop
