#pragma once

#include <absl/container/btree_map.h>

#include <vector>

#include "simcore/model/simulation.h"

namespace batchloop {

// The nodes as a scheduler sees them: which are free, and which of those suit a job. The rule is in
// docs/policies.md, under "Which nodes a job gets".
class NodePool {
 public:
  // Only the `allowed` nodes ever become free; a power cap rules out the others.
  NodePool(const SimulationInfo& info, const NodeSet& allowed);

  // Promised to no job, and usable.
  const NodeSet& free() const { return free_; }
  // Promised to no job, whether usable or not.
  NodeSet Unpromised() const;
  bool AreUnpromised(const NodeSet& nodes) const { return parked_.Contains(nodes.Without(free_)); }
  const NodeSet& out_of_service() const { return out_of_service_; }
  // Out of service, switched off, withheld or not allowed.
  const NodeSet& unusable() const { return unusable_; }
  // Out of service for good.
  const NodeSet& gone() const { return gone_; }
  // The windows that are under way or to come, in the order of their starts.
  const std::vector<Outage>& maintenance() const { return maintenance_; }

  // The allowed nodes with at least `gpus` GPUs, whatever their state.
  const NodeSet& NodesWith(uint32_t gpus) const { return nodes_by_gpus_.lower_bound(gpus)->second; }
  bool AllHave(uint32_t gpus) const { return gpus <= nodes_by_gpus_.begin()->first; }
  uint32_t CountFreeWith(uint32_t gpus) const {
    return AllHave(gpus) ? free_.size() : free_.Intersection(NodesWith(gpus)).size();
  }
  // The most GPUs in the range `wanted` that each of `nodes` has.
  uint32_t MostGpusOn(const NodeList& nodes, CountRange wanted) const;

  // Those of `nodes` that have no maintenance before `end`. For kNever that is all of them: a job
  // without a planned end cannot wait for a gap between windows.
  NodeSet WithoutMaintenanceBefore(double end, NodeSet nodes) const;
  // The free nodes for a job that needs `gpus` on each, and plans to end at `end`.
  NodeSet Eligible(uint32_t gpus, double end) const;

  // The nodes are promised to a job.
  void Take(const NodeSet& nodes) { free_.Remove(nodes); }
  // The same for nodes that may have left service since they were released.
  void TakeBack(const NodeSet& nodes);
  void Release(const NodeSet& nodes);
  // Nodes that the policy has put to sleep are not free until it wakes them.
  void SwitchOff(const NodeSet& nodes);
  void SwitchOn(const NodeSet& nodes);
  // Hides nodes from the policy, and returns those that were not hidden already.
  NodeSet Withhold(const NodeSet& nodes);
  void Offer(const NodeSet& nodes);

  void DropMaintenanceEndedBy(double now);
  void OnNodesChanged(const NodesChanged& change);
  void OnNodesGone(const NodeSet& nodes);

 private:
  void Park(const NodeSet& nodes);
  void UnparkIfUsable(const NodeSet& nodes);

  NodeSet allowed_;
  // For each count of GPUs in the machine, the nodes with at least that many.
  absl::btree_map<uint32_t, NodeSet> nodes_by_gpus_;
  std::vector<Outage> maintenance_;
  NodeSet out_of_service_;
  NodeSet gone_;
  NodeSet switched_off_;
  NodeSet withheld_;
  NodeSet unusable_;
  NodeSet free_;
  NodeSet parked_;  // Promised to no job, but unusable.
};

}  // namespace batchloop
