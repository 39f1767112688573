#pragma once

#include <functional>
#include <memory>
#include <string>

#include "clients/cli/run_command.h"
#include "clients/cli/terminal.h"
#include "simcore/local/loaded_scenario.h"

namespace batchloop {

inline constexpr uint32_t kMostNoiseRuns = 1000;

// That the run can be repeated in this process, as --noise does.
absl::Status CheckNoiseFlag(const RunOptions& options);
// The same for what only the inputs show.
absl::Status CheckNoiseOf(const RunOptions& options, const LoadedScenario& loaded);

// Steps a simulation of the scenario to its end, under a scheduler that begins afresh.
using FreshDriver = std::function<absl::Status(const LoadedScenario&, Simulation&, ProgressLine&)>;

// Repeats the run `options.noise` times with perturbed timing, and adds `noise` to the text of its
// summary.json. If one of those runs fails, the noise is that of the runs before it.
absl::Status MeasureNoise(const RunOptions& options, const LoadedScenario& loaded,
                          const FreshDriver& drive, std::string& summary);

}  // namespace batchloop
