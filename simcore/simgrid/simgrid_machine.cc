#include "simcore/simgrid/simgrid_machine.h"

#include <algorithm>
#include <optional>
#include <simgrid/kernel/routing/NetPoint.hpp>
#include <simgrid/s4u/Engine.hpp>
#include <simgrid/s4u/Host.hpp>
#include <simgrid/s4u/NetZone.hpp>
#include <stdexcept>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "simcore/base/name_order.h"
#include "simcore/model/added_router.h"
#include "simcore/model/status.h"
#include "simcore/simgrid/host_properties.h"
#include "simcore/simgrid/simgrid_loader.h"
#include "simcore/simgrid/simgrid_network.h"

namespace batchloop {

namespace {

namespace s4u = simgrid::s4u;

// Finding a host's own links takes two other hosts on its switch.
constexpr uint32_t kFewestHostsPerSwitch = 3;

// A <cluster>, whose hosts all have the same properties.
struct Cluster {
  const ClusterSpec* spec = nullptr;
  std::vector<s4u::Host*> hosts;  // by position
  std::optional<uint32_t> kind;
};

// Builds our picture of the platform that SimGrid has loaded. Runs under the guard.
class Survey {
 public:
  explicit Survey(const PlatformSpec& spec) : spec_(spec) {}

  MachineParts Run() {
    parts_.name = spec_.file;
    parts_.tcp_window_bytes = spec_.tcp_window_bytes;
    parts_.first_trace = spec_.first_trace;
    OrderHosts();
    FindClusters();
    absl::flat_hash_map<const s4u::Link*, LinkRole> roles;
    parts_.file_system_capacity = {
        NameLinks("pfs_read_links", spec_.pfs_read_links, LinkRole::kFileSystemRead, roles),
        NameLinks("pfs_write_links", spec_.pfs_write_links, LinkRole::kFileSystemWrite, roles)};
    std::vector<SimGridNetwork::Host> placed;
    placed.reserve(hosts_.size());
    for (uint32_t id = 0; id < hosts_.size(); ++id) placed.push_back(WithNeighbours(id));
    network_ = std::make_shared<SimGridNetwork>(spec_.file, std::move(placed), std::move(roles));
    parts_.network = network_;
    for (uint32_t id = 0; id < hosts_.size(); ++id) AddToRuns(id);
    parts_.switches = FindBlocks(&ClusterSpec::switch_width);
    parts_.network_groups = FindBlocks(&ClusterSpec::group_width);
    FindPartitions();
    return std::move(parts_);
  }

 private:
  void OrderHosts() {
    hosts_ = s4u::Engine::get_instance()->get_all_hosts();
    std::sort(hosts_.begin(), hosts_.end(), [this](const s4u::Host* a, const s4u::Host* b) {
      return spec_.text_order ? a->get_name() < b->get_name()
                              : NaturalLess(a->get_name(), b->get_name());
    });
    const auto others = std::stable_partition(
        hosts_.begin(), hosts_.end(),
        [](const s4u::Host* host) { return ReadRole(*host) == HostRole::kNode; });
    parts_.num_nodes = others - hosts_.begin();
    if (parts_.num_nodes == 0) {
      throw std::invalid_argument(
          "expected a host that runs jobs, besides those for the batch system and for storage");
    }
    ids_.reserve(hosts_.size());
    for (uint32_t id = 0; id < hosts_.size(); ++id) {
      ids_[hosts_[id]] = HostId{id};
      if (id < parts_.num_nodes) {
        parts_.node_names.push_back(hosts_[id]->get_name());
      } else if (ReadRole(*hosts_[id]) == HostRole::kFileServer) {
        file_servers_.push_back(HostId{id});
        parts_.storage[hosts_[id]->get_name()] = HostId{id};
      }
    }
  }

