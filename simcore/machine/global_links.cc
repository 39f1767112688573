#include "simcore/machine/global_links.h"

#include <algorithm>

namespace batchloop {
namespace {

using Visitor = absl::FunctionRef<void(const GlobalLoad&)>;

// A flow is split evenly over the direct link and the detours through each other group.
void SpreadOverLinks(uint32_t groups, double capacity, const GroupTraffic& traffic, Visitor visit) {
  std::vector<double> sent(groups);
  std::vector<double> received(groups);
  for (const auto& [pair, bytes] : traffic) {
    sent[pair.first] += bytes;
    received[pair.second] += bytes;
  }
  auto next = traffic.begin();
  for (uint32_t from = 0; from < groups; ++from) {
    for (uint32_t to = 0; to < groups; ++to) {
      const bool listed = next != traffic.end() && next->first == std::pair(from, to);
      const double bytes = sent[from] + received[to] - (listed ? (next++)->second : 0);
      if (from != to && bytes > 0) visit({from, to, capacity, bytes / (groups - 1)});
    }
  }
}

uint32_t FollowLayout(const Topology& topology, const LinkLayout& layout,
                      const GroupTraffic& traffic, Visitor visit) {
  absl::btree_map<std::pair<uint32_t, uint32_t>, GlobalLoad> loads;
  for (const auto& [one, other, count] : layout) {
    loads[{one, other}] = {one, other, count * topology.link_bandwidth};
    loads[{other, one}] = {other, one, count * topology.link_bandwidth};
  }
  uint32_t max_hops = 1;
  uint32_t source = UINT32_MAX;
  absl::btree_map<uint32_t, uint32_t> before;
  for (const auto& [pair, bytes] : traffic) {
    if (const auto direct = loads.find(pair); direct != loads.end()) {
      direct->second.bytes += bytes;
      continue;
    }
    if (std::exchange(source, pair.first) != pair.first) before = PathsFrom(source, layout);
    uint32_t hops = 0;
    for (uint32_t at = pair.second; at != source; at = before.at(at), ++hops)
      loads.at({before.at(at), at}).bytes += bytes;
    max_hops = std::max(max_hops, hops);
  }
  for (const auto& [pair, load] : loads) {
    if (load.bytes > 0) visit(load);
  }
  return max_hops;
}

}  // namespace

uint32_t RouteBetweenGroups(const Topology& topology, const LinkLayout& layout,
                            const GroupTraffic& traffic, Visitor visit) {
  if (!layout.empty()) return FollowLayout(topology, layout, traffic, visit);
  const uint32_t groups = topology.num_groups();
  const uint32_t links = topology.ports_per_group / (groups - 1);
  if (topology.non_minimal && groups > 2) {
    SpreadOverLinks(groups, links * topology.link_bandwidth, traffic, visit);
    return 2;
  }
  for (const auto& [pair, bytes] : traffic)
    visit({pair.first, pair.second, links * topology.link_bandwidth, bytes});
  return 1;
}

absl::btree_map<uint32_t, uint32_t> PathsFrom(uint32_t source, const LinkLayout& layout) {
  absl::btree_map<uint32_t, std::vector<uint32_t>> neighbours;
  for (const GroupLinks& links : layout) {
    neighbours[links.group].push_back(links.other_group);
    neighbours[links.other_group].push_back(links.group);
  }
  absl::btree_map<uint32_t, uint32_t> before = {{source, source}};
  std::vector<uint32_t> reached = {source};
  for (size_t next = 0; next < reached.size(); ++next) {
    for (const uint32_t group : neighbours[reached[next]]) {
      if (before.try_emplace(group, reached[next]).second) reached.push_back(group);
    }
  }
  return before;
}

}  // namespace batchloop
