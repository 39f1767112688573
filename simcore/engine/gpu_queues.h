#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "simcore/machine/cohort.h"

namespace batchloop {

// On a node that several jobs share, each GPU, and the links between them, serve their users in
// turn. Work that has been queued keeps its turn even if its job is killed.
class GpuQueues {
 public:
  // These return when the work ends. `rank` is a cohort of one.
  double Compute(JobIndex job, const Cohort& rank, uint32_t gpus, double now, double seconds);
  double Transfer(JobIndex job, const Cohort& rank, double now, double seconds);
  // The job gives up its turns on the rank's node. Those of other jobs keep their times.
  void Leave(JobIndex job, const Cohort& rank);

  // Adds to the count for each node. `time` is no earlier than the last work queued.
  void AddBusyGpus(double time, std::vector<double>& busy_gpus) const;

 private:
  struct Queue {
    // Of jobs that follow each other: each, and when its turns end.
    std::vector<std::pair<JobIndex, double>> turns;

    double free_at() const { return turns.empty() ? 0 : turns.back().second; }
    double Join(JobIndex job, double now, double seconds);
    void Leave(JobIndex job);
  };

  struct Node {
    std::vector<Queue> gpus;
    Queue links;
  };

  absl::flat_hash_map<HostId, Node> nodes_;
};

}  // namespace batchloop
