#include "simcore/local/snapshot_machine.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "simcore/base/divide_up.h"
#include "simcore/base/name_order.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

std::vector<std::string> InNaturalOrder(std::vector<std::string> names) {
  std::ranges::sort(names, [](const std::string& a, const std::string& b) {
    return NaturalLess(a, b) || (!NaturalLess(b, a) && a < b);
  });
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

// What the jobs of a snapshot show of its nodes.
struct Crowding {
  uint32_t cpus = 1;  // that the fullest node must have
  uint64_t running_cpus = 0;
  std::string shared_node;       // if any has several jobs
  std::string partly_used_node;  // if the jobs on any have fewer CPUs than it has
};

Crowding CrowdingOf(const Snapshot& snapshot) {
  Crowding crowding;
  absl::flat_hash_map<std::string_view, uint32_t> in_use;
  for (const Job& job : snapshot.jobs.jobs) {
    if (job.size_unit != SizeUnit::kCpus || job.recorded_hosts <= 0) continue;
    const uint32_t cpus = job.request.nodes.min;
    const auto hosts = static_cast<uint32_t>(job.recorded_hosts);
    crowding.cpus = std::max(crowding.cpus, DivideUp(cpus, hosts));
    if (job.at_start == AtStart::kRunning) crowding.running_cpus += cpus;
    const auto found = snapshot.places.find(job.request.id);
    if (found == snapshot.places.end()) continue;
    const JobPlace& place = found->second;
    for (size_t i = 0; i < place.nodes.size(); ++i) {
      const auto [node, added] = in_use.try_emplace(place.nodes[i]);
      if (!added && crowding.shared_node.empty()) crowding.shared_node = place.nodes[i];
      node->second += place.cpus.size() == place.nodes.size() ? place.cpus[i] : cpus / hosts;
      crowding.cpus = std::max(crowding.cpus, node->second);
    }
  }
  for (const auto& [name, node] : snapshot.nodes) {
    const auto used = in_use.find(name);
    if (used != in_use.end() && used->second + 1 < node.cpus) crowding.partly_used_node = name;
  }
  return crowding;
}

absl::StatusOr<Inventory> InventoryIn(const Snapshot& snapshot, uint32_t usual_cpus) {
  Inventory machine;
  for (const auto& [name, node] : snapshot.nodes) machine.names.push_back(name);
  machine.names = InNaturalOrder(std::move(machine.names));
  std::map<std::tuple<uint32_t, uint64_t, uint32_t, std::string, std::vector<std::string>>,
           NodeList>
      kinds;
  std::map<std::string, NodeList> members;
  for (uint32_t id = 0; id < machine.names.size(); ++id) {
    const SnapshotNode& node = snapshot.nodes.at(machine.names[id]);
    kinds[{node.cpus > 0 ? node.cpus : usual_cpus, node.memory, node.gpus, node.gpu_type,
           node.features}]
        .Append({id, id + 1});
    for (const std::string& partition : InNaturalOrder(node.partitions))
      members[partition].Append({id, id + 1});
  }
  if (kinds.size() > kMaxNodeKinds || members.size() > kMaxPartitions)
    return PastLimit("the snapshot is", "{} kinds of nodes or {} partitions", kMaxNodeKinds,
                     kMaxPartitions);
  for (const auto& [hardware, nodes] : kinds) {
    NodeKind& kind = machine.kinds.emplace_back(NodeKind{NodeSet(nodes)});
    std::tie(kind.cores, kind.memory_bytes, kind.gpus, kind.gpu_type, kind.features) = hardware;
  }
  for (const auto& [name, nodes] : members) {
    const SnapshotPartition& told = snapshot.partitions.at(name);
    machine.partitions.push_back({.name = name,
                                  .nodes = NodeSet(nodes),
                                  .is_default = told.is_default,
                                  .max_seconds = told.max_seconds});
  }
  machine.switches = {{NodeSet(NodeRange{0, static_cast<uint32_t>(machine.names.size())})}};
  return machine;
}

}  // namespace

