#include "clients/cli/scheduler_version.h"

#include <fmt/format.h>

#include "clients/bridges/oar/oar.h"
#include "clients/bridges/slurm/daemon.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

absl::StatusOr<std::string> FindSchedulerVersion(const SchedulerVersionOptions& options) {
  if (options.kind == "oar") {
    if (!options.slurm_root.empty()) return BadInput("--slurm-root is for slurm, and not for oar");
    return FindOarVersion();
  }
  ASSIGN_OR_RETURN(SlurmInstallation slurm, SlurmInstallation::Find(options.slurm_root));
  return SlurmDaemon::VersionOf(std::move(slurm));
}

}  // namespace

absl::Status PrintSchedulerVersion(const SchedulerVersionOptions& options) {
  ASSIGN_OR_RETURN(const std::string version, FindSchedulerVersion(options));
  fmt::print("{}\n", version);
  return absl::OkStatus();
}

}  // namespace batchloop
