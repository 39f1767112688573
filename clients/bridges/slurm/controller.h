#pragma once

#include <map>
#include <memory>
#include <string>

#include "clients/bridges/common/enclosure.h"
#include "clients/bridges/slurm/site_conf.h"
#include "clients/bridges/slurm/slurm.h"

namespace batchloop {

// A private slurmctld on a virtual clock.
class Controller {
 public:
  struct Reached {
    double time = 0;
    bool acted = false;  // it has launched, suspended, resumed or ended a job
  };

  // Leaves its clock at the simulation's start.
  static absl::StatusOr<std::unique_ptr<Controller>> Start(const SlurmOptions& options,
                                                           const BridgeContext& context);

  const SiteConf& conf() const { return conf_; }
  uint32_t UserIdOf(const JobRequest& request) const { return user_ids_.at(UserOf(request)); }
  static std::string UserOf(const JobRequest& request) { return PlainName(request.user, "user"); }
  static std::string AccountOf(const JobRequest& request) {
    return PlainName(request.account, "account");
  }

  // To the first instant at which it acts. Timers for `limit` itself wait, unless that is now.
  absl::StatusOr<Reached> RunUntil(double limit);

  // One of the calls of agent/agent.cc.
  absl::StatusOr<nlohmann::json> Call(const nlohmann::json& request) {
    return enclosure_->Ask(*agent_, request);
  }

 private:
  absl::Status WriteFiles(const SlurmOptions& options, const BridgeContext& context);
  absl::Status Launch(const SlurmOptions& options, const BridgeContext& context);

  std::unique_ptr<Enclosure> enclosure_;
  SiteConf conf_;
  std::map<std::string, uint32_t> user_ids_;
  Child* slurmctld_ = nullptr;
  Child* agent_ = nullptr;
  double start_ = 0;               // of the simulation
  int64_t start_nanoseconds_ = 0;  // the same on Slurm's clock
  int64_t now_nanoseconds_ = 0;
};

}  // namespace batchloop