absl::Status CompleteMachine(const Snapshot& snapshot, Inputs& inputs) {
  ScenarioSpec& options = inputs.scenario.options;
  MachineOptions& flat = options.machine;
  const Crowding crowding = CrowdingOf(snapshot);
  uint32_t stated_cpus = 0;
  for (const auto& [name, node] : snapshot.nodes) stated_cpus = std::max(stated_cpus, node.cpus);
  const uint32_t cpus = std::min(limits::kNodes, stated_cpus > 0 ? stated_cpus : crowding.cpus);
  const bool is_open = !inputs.platform && inputs.flat_nodes == 0;
  // With --nodes alone, each CPU of a log is a node. That is not meant if the nodes have names.
  const bool lacks_cores =
      !inputs.platform && flat.cores == 0 && cpus > 1 &&
      (is_open || (options.nodes > 0 && (!snapshot.places.empty() || stated_cpus > 0 ||
                                         crowding.running_cpus > options.nodes)));
  if (lacks_cores && (stated_cpus == 0 || !is_open)) {
    inputs.warnings.push_back(
        fmt::format("{}: each node gets {} cores, the most that the snapshot shows; --cores gives "
                    "another number",
                    snapshot.file, cpus));
  }
  if (is_open && snapshot.nodes.size() > inputs.scenario.limits.nodes)
    return PastLimit("the machine is", "{} nodes (--max-nodes)", inputs.scenario.limits.nodes);
  if (is_open && flat == MachineOptions{.allocate = flat.allocate, .watts = flat.watts}) {
    ASSIGN_OR_RETURN(Inventory inventory, InventoryIn(snapshot, cpus));
    inputs.platform =
        PlatformSpec{.file = "the snapshot's machine", .inventory = std::move(inventory)};
  } else {
    if (is_open) inputs.flat_nodes = snapshot.nodes.size();
    if (lacks_cores) flat.cores = cpus;
  }
  const bool has_cores = inputs.platform || flat.cores > 1;
  // On a machine that the user has named, whole nodes give way only if they must.
  const std::string& example =
      crowding.shared_node.empty() && is_open ? crowding.partly_used_node : crowding.shared_node;
  if (!example.empty() && has_cores && flat.allocate == Allocate::kNodes &&
      !options.allow_oversubscription) {
    flat.allocate = Allocate::kShares;
    inputs.warnings.push_back(
        fmt::format("{}: jobs have parts of nodes such as {}, so the run has --allocate shares",
                    snapshot.file, Quoted(example)));
  }
  return absl::OkStatus();
}

absl::StatusOr<SnapshotHosts> SnapshotHosts::Match(const Snapshot& snapshot, const Machine& machine,
                                                   std::vector<std::string>& warnings) {
  std::vector<std::string> named;
  named.reserve(snapshot.nodes.size());
  for (const auto& [name, node] : snapshot.nodes) named.push_back(name);
  for (const auto& [id, place] : snapshot.places)
    named.insert(named.end(), place.nodes.begin(), place.nodes.end());
  for (const SnapshotReservation& one : snapshot.reservations)
    named.insert(named.end(), one.nodes.begin(), one.nodes.end());
  named = InNaturalOrder(std::move(named));
  SnapshotHosts names;
  if (named.empty()) return names;
  const std::vector<std::string>& own = machine.parts().node_names;
  const bool has_names = !own.empty() && own.front() != "node0";
  for (uint32_t host = 0; host < machine.num_hosts(); ++host)
    names.hosts_[own.empty() ? fmt::format("node{}", host) : own[host]] = host;
  const auto is_unknown = [&names](const std::string& name) {
    return !names.hosts_.contains(name);
  };
  const auto unknown = static_cast<size_t>(std::ranges::count_if(named, is_unknown));
  if (unknown == 0) return names;
  const std::string example = Quoted(*std::ranges::find_if(named, is_unknown));
  if (has_names && unknown < named.size()) {
    warnings.push_back(fmt::format("{} lacks {} of the snapshot's nodes, such as {}",
                                   machine.name(), unknown, example));
    return names;
  }
  if (named.size() > machine.num_hosts()) {
    return BadInput(
        "the snapshot names {} nodes, such as {}, but the machine has {}; expected the site's "
        "slurm.conf with --platform, or a larger --nodes",
        named.size(), example, machine.num_hosts());
  }
  if (has_names) {
    warnings.push_back(fmt::format(
        "{} has none of the snapshot's nodes, such as {}; its first ones stand for them",
        machine.name(), example));
  }
  names.hosts_.clear();
  for (uint32_t host = 0; host < named.size(); ++host) names.hosts_[named[host]] = host;
  return names;
}

NodeList SnapshotHosts::Find(std::span<const std::string> names) const {
  NodeList hosts;
  for (const std::string& name : names) {
    if (const auto host = hosts_.find(name); host != hosts_.end())
      hosts.Append({host->second, host->second + 1});
  }
  return hosts;
}

}  // namespace batchloop
