#include "clients/bridges/slurm/slurm_setup.h"

#include "clients/bridges/slurm/adapter_build.h"
#include "clients/bridges/slurm/self_test.h"
#include "simcore/model/status.h"

namespace batchloop {

absl::Status SetUpSlurm(const SlurmSetupOptions& options) {
  ASSIGN_OR_RETURN(const SlurmInstallation slurm, SlurmInstallation::Find(options.root));
  ASSIGN_OR_RETURN(const auto daemon, SlurmDaemon::Prepare(slurm, {}, absl::OkStatus));
  RETURN_IF_ERROR(SelfTest(*daemon));
  ASSIGN_OR_RETURN(const std::filesystem::path kept,
                   KeepAdapter(slurm, daemon->version(), daemon->enclosure(),
                               options.all_users ? AdapterUsers::kAll : AdapterUsers::kOne));
  fmt::print("Slurm {} ({}) has passed the self-test.\nIts part of the bridge is in {}\n",
             daemon->version(), slurm.slurmctld.string(), kept.string());
  return absl::OkStatus();
}

}  // namespace batchloop
