#pragma once

#include <utility>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "simcore/model/allocation.h"
#include "simcore/resources/wiring.h"

namespace batchloop {

// Which jobs hold, and which are promised, the global ports of a reconfigurable dragonfly, and
// when the rewiring before a job's start is over. On any other machine it stays empty.
class PortLedger {
 public:
  // `machine` must outlive it.
  explicit PortLedger(const MachineInfo& machine) : machine_(&machine) {}

  // Replaces the job's earlier promise, and drops a rewiring that was under way for that.
  void Promise(JobIndex job, const Allocation& allocation);
  // Whether no other job still holds ports that are promised to this one.
  bool CanTake(JobIndex job) const;
  // For a job that could start now: whether its links are ready. The first call begins to rewire.
  bool Rewire(JobIndex job, double now);
  // From now on the job holds what it was promised.
  void Take(JobIndex job);
  // The job loses all. Returns whether it has ever held or been promised any ports.
  bool Release(JobIndex job);

  // When the next rewiring is over.
  double NextDue() const { return rewirings_.empty() ? kNever : rewirings_.begin()->first; }
  // Takes one rewiring that is over off the agenda. Returns false if there is none.
  bool HandleDue(double now) {
    if (NextDue() > now) return false;
    rewirings_.erase(rewirings_.begin());
    return true;
  }

  template <typename Visitor>
  void ForEachPromise(Visitor visit) const {
    for (const auto& [job, ports] : jobs_) visit(job, ports.promised);
  }

 private:
  struct Ports {
    Wiring held;
    Wiring promised;
    double rewired_at = kNever;  // while the job's start waits for that
  };

  void StopRewiring(JobIndex job, Ports& ports);

  const MachineInfo* machine_;
  absl::btree_map<JobIndex, Ports> jobs_;
  absl::btree_set<std::pair<double, JobIndex>> rewirings_;  // by their ends
};

}  // namespace batchloop