  void FindClusters() {
    absl::flat_hash_map<std::string, const ClusterSpec*> by_zone;
    for (const ClusterSpec& cluster : spec_.clusters) {
      if (cluster.hosts_per_switch >= kFewestHostsPerSwitch) by_zone[cluster.zone] = &cluster;
    }
    busy_hosts_.insert(spec_.gateways.begin(), spec_.gateways.end());
    for (uint32_t id = 0; id < parts_.num_nodes; ++id) {
      s4u::Host* host = hosts_[id];
      const s4u::NetZone* zone = host->get_englobing_zone();
      const auto spec = by_zone.find(zone->get_name());
      if (spec == by_zone.end() || !clusters_.contains(zone)) {
        for (std::string& name : ReadTargetNames(*host)) busy_hosts_.insert(std::move(name));
      }
      if (spec == by_zone.end()) continue;
      Cluster& cluster = clusters_[zone];
      cluster.spec = spec->second;
      cluster.hosts.resize(std::max<size_t>(cluster.hosts.size(), PositionOf(id) + 1));
      cluster.hosts[PositionOf(id)] = host;
    }
  }

  std::vector<NodeSet> FindBlocks(uint32_t ClusterSpec::*hosts_in_one) const {
    absl::flat_hash_map<std::string, uint32_t> widths;
    for (const ClusterSpec& cluster : spec_.clusters) widths[cluster.zone] = cluster.*hosts_in_one;
    absl::flat_hash_map<std::pair<const s4u::NetZone*, uint32_t>, size_t> places;
    std::vector<NodeSet> blocks;
    for (uint32_t id = 0; id < parts_.num_nodes; ++id) {
      const s4u::NetZone* zone = hosts_[id]->get_englobing_zone();
      const auto width = widths.find(zone->get_name());
      if (width == widths.end() || width->second < 2) continue;
      const auto [entry, added] =
          places.try_emplace({zone, PositionOf(id) / width->second}, places.size());
      if (added) blocks.emplace_back();
      blocks[entry->second].Add(NodeSet(NodeRange{id, id + 1}));
    }
    return blocks;
  }

  void FindPartitions() {
    absl::flat_hash_map<std::string, size_t> indices;
    for (uint32_t id = 0; id < parts_.num_nodes; ++id) {
      for (const std::string& name : ReadNames(*hosts_[id], "partitions")) {
        const auto [entry, added] = indices.try_emplace(name, indices.size());
        if (added) parts_.partitions.push_back({name});
        parts_.partitions[entry->second].nodes.Add(NodeSet(NodeRange{id, id + 1}));
      }
    }
  }

  static double NameLinks(const char* key, const std::vector<std::string>& names, LinkRole role,
                          absl::flat_hash_map<const s4u::Link*, LinkRole>& roles) {
    double capacity = 0;
    for (const std::string& name : names) {
      const s4u::Link* link = s4u::Engine::get_instance()->link_by_name_or_null(name);
      if (link == nullptr) {
        throw std::invalid_argument(
            fmt::format("expected a link \"{}\", which the configuration names in {}", name, key));
      }
      const auto [entry, added] = roles.emplace(link, role);
      if (entry->second != role) entry->second = LinkRole::kFileSystemBoth;
      capacity += link->get_bandwidth();
    }
    return capacity;
  }

  uint32_t PositionOf(uint32_t id) const { return hosts_[id]->get_netpoint()->id(); }

  // Null unless the host's links carry its own traffic alone.
  Cluster* ClusterOf(uint32_t id) {
    const auto cluster = clusters_.find(hosts_[id]->get_englobing_zone());
    if (cluster == clusters_.end() || busy_hosts_.contains(hosts_[id]->get_name())) return nullptr;
    return &cluster->second;
  }

  SimGridNetwork::Host WithNeighbours(uint32_t id) {
    const Cluster* cluster = ClusterOf(id);
    if (cluster == nullptr) return {hosts_[id]};
    const uint32_t width = cluster->spec->hosts_per_switch;
    const uint32_t position = PositionOf(id);
    const uint32_t first = position - position % width;
    return {hosts_[id], cluster->hosts.at(first + (position + 1) % width),
            cluster->hosts.at(first + (position + 2) % width)};
  }

