#include "simcore/machine/generated_machine.h"

#include <algorithm>
#include <map>

#include "simcore/machine/flat_machine.h"
#include "simcore/machine/global_links.h"
#include "simcore/machine/node_kinds.h"
#include "simcore/model/status.h"

namespace batchloop {
namespace {

constexpr size_t kMaxPartsInXml = 400;

std::vector<NodeRange> Blocks(uint32_t nodes, uint32_t size) {
  std::vector<NodeRange> blocks;
  for (uint32_t first = 0; size > 0 && first < nodes; first += size)
    blocks.push_back({first, std::min(nodes, first + size)});
  return blocks;
}

// The uplinks of a switch act as one, as if routing spread all flows evenly over them. A group of a
// dragonfly does not block. The file system is the host after the last node.
class GeneratedNetwork final : public Network {
 public:
  explicit GeneratedNetwork(const Topology& topology) : topology_(topology) {
    if (topology.is_dragonfly() || topology.num_switches() == 1) return;
    const double edge = topology.uplinks > 0 ? topology.uplinks * topology.link_bandwidth
                                             : topology.nodes_per_switch * topology.host_bandwidth /
                                                   topology.oversubscription;
    AddLevel(topology.nodes_per_switch, edge);
    if (topology.num_groups() > 1)
      AddLevel(topology.nodes_per_group, edge * topology.nodes_per_group /
                                             topology.nodes_per_switch /
                                             topology.group_oversubscription);
  }

  absl::StatusOr<Route> Trace(HostId from_host, HostId to_host) override {
    const uint32_t from = Raw(from_host);
    const uint32_t to = Raw(to_host);
    const bool reads = from == topology_.nodes;
    const bool writes = to == topology_.nodes;
    Route route{2 * topology_.host_latency};
    if (reads || writes)
      route = {topology_.host_latency + kFileSystemLatency, {reads ? &read_ : &write_}};
    for (const Level& level : levels_) {
      if (!reads && !writes) {
        if (from / level.nodes == to / level.nodes) break;
        route.latency += 2 * topology_.link_latency;
      }
      if (!reads) route.links.push_back(&level.up[from / level.nodes]);
      if (!writes) route.links.push_back(&level.down[to / level.nodes]);
    }
    const uint32_t group = topology_.nodes_per_group;
    if (topology_.is_dragonfly() && !reads && !writes && from / group != to / group) {
      route.latency += topology_.link_latency;
      route.groups = {from / group, to / group};
    }
    return route;
  }

  size_t CountNetworkLinks() override {
    const size_t groups = topology_.is_dragonfly() ? topology_.num_groups() : 1;
    return size_t{2} * topology_.nodes + (next_id_ - 2) + groups * (groups - 1);
  }

 private:
  struct Level {
    uint32_t nodes = 0;  // below each switch
    std::vector<Link> up;
    std::vector<Link> down;
  };

  void AddLevel(uint32_t nodes, double bandwidth) {
    Level& level = levels_.emplace_back(Level{nodes});
    for (const NodeRange below : Blocks(topology_.nodes, nodes)) {
      // One that the hosts cannot fill need not be shared out.
      const bool fatpipe = bandwidth >= below.size() * topology_.host_bandwidth;
      for (auto* links : {&level.up, &level.down})
        links->push_back({next_id_++, bandwidth, fatpipe, LinkRole::kNetwork, below});
    }
  }

