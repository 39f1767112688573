#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include <memory>
#include <optional>
#include <vector>

#include "simcore/model/eligibility.h"
#include "simcore/scheduling/node_pool.h"
#include "simcore/scheduling/node_rooms.h"

namespace batchloop {

// What the jobs with one eligibility need to start.
struct JobDemand {
  uint32_t id = 0;    // from 0, without gaps
  uint32_t size = 0;  // their least number of nodes
  Claim claim;        // A node has room for such a job if its largest share fits there.
  NodeSet nodes;      // the eligible ones that a power cap allows
  NodeShares shares;  // as in Eligibility
  double cores = 0;   // in all; whole nodes count as the smallest eligible ones

  // Of a job with so many nodes.
  NodeShares SharesAt(uint32_t num_nodes) const {
    return num_nodes == size ? shares : NodeShares{{num_nodes, shares.front().share}};
  }
};

// The demands of a run, and the jobs that wait with each. A long queue has few demands, so
// backfilling goes through those, and not through the jobs.
class Demands {
 public:
  struct Queue {
    std::shared_ptr<const JobDemand> demand;  // Copies of a view share it.
    mutable Shortfall shortfall;
    double shortest = kNever;
    absl::btree_map<JobIndex, double> jobs;  // with their planned times
    absl::btree_multiset<double> times;
  };

  const JobDemand& Of(const JobRequest& request, const Eligibility* eligibility,
                      const NodePool& pool, const MachineInfo& machine);

  size_t size() const { return queues_.size(); }
  const Queue& queue(uint32_t id) const { return queues_[id]; }
  // The ids of the demands with waiting jobs, in no order.
  const std::vector<uint32_t>& waiting() const { return waiting_; }

  void Add(const JobDemand& demand, JobIndex job, double seconds);
  // Does nothing for a job that does not wait.
  void Remove(const JobDemand& demand, JobIndex job);

 private:
  absl::flat_hash_map<uint64_t, uint32_t> ids_;
  std::vector<Queue> queues_;
  std::vector<uint32_t> waiting_;
  std::vector<uint32_t> places_;  // by id: where it is in `waiting_`
};

}  // namespace batchloop
