#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "simcore/local/local_simulation.h"
#include "simcore/machine/machine.h"

namespace batchloop {

struct LoadedScenario {
  std::shared_ptr<const Scenario> scenario;  // with all of the workload that no seed decides
  std::shared_ptr<const Machine> machine;
  WorkloadOptions shaping;
  std::vector<std::string> warnings;
  double sending_rate = 0;  // of a node, if the shaping adds traffic
};

// The jobs of one episode, and the scenario that holds them.
struct EpisodeJobs {
  std::shared_ptr<const Scenario> scenario;
  std::span<const Job> jobs;
};

absl::StatusOr<EpisodeJobs> JobsOf(const LoadedScenario& loaded, const Episode& episode);

// The workload of `spec` with all its options applied. It needs a machine only for those that do.
absl::StatusOr<Workload> PrepareWorkload(const ScenarioSpec& spec, InputSource& source,
                                         std::vector<std::string>& warnings);

}  // namespace batchloop
