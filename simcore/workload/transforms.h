#pragma once

#include <absl/status/status.h>

#include "simcore/model/options.h"
#include "simcore/model/workload.h"
#include "simcore/workload/site.h"

namespace batchloop {

absl::Status CheckOptions(const WorkloadOptions& options);

// Turns the sizes of a log into nodes, and its GPUs into GPUs per node where the site has any.
void FitToSite(const Site& site, Workload& workload);

// Keeps the jobs from `options.from_seconds` up to `options.to_seconds`, and brings their
// submissions closer by `options.load`.
absl::Status CutAndScale(const WorkloadOptions& options, Workload& workload);

inline bool AddsApplications(const WorkloadOptions& options) {
  return options.moldable + options.malleable + options.evolving + options.communication > 0;
}

// Gives the options' shares of the jobs without an application a range of sizes, by Amdahl's law,
// and turns a share of their time into traffic of `bytes_per_second` from each node.
void AddApplications(const WorkloadOptions& options, uint64_t seed, double bytes_per_second,
                     Workload& workload);

}  // namespace batchloop
