#pragma once

#include <string>

#include "clients/bridges/common/resource_manager.h"

namespace batchloop {

struct SlurmOptions {
  ManagerOptions manager;
  std::string accounts;  // a file of sacctmgr commands
  std::string root;      // of an installation of Slurm; empty for the one on PATH
  std::string resizer;   // a program that decides on the sizes of running jobs
  // That a node without a sleep state takes to power up; if negative, ResumeTimeout.
  double resume_seconds = -1;
};

// Runs the simulation to its end under a private slurmctld.
absl::Status RunSlurm(const SlurmOptions& options, const BridgeContext& context);

}  // namespace batchloop
