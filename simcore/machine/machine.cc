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

NodeGroup GroupOf(const HostKind& kind) {
  return {.flops_per_second = kind.flops_per_second,
          .cores = kind.cores,
          .gpus = kind.gpus,
          .burst_buffer = kind.burst_buffer.has_value(),
          .power = kind.power,
          .nodes_per_host = kind.nodes_per_host,
          .memory = kind.memory_bytes,
          .gpu_type = kind.gpu_type,
          .features = kind.features,
          .host_gpus = kind.host_gpus,
          .host_memory = kind.host_memory};
}

// Kinds that differ only in what schedulers cannot see make up one group.
std::vector<NodeGroup> FindGroups(const Machine& machine) {
  constexpr size_t kUnknown = SIZE_MAX;
  std::vector<NodeGroup> groups;
  std::vector<size_t> group_of_kind(machine.kinds().size(), kUnknown);
  // The key only narrows down the search.
  using Key = std::tuple<double, uint32_t, uint32_t, uint64_t, std::vector<std::string>>;
  std::map<Key, std::vector<size_t>> similar;
  const auto find_or_add = [&](const HostKind& kind) -> size_t {
    NodeGroup group = GroupOf(kind);
    std::vector<size_t>& candidates =
        similar[{kind.flops_per_second, kind.cores, kind.gpus, kind.memory_bytes + kind.host_memory,
                 kind.features}];
    for (const size_t index : candidates) {
      if (groups[index] == group) return index;
    }
    groups.push_back(std::move(group));
    return candidates.emplace_back(groups.size() - 1);
  };
  std::vector<NodeList> nodes;
  machine.ForEachRun({0, machine.num_nodes()}, [&](NodeRange range, const HostRun& run) {
    size_t& index = group_of_kind[run.kind];
    if (index == kUnknown) index = find_or_add(machine.KindOf(run));
    nodes.resize(groups.size());
    nodes[index].Append(range);
  });
  for (size_t index = 0; index < groups.size(); ++index)
    groups[index].nodes = NodeSet(nodes[index]);
  return groups;
}

}  // namespace

Machine::Machine(MachineParts parts) : parts_(std::move(parts)) {
  info_.num_nodes = parts_.num_nodes;
  info_.file_system_capacity = parts_.file_system_capacity;
  info_.switches = parts_.switches;
  info_.partitions = parts_.partitions;
  info_.network_groups = parts_.network_groups;
  if (parts_.topology) DescribeTopology(*parts_.topology, info_);
  info_.groups = FindGroups(*this);
  ForEachRun({0, parts_.num_nodes}, [this](NodeRange /*range*/, const HostRun& run) {
    nodes_alike_ &= run.kind == parts_.runs.front().kind;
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
