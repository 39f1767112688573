#include "simcore/scheduling/node_pool.h"

#include <algorithm>
#include <map>

#include "simcore/model/instants.h"

namespace batchloop {

namespace {

// The same times out of service, with no node in two windows at once. Plans count their nodes.
std::vector<Outage> WithoutOverlaps(const std::vector<Outage>& windows) {
  std::vector<Outage> parts;
  std::multimap<double, size_t> open;  // by their ends
  NodeSet covered;
  const auto add = [&](Outage part) {
    open.emplace(part.end, parts.size());
    parts.push_back(std::move(part));
  };
  for (Outage window : windows) {
    for (; !open.empty() && open.begin()->first <= window.start; open.erase(open.begin()))
      covered.Remove(parts[open.begin()->second].nodes);
    const NodeSet again = covered.Intersection(window.nodes);
    // Where an open part ends earlier, the nodes that they share stay out until this one's end.
    for (auto part = open.begin(); !again.empty() && part != open.end() && part->first < window.end;
         ++part) {
      Outage& earlier = parts[part->second];
      NodeSet longer = earlier.nodes.Intersection(again);
      if (longer.empty()) continue;
      earlier.nodes.Remove(longer);
      add({earlier.kind, earlier.start, window.end, std::move(longer)});
    }
    window.nodes.Remove(again);
    covered.Add(window.nodes);
    if (!window.nodes.empty()) add(std::move(window));
  }
  std::erase_if(parts, [](const Outage& part) { return part.nodes.empty(); });
  std::stable_sort(parts.begin(), parts.end(),
                   [](const Outage& a, const Outage& b) { return a.start < b.start; });
  return parts;
}

}  // namespace

NodePool::NodePool(const SimulationInfo& info, const NodeSet& allowed)
    : allowed_(allowed),
      maintenance_(WithoutOverlaps(info.maintenance)),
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
