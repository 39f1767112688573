#pragma once

#include <memory>
#include <string>

#include "simcore/local/loaded_scenario.h"

namespace batchloop {

// Loads a scenario for Slurm. If no flag and no input states a machine, and the slurm.conf at
// `conf` describes nodes, that file becomes the platform of `spec`.
absl::StatusOr<std::shared_ptr<const LoadedScenario>> LoadWithImpliedPlatform(
    const std::string& conf, ScenarioSpec& spec, InputSource& source);

}  // namespace batchloop
