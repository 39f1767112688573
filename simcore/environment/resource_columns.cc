#include "simcore/environment/resource_columns.h"

#include <algorithm>

namespace batchloop {

bool ResourceColumns::AreFor(const SimulationInfo& info) {
  const MachineInfo& machine = info.machine;
  return info.allocates_shares || !machine.partitions.empty() || machine.states_features() ||
         machine.states_gpu_types() || machine.states_memory();
}

void ResourceColumns::Sum::Add(uint32_t nodes, const NodeShare& each) {
  const double count = nodes;
  cores += count * each.cores;
  gpus += count * each.gpus;
  memory += count * static_cast<double>(each.memory);
}

ResourceColumns::ResourceColumns(const MachineInfo& machine) : num_nodes_(machine.num_nodes) {
  for (const NodeGroup& group : machine.groups) {
    groups_.emplace_back(group.nodes, NodeShare{group.cores, group.gpus, group.memory});
    total_.Add(group.nodes.size(), groups_.back().second);
  }
}

ResourceColumns::Parts ResourceColumns::PartsOf(const Sum& sum) const {
  const auto part = [](double amount, double total) {
    return total > 0 ? static_cast<float>(std::min(1.0, amount / total)) : 0.0F;
  };
  return {part(sum.cores, total_.cores), part(sum.gpus, total_.gpus),
          part(sum.memory, total_.memory)};
}

ResourceColumns::Parts ResourceColumns::Free(const ClusterMirror& view) const {
  Sum free;
  for (const auto& group : groups_) {
    free.Add(group.first.Intersection(view.free()).size(), group.second);
    if (!view.is_mixed()) continue;
    ForEachNode(group.first.Without(view.free()).Without(view.unusable()), [&](uint32_t node) {
      NodeShare room = view.rooms().room(node);
      room.memory = std::min(room.memory, group.second.memory);
      free.Add(1, room);
    });
  }
  return PartsOf(free);
}

ResourceColumns::Parts ResourceColumns::TakenBy(JobIndex job, const ClusterMirror& view) const {
  const ClusterMirror::Job& its = view.job(job);
  const bool waits = its.nodes.empty();
  const uint32_t size = waits ? its.request->nodes.min : static_cast<uint32_t>(its.nodes.size());
  Sum taken;
  if (!its.shares.empty() || its.demand != nullptr) {
    for (const auto& [nodes, share] : its.shares.empty() ? its.demand->SharesAt(size) : its.shares)
      taken.Add(nodes, share);
  }
  if (its.shares.empty() && (its.demand == nullptr || its.demand->claim.whole)) {
    // Which whole nodes a job will get is open, so they count as average ones.
    taken.cores = total_.cores * size / num_nodes_;
    taken.gpus = 1.0 * size * (waits ? its.request->gpus_per_node.min : its.gpus_per_node);
  }
  return PartsOf(taken);
}

}  // namespace batchloop
