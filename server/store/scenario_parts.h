#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <string>
#include <vector>

#include "server/store/record_file.h"
#include "simcore/local/loaded_scenario.h"

namespace batchloop {

// Between a resolved scenario and the stored.ScenarioPart records that hold it. What comes back
// from them has passed no reader and no transform, so correcting one changes no stored run.

absl::Status WriteScenario(const LoadedScenario& loaded, RecordSink write);
// Writes nothing if the episode's jobs are simply a window of the scenario's.
absl::Status WriteEpisode(const LoadedScenario& loaded, const Episode& episode, RecordSink write);

// `stated` has the options that the simulation was created with. They hold where the records have
// no resolved value. `limits` hold for the jobs that a scheduler submits.
absl::StatusOr<std::shared_ptr<const LoadedScenario>> ReadScenario(std::vector<std::string> parts,
                                                                   const ScenarioSpec& stated,
                                                                   const Limits& limits);
absl::StatusOr<Workload> ReadEpisode(std::vector<std::string> parts);

// The same for equal platforms.
std::string NameOf(const PlatformSpec& platform);

}  // namespace batchloop
