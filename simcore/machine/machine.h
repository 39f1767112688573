#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "simcore/machine/network.h"
#include "simcore/model/machine_info.h"
#include "simcore/model/topology.h"

namespace batchloop {

struct BurstBuffer {
  double read_bytes_per_second = 0;
  double write_bytes_per_second = 0;
  bool wide_striping = false;
  double flops_per_byte = 0;

  bool operator==(const BurstBuffer&) const = default;
};

// All that one host has. Most machines have a handful of kinds.
struct HostKind {
  double flops_per_second = 0;  // of one core
  uint32_t cores = 1;
  uint32_t gpus = 0;
  double gpu_flops_per_second = 0;
  double gpu_link_bytes_per_second = 0;
  std::optional<BurstBuffer> burst_buffer;
  std::vector<HostId> file_servers;
  std::vector<OwnLink> own_links;
  PowerProfile power;
  uint32_t nodes_per_host = 1;  // as in NodeGroup
  MemorySpec memory;
  // These five are as in NodeGroup.
  uint64_t memory_bytes = 0;
  std::string gpu_type;
  std::vector<std::string> features;
  uint32_t host_gpus = 0;
  uint64_t host_memory = 0;

  bool operator==(const HostKind&) const = default;
};

// Consecutive hosts that are interchangeable. Apart from own links, the route between two hosts
// depends only on the sender group of the one and the receiver group of the other.
struct HostRun {
  uint32_t end = 0;  // the next run begins at this host id
  uint32_t kind = 0;
  uint32_t sender_group = 0;
  uint32_t receiver_group = 0;
};

struct Socket {
  uint32_t host = 0;  // it differs from the node only where the nodes are cores
  uint32_t index = 0;
};

struct MachineParts {
  std::string name;  // for messages
  uint32_t num_nodes = 0;
  std::vector<HostKind> kinds;
  std::vector<HostRun> runs;            // over all hosts; none spans nodes and other hosts
  std::vector<std::string> node_names;  // if empty, "node0" and so on
  double tcp_window_bytes = kNever;
  FileSystemRates file_system_capacity;
  std::string first_trace;  // where the machine varies with time, or empty
  std::shared_ptr<Network> network;
  std::map<std::string, HostId> storage;  // the file servers, by name
  std::vector<NodeSet> switches;
  std::vector<NodeSet> network_groups;
  std::optional<Topology> topology;  // of a generated machine; it counts hosts
  // Only where the nodes are cores: for each host, the id after its last. `node_names` are the
  // hosts'.
  std::vector<uint32_t> host_ends;
  std::vector<Partition> partitions;
};

NodeSet CoresOf(const NodeSet& hosts, const std::vector<uint32_t>& host_ends);

// Hosts and the routes between them. Simulations share it, from one thread at a time: it fills a
// cache of routes as they are asked for.
class Machine {
 public:
  explicit Machine(MachineParts parts);

  const std::string& name() const { return parts_.name; }
  uint32_t num_nodes() const { return parts_.num_nodes; }
  double tcp_window_bytes() const { return parts_.tcp_window_bytes; }
  const std::string& first_trace() const { return parts_.first_trace; }
  const MachineInfo& info() const { return info_; }
  const std::vector<HostKind>& kinds() const { return parts_.kinds; }
  Network& network() const { return *parts_.network; }

  const MachineParts& parts() const { return parts_; }

  const std::optional<Topology>& topology() const { return parts_.topology; }
  bool nodes_alike() const { return nodes_alike_; }  // all are of one kind
  bool has_power() const { return has_power_; }
  // Whether a power state can change a node's speed.
  bool scales_speed() const { return scales_speed_; }

  // These differ from nodes only where the nodes are cores.
  uint32_t num_hosts() const {
    return parts_.host_ends.empty() ? num_nodes() : parts_.host_ends.size();
  }
  NodeSet NodesOfHosts(const NodeSet& hosts) const {
    return parts_.host_ends.empty() ? hosts : CoresOf(hosts, parts_.host_ends);
  }

  // Of one of the node's `ranks`. They fill its sockets evenly, in order.
  Socket SocketOf(HostId node, uint32_t rank, uint32_t ranks) const;
  // Where there is only one storage host, it goes by any name.
  std::optional<HostId> FindStorage(const std::string& name) const;

  static HostId HostOf(ResourceId resource) { return HostId{Raw(resource)}; }
  std::string NameOf(ResourceId resource) const;
  const HostRun& RunOf(HostId host) const { return *FindRun(Raw(host)); }
  const HostKind& KindOf(const HostRun& run) const { return parts_.kinds[run.kind]; }
  const HostKind& KindOf(HostId host) const { return KindOf(RunOf(host)); }

  // Calls `visit(NodeRange, const HostRun&)` for each part of `range` that lies in one run.
  template <typename Visitor>
  void ForEachRun(NodeRange range, Visitor visit) const {
    for (const HostRun* run = FindRun(range.begin); range.begin < range.end; ++run) {
      const uint32_t end = std::min(range.end, run->end);
      visit(NodeRange{range.begin, end}, *run);
      range.begin = end;
    }
  }

  // The route stays valid until the next call.
  absl::StatusOr<const Route*> RouteBetween(HostId from, HostId to) const;

 private:
  const HostRun* FindRun(uint32_t host) const;

  MachineParts parts_;
  MachineInfo info_;
  bool nodes_alike_ = true;
  bool has_power_ = false;
  bool scales_speed_ = false;
  mutable absl::flat_hash_map<uint64_t, Route> routes_;
};

}  // namespace batchloop
