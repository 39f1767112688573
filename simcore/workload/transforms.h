#pragma once

#include <absl/status/status.h>

#include "simcore/model/scenario.h"
#include "simcore/workload/site.h"

namespace batchloop {

absl::Status CheckOptions(const WorkloadOptions& options);

// Turns the CPUs of a log into nodes, and its GPUs into GPUs per node where the site has any.
void FitToSite(const Site& site, Workload& workload);

// Keeps the jobs from `options.from` up to `options.to`, and brings their submissions closer by
// `options.load_factor`.
absl::Status CutAndScale(const WorkloadOptions& options, Workload& workload);

inline bool AddsFlexibility(const WorkloadOptions& options) {
  return options.moldable + options.malleable + options.evolving > 0;
}

// Gives the options' shares of the jobs without an application a range of sizes, by Amdahl's law.
void AddFlexibility(const WorkloadOptions& options, uint64_t seed, Workload& workload);

}  // namespace batchloop