  uint32_t AddKind(uint32_t id) {
    HostKind kind;
    if (id < parts_.num_nodes) {
      kind = ReadHostKind(*hosts_[id], file_servers_, [this](const std::string& name) {
        const s4u::Host* host = s4u::Engine::get_instance()->host_by_name_or_null(name);
        return host != nullptr ? std::optional(ids_.at(host)) : std::nullopt;
      });
      kind.own_links = network_->DescribeOwnLinks(HostId{id});
    }
    // Looking among the latest only keeps this linear where all hosts differ.
    constexpr size_t kRecentKinds = 32;
    const auto recent = parts_.kinds.end() - std::min(parts_.kinds.size(), kRecentKinds);
    const auto known = std::find(recent, parts_.kinds.end(), kind);
    if (known != parts_.kinds.end()) return known - parts_.kinds.begin();
    parts_.kinds.push_back(std::move(kind));
    return parts_.kinds.size() - 1;
  }

  // Hosts with routes of their own use their id as their group; the others come after those.
  uint32_t SharedGroup(const Cluster* cluster, uint32_t edge_switch, uint32_t lane) {
    const auto next = static_cast<uint32_t>(hosts_.size() + groups_.size());
    return groups_.try_emplace({cluster, edge_switch, lane}, next).first->second;
  }

  void AddToRuns(uint32_t id) {
    HostRun run{id + 1, 0, id, id};
    if (Cluster* cluster = ClusterOf(id)) {
      if (!cluster->kind) cluster->kind = AddKind(id);
      run.kind = *cluster->kind;
      const uint32_t edge_switch = PositionOf(id) / cluster->spec->hosts_per_switch;
      run.sender_group =
          SharedGroup(cluster, edge_switch, PositionOf(id) % cluster->spec->sender_period);
      if (cluster->spec->receives_by_switch) run.receiver_group = run.sender_group;
    } else {
      run.kind = AddKind(id);
    }
    HostRun* last = parts_.runs.empty() ? nullptr : &parts_.runs.back();
    if (last != nullptr && last->kind == run.kind && last->sender_group == run.sender_group &&
        last->receiver_group == run.receiver_group) {
      last->end = run.end;
    } else {
      parts_.runs.push_back(run);
    }
  }

  const PlatformSpec& spec_;
  MachineParts parts_;
  std::shared_ptr<SimGridNetwork> network_;
  std::vector<s4u::Host*> hosts_;
  absl::flat_hash_map<const s4u::Host*, HostId> ids_;
  std::vector<HostId> file_servers_;
  absl::flat_hash_map<const s4u::NetZone*, Cluster> clusters_;
  absl::flat_hash_set<std::string> busy_hosts_;  // carry traffic of other hosts' jobs
  absl::flat_hash_map<std::tuple<const Cluster*, uint32_t, uint32_t>, uint32_t> groups_;
};

absl::StatusOr<std::shared_ptr<const Machine>> LoadPlatformOnce(const PlatformSpec& spec) {
  MachineParts parts;
  RETURN_IF_ERROR(LoadIntoSimGrid(spec, [&] { parts = Survey(spec).Run(); }));
  return std::make_shared<const Machine>(std::move(parts));
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Machine>> LoadSimGridMachine(const PlatformSpec& spec) {
  static const auto* const loaded = new std::pair(spec, LoadPlatformOnce(spec));
  if (loaded->first != spec) {
    return absl::FailedPreconditionError(fmt::format(
        "cannot load {}: SimGrid allows one platform for each process, and this one has loaded {}",
        spec.file, loaded->first.file));
  }
  return loaded->second;
}

HostProperties PropertiesOf(const std::string& host_name) {
  if (!s4u::Engine::has_instance()) return {};
  const s4u::Host* host = s4u::Engine::get_instance()->host_by_name_or_null(host_name);
  if (host == nullptr) return {};
  const auto sorted = [](const auto* values) {
    return values != nullptr ? std::map(values->begin(), values->end())
                             : std::map<std::string, std::string>();
  };
  HostProperties properties{sorted(host->get_properties()),
                            sorted(host->get_englobing_zone()->get_properties())};
  properties.own.erase(kAddedRouterProperty);
  properties.own.erase(kHostsBeforeRouterProperty);
  return properties;
}

}  // namespace batchloop
