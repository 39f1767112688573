// Where the mirror has room for a job. The rules are in docs/policies.md, under "Which nodes a job
// gets".

#include "simcore/model/request_fit.h"
#include "simcore/scheduling/cluster_mirror.h"

namespace batchloop {

uint32_t ClusterMirror::NodesOf(JobIndex index, uint32_t gpus) const {
  return NodeSet(job(index).nodes).Intersection(NodesWith(gpus)).Without(out_of_service()).size();
}

NodeSet ClusterMirror::OpenTo(JobIndex index) const {
  const Job& its = job(index);
  if (its.nodes.empty()) {
    return is_mixed() ? Find(index, its.demand->claim, EndIfStarted(index), UINT32_MAX)
                      : pool_.Eligible(its.request->gpus_per_node.min, EndIfStarted(index));
  }
  if (is_mixed()) return FindGrowth(index, UINT32_MAX);
  NodeSet eligible = pool_.Eligible(its.gpus_per_node, its.limit);
  if (const NodeSet* own = resizes_.LeavingOf(index)) return eligible.Intersection(*own);
  eligible.Remove(leaving());
  return eligible;
}

// Two jobs that each wait for nodes that the other is to leave would wait for ever. So a job grows
// only into its own nodes and, once it has all those back, into nodes that nobody is leaving.
NodeSet ClusterMirror::FindGrowth(JobIndex index, uint32_t most) const {
  const NodeSet* own = resizes_.LeavingOf(index);
  return Find(index, ClaimOf(index), job(index).limit, most, [&](uint32_t node) {
    return own != nullptr ? HasNode(*own, node) : !HasNode(leaving(), node);
  });
}

uint32_t ClusterMirror::FreeFor(JobIndex index) const {
  const Job& its = job(index);
  const auto [least, most] = its.request->nodes;
  const uint32_t gpus = its.request->gpus_per_node.min;
  const uint32_t open = is_mixed()
                            ? Find(index, its.demand->claim, EndIfStarted(index), most).size()
                        : maintenance().empty() ? FreeNodes(gpus)
                                                : pool_.Eligible(gpus, EndIfStarted(index)).size();
  return Allowed(index, open, least);
}

uint32_t ClusterMirror::RoomToGrow(JobIndex index) const {
  const uint32_t open =
      is_mixed() ? FindGrowth(index, job(index).request->nodes.max - job(index).nodes.size()).size()
      : MayGrowAnywhere(index) ? free().size()
                               : OpenTo(index).size();
  return Allowed(index, open, 1);
}

NodeSet ClusterMirror::InServiceFor(JobIndex index) const {
  const Job& its = job(index);
  const NodeSet& suitable =
      is_mixed() ? its.demand->nodes : NodesWith(its.request->gpus_per_node.min);
  return pool_.WithoutMaintenanceBefore(its.nodes.empty() ? EndIfStarted(index) : its.limit,
                                        suitable.Without(unusable()));
}

bool ClusterMirror::HasNodesFor(JobIndex index) const {
  return InServiceFor(index).size() >= job(index).request->nodes.min;
}

bool ClusterMirror::CanEverHold(JobIndex index) const {
  const Job& its = job(index);
  const NodeSet& suitable = EligibleFor(index);
  return its.request->nodes.min <=
         (gone().empty() ? suitable.size() : suitable.Without(gone()).size());
}

bool ClusterMirror::CanResume(JobIndex index) const {
  const Holding& kept = suspended_.at(index);
  if (!is_mixed()) return pool_.AreUnpromised(NodeSet(kept.nodes)) && HasPowerFor(index);
  bool fits = true;
  ForEachShareOf(index, kept.nodes, kept.shares, [&](uint32_t node, const NodeShare& share) {
    fits &= RoomFor(index, node).Covers({share.cores, share.gpus});
  });
  return fits && HasPowerFor(index);
}

NodeShare ClusterMirror::ShareWith(JobIndex index, uint32_t cores, uint32_t gpus) const {
  const Job& its = job(index);
  return {cores, gpus,
          std::max(its.demand->claim.share.memory, MemoryFor(*its.request->resources, cores))};
}

NodeShare ClusterMirror::WidestShare(JobIndex index) const {
  const Job& its = job(index);
  const ResourceRequest& asked = *its.request->resources;
  const NodeShare present = LargestOf(its.shares);
  NodeShare most{std::max(present.cores, asked.cores_per_node.max),
                 std::max(present.gpus, its.request->gpus_per_node.max), kUnlimitedMemory};
  // It must not wait for another job's shrink, but can keep what its own has yet to give up.
  if (const NodeSet nodes(its.nodes); leaving().Overlaps(nodes)) {
    const PendingResizes::Entry* pending = resizes_.FindOrNull(index);
    if (pending == nullptr || !NodeSet(pending->held).Contains(nodes)) return present;
    const NodeShare held = LargestOf(pending->held_shares);
    most.cores = std::clamp(held.cores, present.cores, most.cores);
    most.gpus = std::clamp(held.gpus, present.gpus, most.gpus);
  }
  ForEachNode(its.nodes, [&](uint32_t node) {
    const NodeShare room = RoomFor(index, node) + present;
    most = {std::min(most.cores, room.cores), std::min(most.gpus, room.gpus),
            std::min(most.memory, room.memory)};
  });
  if (asked.memory_per_node == 0 && asked.memory_per_core > 0)
    most.cores = std::min<uint64_t>(most.cores, most.memory / asked.memory_per_core);
  const NodeShare widest = ShareWith(index, most.cores, most.gpus);
  return !its.kept_small && HasPowerToWiden(index, widest) ? widest : present;
}

Claim ClusterMirror::ClaimOf(JobIndex index) const {
  const Job& its = job(index);
  if (its.nodes.empty()) return its.demand->claim;
  if (!its.shares.empty()) return {LargestOf(its.shares), false};
  return {{.gpus = its.gpus_per_node, .memory = its.demand->claim.share.memory}, true};
}

// The mirror does not know how much of its walltime a job has left, so it assumes all of it.
NodeShare ClusterMirror::RoomFor(JobIndex index, uint32_t node) const {
  if (reservations_.empty()) return rooms_.room(node);
  const JobRequest& request = *job(index).request;
  return rooms_.room(node) -
         reservations_.KeptFrom(request, now_ + delay_ + launch_delay_ + request.walltime, node);
}

NodeSet ClusterMirror::Usable(const JobDemand& demand, const Claim& claim) const {
  if (!claim.whole) return demand.nodes.Without(unusable());
  NodeSet idle = free().Intersection(demand.nodes);
  return pool_.AllHave(claim.share.gpus) ? idle : idle.Intersection(NodesWith(claim.share.gpus));
}

NodeSet ClusterMirror::Find(JobIndex index, const Claim& claim, double end, uint32_t most,
                            absl::FunctionRef<bool(uint32_t)> accept) const {
  if (most == 0) return {};
  const Job& its = job(index);
  NodeSet among = pool_.WithoutMaintenanceBefore(end, Usable(*its.demand, claim));
  if (!its.nodes.empty()) among.Remove(NodeSet(its.nodes));
  NodeList found;
  rooms_.ForEachFitting(among, claim, [&](uint32_t node) {
    if ((reservations_.empty() || RoomFor(index, node).Covers(rooms_.Need(claim, node))) &&
        accept(node)) {
      found.Append({node, node + 1});
    }
    return found.size() < most;
  });
  return NodeSet(found);
}

uint32_t ClusterMirror::Count(const JobDemand& demand,
                              absl::FunctionRef<bool(uint32_t)> accept) const {
  uint32_t found = 0;
  rooms_.ForEachFitting(Usable(demand, demand.claim), demand.claim, [&](uint32_t node) {
    found += accept(node) ? 1 : 0;
    return found < demand.size;
  });
  return found;
}

bool ClusterMirror::Fits(const JobDemand& demand) const {
  const Demands::Family& family = demands_.families()[demand.family];
  if (MostFitting(family) < demand.size) return false;
  const uint32_t found = Count(demand);
  if (found < demand.size) family.fitting.Set(found, rooms_.eased());
  return found == demand.size;
}

bool ClusterMirror::FitsInRooms(JobIndex index) const {
  const JobDemand& demand = *job(index).demand;
  return Fits(demand) &&
         ((maintenance().empty() && reservations_.empty()) ||
          Find(index, demand.claim, EndIfStarted(index), demand.size).size() == demand.size);
}

}  // namespace batchloop
