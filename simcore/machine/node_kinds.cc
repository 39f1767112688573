#include "simcore/machine/node_kinds.h"

#include <algorithm>
#include <functional>
#include <map>

namespace batchloop {

namespace {

HostKind Equipped(HostKind host, const NodeKind& kind) {
  host.cores = kind.cores;
  host.flops_per_second = kind.flops;
  host.memory_bytes = kind.memory_bytes;
  host.memory = kind.memory;
  host.gpus = kind.gpus;
  host.gpu_type = kind.gpus > 0 ? kind.gpu_type : "";
  host.gpu_flops_per_second = kind.gpu_flops;
  host.features = kind.features;
  if (const std::optional<NodeWatts>& watts = kind.watts) {
    host.power = {
        .states = {{PowerRole::kComputing, kind.flops, watts->idle, watts->idle, watts->busy}},
        .off_watts = watts->off,
        .gpu_idle_watts = watts->gpu_idle,
        .gpu_busy_watts = watts->gpu_busy};
  }
  return host;
}

// For each range of the sets, its end and the index of its set, in the order of the ends.
template <typename Sets, typename NodesOf>
std::vector<std::pair<uint32_t, uint32_t>> EndsOf(const Sets& sets, NodesOf nodes_of) {
  std::vector<std::pair<uint32_t, uint32_t>> ends;
  for (uint32_t index = 0; index < sets.size(); ++index) {
    for (const NodeRange range : std::invoke(nodes_of, sets[index]).ranges())
      ends.emplace_back(range.end, index);
  }
  std::sort(ends.begin(), ends.end());
  return ends;
}

}  // namespace

void EquipNodes(const Inventory& inventory, std::span<const NodeSet> alike, MachineParts& parts) {
  const HostKind plain = parts.kinds.front();
  parts.kinds.clear();
  for (const NodeKind& kind : inventory.kinds) parts.kinds.push_back(Equipped(plain, kind));
  parts.node_names = inventory.names;
  parts.partitions = inventory.partitions;

  parts.runs.clear();
  const auto kinds = EndsOf(inventory.kinds, &NodeKind::nodes);
  const auto groups = EndsOf(alike, std::identity());
  auto kind = kinds.begin();
  for (auto group = groups.begin(); group != groups.end() && kind != kinds.end();) {
    const uint32_t end = std::min(kind->first, group->first);
    parts.runs.push_back({end, kind->second, group->second, group->second});
    if (kind->first == end) ++kind;
    if (group->first == end) ++group;
  }
  const auto storage = static_cast<uint32_t>(alike.size());
  parts.runs.push_back(
      {parts.num_nodes + 1, static_cast<uint32_t>(parts.kinds.size()), storage, storage});
  parts.kinds.emplace_back();
}

MachineParts WithDescription(const Machine& loaded, const Machine& described) {
  MachineParts parts = loaded.parts();
  parts.topology = described.topology();
  parts.switches = described.info().switches;
  parts.network_groups = described.info().network_groups;
  parts.partitions = described.info().partitions;
  if (!described.parts().node_names.empty()) parts.node_names = described.parts().node_names;
  parts.kinds.clear();
  // Each run of `described` is a zone of the XML, so no run of `loaded` spans two of them.
  std::map<std::pair<uint32_t, uint32_t>, uint32_t> indices;
  for (HostRun& run : parts.runs) {
    const HostRun& own = described.RunOf(HostId{run.end - 1});
    const auto [entry, added] = indices.try_emplace({run.kind, own.kind}, parts.kinds.size());
    if (added) {
      HostKind& kind = parts.kinds.emplace_back(described.KindOf(own));
      kind.own_links = loaded.KindOf(run).own_links;
    }
    run.kind = entry->second;
  }
  return parts;
}

}  // namespace batchloop
