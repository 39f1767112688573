#pragma once

#include <map>
#include <string>
#include <vector>

#include "clients/bridges/common/bridge.h"

namespace batchloop {

struct ManagerOptions {
  std::string conf;
  std::string keep_log;
  double watchdog_seconds = 0;  // 0 for the manager's default
};

// A real resource manager. It has timers of its own, so it also decides between events.
class ResourceManager {
 public:
  virtual ~ResourceManager() = default;

  // These tell the manager of an event, at the time that its clock has reached. Some may add
  // decisions.
  virtual absl::Status Submit(JobIndex job, const JobRequest& request,
                              std::vector<Decision>& decisions) = 0;
  virtual absl::Status End(const JobEnded& ended) = 0;
  virtual absl::Status ChangeNodes(const NodesChanged& change) = 0;
  // An outage has taken the job's nodes, and it waits again.
  virtual absl::Status Requeue(JobIndex job, const JobRequest& request,
                               std::vector<Decision>& decisions) = 0;
  virtual absl::Status Answer(const ResizeRequested& /*request*/,
                              std::vector<Decision>& /*decisions*/) {
    return absl::OkStatus();
  }

  // Advances the manager's clock until it makes decisions or reaches `limit`, and returns the time
  // reached. If `limit` is in the future, it decides nothing at that very time, since it has not
  // yet been told of the events there.
  virtual absl::StatusOr<double> Think(double limit, std::vector<Decision>& decisions) = 0;

  // Rejects the jobs that it keeps waiting on an idle machine.
  virtual absl::Status GiveUp(std::vector<Decision>& decisions) = 0;

  // One line for each reason why jobs were rejected or killed.
  std::vector<std::string> Complaints() const;

 protected:
  // Counts a job towards a warning. `fate` completes "3 jobs ...", as in "refused by Slurm".
  void Complain(const JobRequest& request, const std::string& fate);

 private:
  struct Complaint {
    uint64_t jobs = 0;
    std::string first_id;
  };
  std::map<std::string, Complaint> complaints_;
};

// Runs the simulation under `manager`, keeping their clocks in step, until every job has ended. The
// manager's clock must be at the simulation's start time.
absl::Status RunUnder(ResourceManager& manager, const BridgeContext& context);

// What to add to a time of the simulation for a Unix time. A log with real dates keeps them.
absl::StatusOr<int64_t> EpochOffset(const BridgeContext& context);

// The hosts, each with its resource ids: one, or its cores.
std::vector<NodeRange> HostsOf(const Machine& machine);

// The indices in `hosts` of those that `nodes` touch.
std::vector<uint32_t> HostsTouching(const std::vector<NodeRange>& hosts, const NodeSet& nodes);

// A user's or an account's name, safe in SQL and in a command. Different names stay different.
std::string PlainName(const std::string& name, const std::string& kind);

}  // namespace batchloop
