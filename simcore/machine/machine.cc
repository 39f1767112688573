#include "simcore/machine/machine.h"

#include <map>
#include <tuple>
#include <utility>

#include "simcore/model/status.h"

namespace batchloop {

namespace {

// A torus has a route for every pair of hosts.
constexpr size_t kMaxCachedRoutes = size_t{1} << 19;
constexpr uint64_t kSelfRoute = uint64_t{1} << 63;

void DescribeTopology(const Topology& topology, MachineInfo& info) {
  info.ports_per_group = topology.is_dragonfly() ? topology.ports_per_group : 0;
  info.reconfigurable = topology.kind == Topology::Kind::kReconfigurableDragonfly;
  info.rewiring_seconds = info.reconfigurable ? topology.rewiring_delay : 0;
  if (!topology.offload) return;
  // Above the edge, parallel switches pool their slots.
  const auto add = [&](const NodeSet& nodes, uint32_t switches) {
    info.tree_switches.push_back(
        {nodes, switches * topology.offload->trees, switches * topology.offload->streaming_trees});
  };
  for (const NodeSet& nodes : info.switches) add(nodes, 1);
  if (info.network_groups.size() > 1) {
    for (const NodeSet& nodes : info.network_groups) add(nodes, topology.core_switches);
  }
  if (info.switches.size() > 1) add(NodeSet(NodeRange{0, info.num_nodes}), topology.core_switches);
}

}  // namespace

Machine::Machine(MachineParts parts) : parts_(std::move(parts)) {
  info_.num_nodes = parts_.num_nodes;
  info_.file_system_capacity = parts_.file_system_capacity;
  info_.switches = parts_.switches;
  info_.partitions = parts_.partitions;
  info_.network_groups = parts_.network_groups;
  if (parts_.topology) DescribeTopology(*parts_.topology, info_);
  std::map<std::tuple<double, uint32_t, uint32_t, bool, uint32_t>, std::vector<size_t>> alike;
  ForEachRun({0, parts_.num_nodes}, [&](NodeRange range, const HostRun& run) {
    const HostKind& kind = KindOf(run);
    nodes_alike_ &= run.kind == parts_.runs.front().kind;
    const bool disk = kind.burst_buffer.has_value();
    std::vector<size_t>& groups =
        alike[{kind.flops_per_second, kind.cores, kind.gpus, disk, kind.nodes_per_host}];
    auto group = std::find_if(groups.begin(), groups.end(), [&](size_t index) {
      const NodeGroup& other = info_.groups[index];
      return std::tie(other.power, other.memory, other.gpu_type, other.features, other.host_gpus,
                      other.host_memory) == std::tie(kind.power, kind.memory_bytes, kind.gpu_type,
                                                     kind.features, kind.host_gpus,
                                                     kind.host_memory);
    });
    if (group == groups.end()) {
      group = groups.insert(group, info_.groups.size());
      info_.groups.push_back({{},
                              kind.flops_per_second,
                              kind.cores,
                              kind.gpus,
                              disk,
                              kind.power,
                              kind.nodes_per_host,
                              kind.memory_bytes,
                              kind.gpu_type,
                              kind.features,
                              kind.host_gpus,
                              kind.host_memory});
    }
    info_.groups[*group].nodes.Add(NodeSet(range));
  });
  for (const NodeGroup& group : info_.groups) {
    for (const PowerState& state : group.power.states) {
      has_power_ = true;
      scales_speed_ |=
          state.role == PowerRole::kComputing && state.flops_per_second != group.flops_per_second;
    }
  }
}

NodeSet CoresOf(const NodeSet& hosts, const std::vector<uint32_t>& host_ends) {
  NodeList cores;
  for (const NodeRange range : hosts.ranges())
    cores.Append(
        NodeRange{range.begin > 0 ? host_ends[range.begin - 1] : 0, host_ends[range.end - 1]});
  return NodeSet(cores);
}

std::optional<HostId> Machine::FindStorage(const std::string& name) const {
  const auto found =
      parts_.storage.size() == 1 ? parts_.storage.begin() : parts_.storage.find(name);
  return found != parts_.storage.end() ? std::optional(found->second) : std::nullopt;
}

Socket Machine::SocketOf(HostId node, uint32_t rank, uint32_t ranks) const {
  const HostKind& kind = KindOf(node);
  uint32_t host = Raw(node);
  if (!parts_.host_ends.empty()) {
    host = FindRun(host) - parts_.runs.data();
    ranks = kind.nodes_per_host;
    rank = Raw(node) + ranks - parts_.host_ends[host];
  }
  return {host, static_cast<uint32_t>(uint64_t{rank} * kind.memory.sockets / ranks)};
}

std::string Machine::NameOf(ResourceId resource) const {
  if (parts_.node_names.empty()) return fmt::format("node{}", Raw(resource));
  if (parts_.host_ends.empty()) return parts_.node_names[Raw(resource)];
  const size_t host = FindRun(Raw(resource)) - parts_.runs.data();
  return fmt::format("{}/{}", parts_.node_names[host],
                     Raw(resource) - (host > 0 ? parts_.host_ends[host - 1] : 0));
}

const HostRun* Machine::FindRun(uint32_t host) const {
  if (parts_.runs.size() == parts_.runs.back().end) return &parts_.runs[host];
  return &*std::partition_point(parts_.runs.begin(), parts_.runs.end(),
                                [host](const HostRun& run) { return run.end <= host; });
}

absl::StatusOr<const Route*> Machine::RouteBetween(HostId from, HostId to) const {
  const uint64_t key = from == to
                           ? kSelfRoute | Raw(from)
                           : uint64_t{RunOf(from).sender_group} << 32 | RunOf(to).receiver_group;
  if (const auto known = routes_.find(key); known != routes_.end()) return &known->second;
  ASSIGN_OR_RETURN(Route route, parts_.network->Trace(from, to));
  if (routes_.size() >= kMaxCachedRoutes) routes_.clear();
  return &routes_.emplace(key, std::move(route)).first->second;
}

}  // namespace batchloop
