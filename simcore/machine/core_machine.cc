#include "simcore/machine/core_machine.h"

#include <absl/container/node_hash_map.h>

#include "simcore/model/status.h"

namespace batchloop {

namespace {

class CoreNetwork final : public Network {
 public:
  CoreNetwork(std::shared_ptr<const Machine> hosts, std::vector<uint32_t> ends)
      : hosts_(std::move(hosts)), ends_(std::move(ends)) {}

  absl::StatusOr<Route> Trace(HostId from_core, HostId to_core) override {
    const HostId from = HostOf(from_core);
    const HostId to = HostOf(to_core);
    if (from == to) return Route{.crosses_own_links = false};
    ASSIGN_OR_RETURN(const Route* between, hosts_->RouteBetween(from, to));
    Route route = *between;
    AddOwnLinks(from, &OwnLink::sends, route);
    AddOwnLinks(to, &OwnLink::receives, route);
    return route;
  }

  size_t CountNetworkLinks() override { return hosts_->network().CountNetworkLinks(); }

 private:
  HostId HostOf(HostId core) const {
    return HostId{static_cast<uint32_t>(std::upper_bound(ends_.begin(), ends_.end(), Raw(core)) -
                                        ends_.begin())};
  }

  // A host's own links are no longer one job's.
  void AddOwnLinks(HostId host, bool OwnLink::*direction, Route& route) {
    const std::vector<OwnLink>& own = hosts_->KindOf(host).own_links;
    for (size_t i = 0; i < own.size(); ++i) {
      if (!(own[i].*direction)) continue;
      const auto id = static_cast<uint32_t>(UINT32_MAX - links_.size());
      route.links.push_back(
          &links_
               .try_emplace({host, i},
                            Link{id, own[i].bytes_per_second, false, own[i].role, {}, true})
               .first->second);
    }
  }

  std::shared_ptr<const Machine> hosts_;
  std::vector<uint32_t> ends_;  // for each host, the id after its last core
  absl::node_hash_map<std::pair<HostId, size_t>, Link> links_;
};

HostKind CoreOf(const HostKind& host, uint32_t shift) {
  HostKind core{.flops_per_second = host.flops_per_second,
                .power = host.power,
                .nodes_per_host = host.cores,
                .memory = host.memory,
                .gpu_type = host.gpu_type,
                .features = host.features,
                .host_gpus = host.gpus,
                .host_memory = host.memory_bytes};
  for (const HostId server : host.file_servers)
    core.file_servers.push_back(HostId{Raw(server) + shift});
  core.power.off_watts /= host.cores;
  core.power.gpu_idle_watts = core.power.gpu_busy_watts = 0;
  for (PowerState& state : core.power.states) {
    // No job holds the GPUs, so they are part of what the host draws in any case.
    const double of_gpus =
        state.role == PowerRole::kComputing ? host.gpus * host.power.gpu_idle_watts : 0;
    for (double* watts : {&state.idle_watts, &state.least_busy_watts, &state.full_watts})
      *watts = (*watts + of_gpus) / host.cores;
  }
  return core;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Machine>> SplitIntoCores(
    const std::shared_ptr<const Machine>& hosts, uint32_t max_cores) {
  const MachineParts& whole = hosts->parts();
  uint64_t cores = 0;
  for (const NodeGroup& group : hosts->info().groups)
    cores += uint64_t{group.cores} * group.nodes.size();
  if (cores > max_cores) return PastLimit("the machine is", "{} cores (--max-nodes)", max_cores);
  const auto shift =
      static_cast<uint32_t>(cores - whole.num_nodes);  // of the hosts that run no job
  if (shift == 0) return hosts;

  MachineParts parts{.name = whole.name,
                     .num_nodes = static_cast<uint32_t>(cores),
                     .tcp_window_bytes = whole.tcp_window_bytes,
                     .file_system_capacity = whole.file_system_capacity};
  std::vector<uint32_t> ends;
  for (uint32_t host = 0, end = 0; host < whole.runs.back().end; ++host) {
    const HostRun& run = hosts->RunOf(HostId{host});
    const bool is_node = host < whole.num_nodes;
    ends.push_back(end += is_node ? hosts->KindOf(run).cores : 1);
    parts.runs.push_back({end, run.kind, host, host});
    if (is_node) parts.node_names.push_back(hosts->NameOf(ResourceId{host}));
  }
  for (const HostKind& kind : whole.kinds) {
    for (const HostId server : kind.file_servers) {
      if (Raw(server) < whole.num_nodes)
        return BadInput("{}: cores cannot be allocated where a node is a file server", whole.name);
    }
    parts.kinds.push_back(CoreOf(kind, shift));
  }
  for (const auto& [name, host] : whole.storage) parts.storage[name] = HostId{Raw(host) + shift};
  parts.host_ends.assign(ends.begin(), ends.begin() + whole.num_nodes);
  for (const NodeSet& nodes : whole.switches)
    parts.switches.push_back(CoresOf(nodes, parts.host_ends));
  for (const NodeSet& nodes : whole.network_groups)
    parts.network_groups.push_back(CoresOf(nodes, parts.host_ends));
  parts.partitions = whole.partitions;
  for (Partition& partition : parts.partitions)
    partition.nodes = CoresOf(partition.nodes, parts.host_ends);
  parts.topology = whole.topology;
  parts.network = std::make_shared<CoreNetwork>(hosts, std::move(ends));
  return std::make_shared<const Machine>(std::move(parts));
}

}  // namespace batchloop
