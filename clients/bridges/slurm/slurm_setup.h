#pragma once

#include <absl/status/status.h>

#include <string>

namespace batchloop {

struct SlurmSetupOptions {
  std::string root;
  bool all_users = false;
};

// `batchloop slurm-setup`: builds the adapter for one Slurm, tests it, and keeps it.
absl::Status SetUpSlurm(const SlurmSetupOptions& options);

}  // namespace batchloop
