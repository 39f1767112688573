#pragma once

#include <absl/status/status.h>

#include <string>

namespace batchloop {

struct SchedulerVersionOptions {
  std::string kind;  // "slurm" or "oar"
  std::string slurm_root;
};

// `batchloop scheduler-version`. A sweep asks it, since another release may schedule differently.
absl::Status PrintSchedulerVersion(const SchedulerVersionOptions& options);

}  // namespace batchloop
