#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "simcore/machine/cohort.h"

namespace batchloop {

// On a node that several jobs share, each GPU, and the links between them, serve their users in
// turn. Work that has been queued keeps its turn even if its job is killed.
class GpuQueues {
 public:
  // These return when the work ends. `rank` is a cohort of one.
  double Compute(const Cohort& rank, uint32_t gpus, double now, double seconds);
  double Transfer(const Cohort& rank, double now, double seconds);

  // Adds to the count for each node. `time` is no earlier than the last work queued.
  void AddBusyGpus(double time, std::vector<double>& busy_gpus) const;

 private:
  struct Node {
    std::vector<double> gpu_free_at;
    double links_free_at = 0;
  };

  absl::flat_hash_map<HostId, Node> nodes_;
};

}  // namespace batchloop
