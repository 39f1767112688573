#pragma once

#include <map>
#include <memory>
#include <string>

#include "clients/bridges/common/enclosure.h"
#include "clients/bridges/common/resource_manager.h"
#include "clients/bridges/slurm/accounting.h"
#include "clients/bridges/slurm/installation.h"
#include "clients/bridges/slurm/site_conf.h"

namespace batchloop {

// A private slurmctld on a virtual clock, with the agent that talks to it. Times are nanoseconds of
// Unix time.
class SlurmDaemon {
 public:
  static constexpr int64_t kSecond = 1'000'000'000;

  // Makes its folder, with the bridge's own files in it. It takes the adapter of `earlier`, if
  // that is given, and so need not compile one again.
  static absl::StatusOr<std::unique_ptr<SlurmDaemon>> Prepare(
      SlurmInstallation slurm, const ManagerOptions& options,
      std::function<absl::Status()> check_interrupt, const SlurmDaemon* earlier = nullptr);

  // It needs no adapter, and so no compiler.
  static absl::StatusOr<std::string> VersionOf(SlurmInstallation slurm);

  const SlurmInstallation& installation() const { return slurm_; }
  const std::string& version() const { return version_; }  // such as "24.11.5"
  const Enclosure& enclosure() const { return *enclosure_; }
  int64_t now() const { return now_; }

  // What slurmctld prints when it reads `conf` as its slurm.conf. It does not get to start.
  absl::StatusOr<std::string> Review(const std::string& conf);

  // Writes Slurm's files.
  absl::Status Configure(const SiteConf& conf, const std::map<std::string, uint32_t>& user_ids);
  // Between Configure and Launch, for a run in which adapter/backfill.c's argument does not hold.
  void KeepPassesWhole() { shortens_passes_ = false; }
  // Starts and fills the database, for a configuration that has accounting. Returns warnings.
  absl::StatusOr<std::vector<std::string>> Account(const std::vector<SacctmgrCommand>& commands) {
    return StartAccounting(slurm_, commands, Environment(), *enclosure_);
  }
  // Leaves the clock at `start`. If Slurm refuses its configuration, the error is INVALID_ARGUMENT.
  absl::Status Launch(int64_t start);

  // Runs to `limit`, or to the first instant at which Slurm launches, suspends, resumes or ends a
  // job, and then returns true. Timers for `limit` itself wait, unless that is now.
  absl::StatusOr<bool> RunUntil(int64_t limit);

  // One of the calls of adapter/agent.c.
  absl::StatusOr<nlohmann::json> Call(const nlohmann::json& request);
  // The same, while Slurm's clock tells an earlier time. Its timers keep the true one.
  absl::StatusOr<nlohmann::json> CallAt(int64_t past, const nlohmann::json& request);

  // Starts a program that reads lines and answers them, and that may use Slurm's commands.
  absl::StatusOr<Child*> LaunchClient(const std::string& name, const std::string& program);
  absl::StatusOr<std::string> Ask(Child& client, std::string line) {
    return enclosure_->AskForLine(client, std::move(line));
  }

 private:
  // Makes its folder and reads the version.
  static absl::StatusOr<std::unique_ptr<SlurmDaemon>> Open(
      SlurmInstallation slurm, const ManagerOptions& options,
      std::function<absl::Status()> check_interrupt);

  std::vector<std::string> Environment() const;
  absl::Status ReadVersion();

  SlurmInstallation slurm_;
  std::string version_;
  std::unique_ptr<Enclosure> enclosure_;
  Child* slurmctld_ = nullptr;
  Child* agent_ = nullptr;
  int64_t now_ = 0;
  bool keeps_log_ = false;
  bool shortens_passes_ = false;  // see adapter/backfill.c
};

}  // namespace batchloop
