#include "clients/bridges/common/hosts.h"

#include <algorithm>

namespace batchloop {

std::vector<NodeRange> HostsOf(const Machine& machine) {
  std::vector<NodeRange> hosts(machine.num_hosts());
  for (uint32_t host = 0; host < hosts.size(); ++host)
    hosts[host] = machine.NodesOfHosts(NodeSet(NodeRange{host, host + 1})).ranges().front();
  return hosts;
}

std::vector<uint32_t> HostsTouching(const std::vector<NodeRange>& hosts, const NodeSet& nodes) {
  std::vector<uint32_t> touched;
  for (const NodeRange range : nodes.ranges()) {
    auto host = std::partition_point(hosts.begin(), hosts.end(),
                                     [range](NodeRange other) { return other.end <= range.begin; });
    for (; host != hosts.end() && host->begin < range.end; ++host) {
      if (touched.empty() || touched.back() != host - hosts.begin())
        touched.push_back(host - hosts.begin());
    }
  }
  return touched;
}

NodeShare HardwareOf(const HostKind& kind) {
  return {std::max(kind.cores, kind.nodes_per_host), std::max(kind.gpus, kind.host_gpus),
          std::max(kind.memory_bytes, kind.host_memory)};
}

NodeShare LargestHostOf(const Machine& machine) {
  NodeShares kinds;
  for (const NodeGroup& group : machine.info().groups)
    kinds.push_back({1, HardwareOf(machine.KindOf(HostId{group.nodes.ranges().front().begin}))});
  return LargestOf(kinds);
}

}  // namespace batchloop
