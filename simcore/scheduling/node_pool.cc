#include "simcore/scheduling/node_pool.h"

#include <algorithm>

#include "simcore/model/instants.h"

namespace batchloop {

NodePool::NodePool(const SimulationInfo& info, const NodeSet& allowed)
    : allowed_(allowed),
      maintenance_(info.maintenance),
      unusable_(NodeSet(NodeRange{0, info.machine.num_nodes}).Without(allowed)),
      free_(allowed),
      parked_(unusable_) {
  for (const NodeGroup& group : info.machine.groups) nodes_by_gpus_[group.gpus];
  for (auto& [gpus, nodes] : nodes_by_gpus_) {
    for (const NodeGroup& group : info.machine.groups) {
      if (group.gpus >= gpus) nodes.Add(group.nodes.Intersection(allowed));
    }
  }
  nodes_by_gpus_[UINT32_MAX];  // NodesWith() finds this empty set if no node has enough GPUs.
}

NodeSet NodePool::Unpromised() const {
  NodeSet nodes = free_;
  nodes.Add(parked_);
  return nodes;
}

uint32_t NodePool::MostGpusOn(const NodeList& nodes, CountRange wanted) const {
  uint32_t most = wanted.min;
  if (wanted.max <= wanted.min) return most;
  const NodeSet taken(nodes);
  for (const auto& [count, equipped] : nodes_by_gpus_) {
    if (equipped.Contains(taken)) most = std::min(count, wanted.max);
  }
  return most;
}

NodeSet NodePool::WithoutMaintenanceBefore(double end, NodeSet nodes) const {
  for (const Outage& window : maintenance_) {
    if (end == kNever || !ComesBefore(window.start, end)) break;
    nodes.Remove(window.nodes);
  }
  return nodes;
}

NodeSet NodePool::Eligible(uint32_t gpus, double end) const {
  return WithoutMaintenanceBefore(end, AllHave(gpus) ? free_ : free_.Intersection(NodesWith(gpus)));
}

void NodePool::TakeBack(const NodeSet& nodes) {
  free_.Remove(nodes);
  parked_.Remove(nodes);
}

void NodePool::Release(const NodeSet& nodes) {
  if (unusable_.empty()) return free_.Add(nodes);
  free_.Add(nodes.Without(unusable_));
  parked_.Add(nodes.Intersection(unusable_));
}

void NodePool::SwitchOff(const NodeSet& nodes) {
  switched_off_.Add(nodes);
  Park(nodes);
}

void NodePool::SwitchOn(const NodeSet& nodes) {
  switched_off_.Remove(nodes);
  UnparkIfUsable(nodes);
}

NodeSet NodePool::Withhold(const NodeSet& nodes) {
  NodeSet added = nodes.Without(withheld_);
  withheld_.Add(added);
  Park(added);
  return added;
}

void NodePool::Offer(const NodeSet& nodes) {
  withheld_.Remove(nodes);
  UnparkIfUsable(nodes);
}

void NodePool::DropMaintenanceEndedBy(double now) {
  std::erase_if(maintenance_,
                [now](const Outage& window) { return !ComesBefore(now, window.end); });
}

void NodePool::OnNodesChanged(const NodesChanged& change) {
  if (change.availability == Availability::kUp) {
    out_of_service_.Remove(change.nodes);
    UnparkIfUsable(change.nodes);
  } else {
    out_of_service_.Add(change.nodes);
    Park(change.nodes);
  }
}

void NodePool::OnNodesGone(const NodeSet& nodes) {
  gone_.Add(nodes);
  // A plan must not count on getting them back when their maintenance ends.
  for (Outage& window : maintenance_) window.nodes.Remove(nodes);
  std::erase_if(maintenance_, [](const Outage& window) { return window.nodes.empty(); });
}

void NodePool::Park(const NodeSet& nodes) {
  unusable_.Add(nodes);
  parked_.Add(free_.Intersection(nodes));
  free_.Remove(nodes);
}

void NodePool::UnparkIfUsable(const NodeSet& nodes) {
  NodeSet usable = nodes.Intersection(allowed_);
  usable.Remove(out_of_service_);
  usable.Remove(switched_off_);
  usable.Remove(withheld_);
  unusable_.Remove(usable);
  free_.Add(parked_.Intersection(usable));
  parked_.Remove(usable);
}

}  // namespace batchloop
