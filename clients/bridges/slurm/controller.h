#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <string>

#include "clients/bridges/slurm/daemon.h"
#include "clients/bridges/slurm/site_accounts.h"
#include "clients/bridges/slurm/slurm.h"

namespace batchloop {

// A SlurmDaemon for one run: with the site's configuration and users, on the simulation's clock.
class Controller {
 public:
  struct Reached {
    double time = 0;
    bool acted = false;  // it has launched, suspended, resumed or ended a job
  };

  static absl::StatusOr<std::unique_ptr<Controller>> Start(const SlurmOptions& options,
                                                           const BridgeContext& context);

  const SiteConf& conf() const { return conf_; }
  uint32_t UserIdOf(const JobRequest& request) const { return user_ids_.at(UserOf(request)); }
  // Slurm's names for them. The account is empty where the user's default applies.
  const std::string& UserOf(const JobRequest& request) const {
    return names_.at({request.user, request.account}).user;
  }
  const std::string& AccountOf(const JobRequest& request) const {
    return names_.at({request.user, request.account}).account;
  }

  double start_time() const { return start_; }
  // Where its clock is left. That is before the simulation's start if jobs are running by then.
  double first_time() const { return start_ - lead_; }
  double UnixTimeOf(double time) const {
    const int64_t whole_seconds = start_nanoseconds_ / SlurmDaemon::kSecond;
    return static_cast<double>(whole_seconds) + (time - start_);
  }

  // To the first instant at which it acts. Timers for `limit` itself wait, unless that is now.
  absl::StatusOr<Reached> RunUntil(double limit);

  // One of the calls of adapter/agent.c.
  absl::StatusOr<nlohmann::json> Call(const nlohmann::json& request) {
    return daemon_->Call(request);
  }
  // The same, while Slurm believes that it is that earlier time of the simulation.
  absl::StatusOr<nlohmann::json> CallAt(double time, const nlohmann::json& request) {
    return daemon_->CallAt(std::llround(std::max(1.0, UnixTimeOf(time))) * SlurmDaemon::kSecond,
                           request);
  }
  // The same where a refusal would be a fault of the bridge.
  absl::Status Demand(const nlohmann::json& request);

  bool has_resizer() const { return resizer_ != nullptr; }
  // Sends the program of --slurm-resizer one line, and returns its answer.
  absl::StatusOr<std::string> AskResizer(const nlohmann::json& question) {
    return daemon_->Ask(*resizer_,
                        question.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
  }

 private:
  absl::Status AdaptFiles(const SlurmOptions& options, const BridgeContext& context);
  absl::Status SetUpAccounts(const SlurmOptions& options, const BridgeContext& context);
  absl::Status Launch(const SlurmOptions& options);

  std::unique_ptr<SlurmDaemon> daemon_;
  Child* resizer_ = nullptr;
  SiteConf conf_;
  std::map<Association, Association> names_;  // Slurm's, by the workload's
  std::map<std::string, uint32_t> user_ids_;
  double start_ = 0;  // of the simulation
  double lead_ = 0;
  int64_t start_nanoseconds_ = 0;  // the same on Slurm's clock
};

}  // namespace batchloop
