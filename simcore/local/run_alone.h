#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/status/status.h>

#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "simcore/machine/machine.h"
#include "simcore/model/options.h"
#include "simcore/model/workload.h"

// How long a job takes with the machine to itself, on the lowest nodes that are eligible.

namespace batchloop {

// Gives each job that has no walltime and no estimate that time at its least size. The jobs must
// have passed CheckWorkload.
absl::Status AddExactEstimates(const std::shared_ptr<const Machine>& machine,
                               const ScenarioSpec& options, Workload& workload);

// That time at the preferred size or, without one, at the faster end of the job's range. It
// remembers each distinct job. Thread-safe.
class TimesAlone {
 public:
  // The options must outlive it.
  TimesAlone(std::shared_ptr<const Machine> machine, const ScenarioSpec& options)
      : machine_(std::move(machine)), options_(options) {}

  // For a log's job, it is the logged time. kNever for a job that cannot run without its scheduler,
  // because that sets its arguments or maps its storage.
  double Of(const Job& job);

 private:
  std::shared_ptr<const Machine> machine_;
  const ScenarioSpec& options_;
  std::mutex mutex_;
  // By the application, and by all else of a job that its time depends on.
  absl::flat_hash_map<std::pair<std::shared_ptr<const Application>, std::string>, double> known_;
};

}  // namespace batchloop