  Topology topology_;
  Link read_{0, topology_.read_bandwidth, false, LinkRole::kFileSystemRead};
  Link write_{1, topology_.write_bandwidth, false, LinkRole::kFileSystemWrite};
  uint32_t next_id_ = 2;
  std::vector<Level> levels_;
};

// The <link_ctn> tags of a route between two zones. It adds the links to `declared`.
std::string LinkTags(const Topology& topology, const Route& route, double latency,
                     std::map<std::string, std::string>& declared) {
  std::string tags;
  const auto use = [&](const std::string& id, double bandwidth, double seconds, bool fatpipe) {
    declared.try_emplace(
        id, fmt::format(R"(<link id="{}" bandwidth="{}Bps" latency="{}s" sharing_policy="{}"/>)",
                        id, bandwidth, seconds, fatpipe ? "FATPIPE" : "SHARED"));
    tags += fmt::format(R"(<link_ctn id="{}"/>)", id);
  };
  use(fmt::format("delay{}", latency), 1e30, latency, true);
  for (const Link* link : route.links) {
    const std::string of_files =
        link->role == LinkRole::kFileSystemRead ? kFlatMachineReadLink : kFlatMachineWriteLink;
    use(link->role == LinkRole::kNetwork ? fmt::format("trunk{}", link->id) : of_files,
        link->bytes_per_second, 0, link->fatpipe);
  }
  if (route.groups) {
    RouteBetweenGroups(topology, {}, {{*route.groups, 1}}, [&](const GlobalLoad& load) {
      use(fmt::format("global{}-{}", load.from, load.to), load.bytes_per_second, 0, false);
    });
  }
  return tags;
}

}  // namespace

std::shared_ptr<const Machine> MakeGeneratedMachine(const std::string& name,
                                                    const Topology& topology,
                                                    const Inventory& inventory) {
  MachineParts parts = MakeFlatMachine(topology.nodes)->parts();
  parts.name = name;
  parts.topology = topology;
  parts.network = std::make_shared<GeneratedNetwork>(topology);
  parts.file_system_capacity = {topology.read_bandwidth, topology.write_bandwidth};
  for (OwnLink& link : parts.kinds.front().own_links)
    link.bytes_per_second = topology.host_bandwidth;
  for (const NodeRange nodes : Blocks(topology.nodes, topology.nodes_per_switch))
    parts.switches.emplace_back(nodes);
  for (const NodeRange nodes : Blocks(topology.nodes, topology.nodes_per_group))
    parts.network_groups.emplace_back(nodes);
  EquipNodes(inventory, topology.is_dragonfly() ? parts.network_groups : parts.switches, parts);
  return std::make_shared<const Machine>(std::move(parts));
}

absl::StatusOr<std::string> GeneratedMachineXml(const Machine& machine) {
  const Topology topology = machine.topology().value_or(Topology{});
  const std::vector<HostRun>& runs = machine.parts().runs;
  if (topology.non_minimal || machine.info().reconfigurable)
    return BadInput("{}: only the fast engine has non-minimal routing and rewiring",
                    machine.name());
  if (runs.size() > kMaxPartsInXml + 1)
    return PastLimit(
        machine.name() + ": for the simgrid engine, it is",
        "{} edge switches, or groups of a dragonfly, counting one for each stretch of equal nodes",
        kMaxPartsInXml);

  const size_t storage = runs.size() - 1;
  const auto gateway = [storage](size_t part) {
    return part == storage ? "pfs" : fmt::format("switch{}", part);
  };
  std::string zones =
      fmt::format(R"(<zone id="part{}" routing="Full">{}</zone>)", storage, kFileServerXml);
  std::string routes;
  std::map<std::string, std::string> links;
  for (size_t from = 0; from < runs.size(); ++from) {
    if (from != storage)
      zones += ClusterXml(fmt::format("part{}", from), gateway(from),
                          {from > 0 ? runs[from - 1].end : 0, runs[from].end},
                          machine.KindOf(runs[from]), topology.host_latency);
    for (size_t to = 0; to < runs.size(); ++to) {
      if (from == to) continue;
      ASSIGN_OR_RETURN(const Route* route,
                       machine.RouteBetween(HostId{runs[from].end - 1}, HostId{runs[to].end - 1}));
      const double in_clusters = topology.host_latency * (from == storage || to == storage ? 1 : 2);
      routes += fmt::format(
          R"(<zoneRoute src="part{}" dst="part{}" gw_src="{}" gw_dst="{}" symmetrical="NO">{}</zoneRoute>)",
          from, to, gateway(from), gateway(to),
          LinkTags(topology, *route, route->latency - in_clusters, links));
    }
  }
  for (const auto& [id, tag] : links) zones += tag;
  return fmt::format(
      R"(<platform version="4.1"><zone id="machine" routing="Full">{}{}</zone></platform>)", zones,
      routes);
}

}  // namespace batchloop
