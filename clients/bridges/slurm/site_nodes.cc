#include "clients/bridges/slurm/site_nodes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "clients/bridges/common/hosts.h"
#include "clients/bridges/common/resource_manager.h"
#include "simcore/formats/platforms/slurm_hardware.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

constexpr uint32_t kMegabytesPerCore = 1 << 16;  // where nothing states the memory

constexpr const char* kAddressKeys[] = {"BcastAddr", "NodeAddr", "NodeHostname", "Port", "Reason"};
constexpr const char* kProcessorKeys[] = {
    "Boards",      "CoresPerSocket", "CoreSpecCount",   "CPUs",
    "CpuSpecList", "Sockets",        "SocketsPerBoard", "ThreadsPerCore"};
constexpr const char* kMemoryKeys[] = {"MemSpecLimit", "RealMemory"};
constexpr const char* kFeatureKeys[] = {"Features"};

bool IsOneOf(std::string_view key, std::span<const char* const> keys) {
  return std::any_of(keys.begin(), keys.end(),
                     [key](const char* other) { return EqualIgnoringCase(key, other); });
}

void SetAttribute(ConfEntry entry, ConfLine& attributes) {
  std::erase_if(attributes, [&entry](const ConfEntry& other) { return other.Is(entry.key); });
  attributes.push_back(std::move(entry));
}

// Such as "gpu:a100:4". scontrol prints sockets too, as in "gpu:4(S:0,1)".
std::vector<std::string> ResourcesIn(const ConfLine& attributes) {
  const ConfEntry* gres = FindEntry(attributes, "Gres");
  std::vector<std::string> resources;
  for (std::string_view rest = gres != nullptr ? gres->value : std::string_view(); !rest.empty();) {
    const std::string_view resource = TakeUntil(rest, ",(");
    if (!resource.empty()) resources.emplace_back(resource);
    if (rest.starts_with('(')) TakeUntil(rest, ")");
    if (!rest.empty()) rest.remove_prefix(1);
  }
  return resources;
}

std::string NameOfResource(const std::string& resource) {
  return absl::AsciiStrToLower(resource.substr(0, resource.find(':')));
}

}  // namespace

SiteNodes::SiteNodes(const Machine& machine, bool is_machine, SiteConf& conf, DroppedKeys& dropped)
    : machine_(machine),
      is_machine_(is_machine),
      conf_(conf),
      dropped_(dropped),
      hosts_(HostsOf(machine)),
      largest_host_(LargestHostOf(machine)) {}

absl::Status SiteNodes::Read(const ConfLine& line) {
  ConfLine attributes = default_attributes_;
  for (ConfEntry entry : std::span(line).subspan(1)) {
    if (entry.Is("Procs")) entry.key = "CPUs";
    if (entry.Is("Feature")) entry.key = "Features";
    if (IsOneOf(entry.key, kAddressKeys)) {
      dropped_.harmless.insert(entry.key + " of nodes");
    } else if (entry.Is("SuspendTime")) {
      dropped_.weighty.insert(entry.key + " of nodes");
    } else {
      SetAttribute(std::move(entry), attributes);
    }
  }
  if (EqualIgnoringCase(line.front().value, "DEFAULT")) {
    default_attributes_ = attributes;
    return absl::OkStatus();
  }
  PowerRules::Host power;
  ASSIGN_OR_RETURN(power.weight, CountIn(attributes, "Weight", 0, UINT32_MAX, 1));
  // The simulation tells which nodes are out of service. One that it has read from this file knows
  // these states.
  if (const ConfEntry* state = FindEntry(attributes, "State")) {
    if (state->Mentions("FUTURE")) return absl::OkStatus();
    power.starts_down = state->Mentions("CLOUD");
    if (!is_machine_ &&
        (state->Mentions("DOWN") || state->Mentions("DRAIN") || state->Mentions("FAIL")))
      dropped_.weighty.insert("State of nodes");
    std::erase_if(attributes, [](const ConfEntry& entry) { return entry.Is("State"); });
  }
  Findings unheard;
  ConfWarnings warnings(unheard);
  ASSIGN_OR_RETURN(NodeKind hardware, ReadSlurmHardware(attributes, warnings));
  for (const std::string& feature : hardware.features)
    conf_.features.try_emplace(absl::AsciiStrToLower(feature), feature);
  for (const std::string& type : GpuTypesIn(hardware.gpu_type)) {
    if (!type.empty()) conf_.gpu_types.try_emplace(absl::AsciiStrToLower(type), type);
  }

  ASSIGN_OR_RETURN(const std::vector<std::string> names, ExpandHostList(line.front()));
  if (lines_by_name_.size() + names.size() > limits::kPlatformHosts)
    return PastLimit(line.front().origin + ": the nodes are", "{}", limits::kPlatformHosts);
  for (const std::string& name : names) {
    if (!lines_by_name_.emplace(name, lines_.size()).second)
      return BadInput("{}: there is a node {} already", line.front().origin, Quoted(name));
    if (first_names_.size() < hosts_.size()) first_names_.push_back(name);
  }
  lines_.push_back({std::move(attributes), std::move(hardware), power});
  return absl::OkStatus();
}

// By name if the file has all of the machine's, and otherwise in order.
void SiteNodes::ChooseNames() {
  std::vector<std::string>& names = conf_.host_names;
  names = machine_.parts().node_names;
  names.resize(std::min(names.size(), hosts_.size()));
  while (names.size() < hosts_.size()) names.push_back(fmt::format("node{}", names.size()));
  const auto is_in_file = [this](const std::string& name) { return lines_by_name_.contains(name); };
  if (!std::ranges::all_of(names, is_in_file)) names = first_names_;
  for (size_t number = names.size(); names.size() < hosts_.size(); ++number) {
    const std::string name = fmt::format("node{}", number);
    if (is_in_file(name)) continue;
    names.push_back(name);
    unplaced_.insert(name);
  }
  for (const std::string& name : names) conf_.host_ids.emplace(name, conf_.host_ids.size());
}

void SiteNodes::Replace(std::span<const char* const> keys, ConfLine& attributes) {
  std::erase_if(attributes, [&](const ConfEntry& entry) {
    if (!IsOneOf(entry.key, keys)) return false;
    dropped_.weighty.insert(entry.key + " of nodes (the machine has its own)");
    return true;
  });
}

void SiteNodes::FitMemory(const NodeShare& has, const Described& site, ConfLine& attributes) {
  const uint64_t of_site = site.hardware.memory_bytes;
  if (of_site > 0 && (largest_host_.memory == 0 || of_site == has.memory)) {
    conf_.states_memory = true;
    return;
  }
  Replace(kMemoryKeys, attributes);
  conf_.states_memory |= has.memory > 0;
  const uint64_t unlimited =
      std::max(uint64_t{has.cores} * kMegabytesPerCore, largest_host_.memory / kMegabyte);
  const uint64_t megabytes =
      has.memory > 0 ? std::max<uint64_t>(1, has.memory / kMegabyte) : unlimited;
  attributes.push_back({"RealMemory", std::to_string(megabytes)});
}

// Other resources than GPUs stay in any case.
void SiteNodes::FitGpus(const HostKind& kind, const Described& site, ConfLine& attributes) {
  const uint32_t gpus = HardwareOf(kind).gpus;
  const std::string& site_type = site.hardware.gpu_type;
  const bool same_type = kind.gpu_type.empty() || EqualIgnoringCase(kind.gpu_type, site_type);
  std::vector<std::string> resources = ResourcesIn(attributes);
  if (gpus != site.hardware.gpus || !same_type) {
    // A type that slurm.conf lacks may have come from gres.conf.
    if (site.hardware.gpus > 0 && (gpus != site.hardware.gpus || !site_type.empty()))
      dropped_.weighty.insert("GPUs of nodes (the machine has its own)");
    std::erase_if(resources, [](const std::string& one) { return NameOfResource(one) == "gpu"; });
    const std::string type =
        kind.gpu_type.empty()
            ? ""
            : conf_.gpu_types.at(absl::AsciiStrToLower(GpuTypesIn(kind.gpu_type).front())) + ":";
    if (gpus > 0) resources.push_back(fmt::format("gpu:{}{}", type, gpus));
  }
  for (const std::string& resource : resources) gres_names_.insert(NameOfResource(resource));
  conf_.has_gres |= !resources.empty();
  std::erase_if(attributes, [](const ConfEntry& entry) { return entry.Is("Gres"); });
  if (!resources.empty())
    attributes.push_back({"Gres", fmt::format("{}", fmt::join(resources, ","))});
}

std::string SiteNodes::AttributesOf(const HostKind& kind, const Described& site) {
  const NodeShare has = HardwareOf(kind);
  ConfLine attributes = site.attributes;
  if (site.hardware.cores != has.cores) {
    Replace(kProcessorKeys, attributes);
    const std::string cores = std::to_string(has.cores);
    attributes.insert(attributes.end(),
                      {{"CPUs", cores}, {"Sockets", "1"}, {"CoresPerSocket", cores}});
  }
  FitMemory(has, site, attributes);
  FitGpus(kind, site, attributes);
  if (machine_.info().states_features() && kind.features != site.hardware.features) {
    Replace(kFeatureKeys, attributes);
    std::set<std::string> features;
    for (const std::string& feature : kind.features)
      features.insert(conf_.features.at(absl::AsciiStrToLower(feature)));
    if (!features.empty())
      attributes.push_back({"Features", fmt::format("{}", fmt::join(features, ","))});
  }
  std::string text;
  for (const ConfEntry& entry : attributes) text += " " + ConfText(entry);
  return text;
}

void SiteNodes::Write() {
  if (!lines_by_name_.empty() && lines_by_name_.size() != hosts_.size())
    conf_.warnings.push_back(
        fmt::format("the number of nodes is {} in slurm.conf; this run has the machine's {}",
                    lines_by_name_.size(), hosts_.size()));
  for (const NodeGroup& group : machine_.info().groups) {
    for (const std::string& feature : group.features)
      conf_.features.try_emplace(absl::AsciiStrToLower(feature), PlainWord(feature, "feature"));
    if (const std::string type = GpuTypesIn(group.gpu_type).front(); !type.empty())
      conf_.gpu_types.try_emplace(absl::AsciiStrToLower(type), PlainWord(type, "type"));
  }
  conf_.most_cores = largest_host_.cores;
  ChooseNames();
  const std::vector<std::string>& names = conf_.host_names;
  const Described undescribed;
  const auto origins_of = [&](size_t host) {
    const auto line = lines_by_name_.find(names[host]);
    return std::pair(&machine_.KindOf(HostId{hosts_[host].begin}),
                     line != lines_by_name_.end() ? &lines_[line->second] : &undescribed);
  };
  for (size_t first = 0, end = 0; first < names.size(); first = end) {
    const auto origins = origins_of(first);
    while (end < names.size() && origins_of(end) == origins) ++end;
    power_of_hosts_.resize(end, origins.second->power);
    // With addresses, no name is looked up.
    conf_.slurm_conf += fmt::format(
        "NodeName={} NodeAddr={}{}\n", fmt::join(std::span(names).subspan(first, end - first), ","),
        fmt::join(std::vector<std::string_view>(end - first, "127.0.0.1"), ","),
        AttributesOf(*origins.first, *origins.second));
  }
}

absl::Status SiteNodes::WriteTopology(const std::vector<ConfLine>& site) {
  std::string text;
  absl::flat_hash_set<std::string> connected;
  for (const ConfLine& line : site) {
    for (const ConfEntry& entry : line) {
      text += ConfText(entry) + " ";
      if (!entry.Is("Nodes")) continue;
      ASSIGN_OR_RETURN(const std::vector<std::string> names, ExpandHostList(entry));
      connected.insert(names.begin(), names.end());
    }
    text += "\n";
  }
  const auto is_connected = [&](const std::string& name) { return connected.contains(name); };
  const auto is_known = [&](const std::string& name) {
    return is_connected(name) || lines_by_name_.contains(name);
  };
  if (std::ranges::any_of(conf_.host_names, is_connected) &&
      std::ranges::all_of(conf_.host_names, is_known)) {
    conf_.files[kTopologyConf] = text;
    conf_.has_site_topology = true;
    return absl::OkStatus();
  }
  if (!site.empty()) dropped_.weighty.insert("topology.conf (it does not have this run's nodes)");
  WriteTopologyOfMachine();
  return absl::OkStatus();
}

void SiteNodes::WriteTopologyOfMachine() {
  std::vector<NodeSet> switches = machine_.info().switches;
  NodeSet others(NodeRange{0, machine_.num_nodes()});
  for (const NodeSet& nodes : switches) others.Remove(nodes);
  if (!others.empty()) switches.push_back(others);
  std::string& text = conf_.files[kTopologyConf];
  for (size_t edge = 0; edge < switches.size(); ++edge)
    text += fmt::format("SwitchName=edge{} Nodes={}\n", edge, NamesOf(switches[edge]));
  text += fmt::format("SwitchName=core Switches=edge[0-{}]\n", switches.size() - 1);
}

absl::StatusOr<std::string> SiteNodes::NodesIn(const ConfEntry& list) {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, ExpandHostList(list));
  std::vector<std::string> kept;
  absl::flat_hash_set<std::string> of_site;
  for (const std::string& name : names) {
    if (lines_by_name_.contains(name)) of_site.insert(name);
    if (conf_.host_ids.contains(name) || node_sets_.contains(name)) kept.push_back(name);
    unplaced_.erase(name);
  }
  const bool all = lines_by_name_.empty() ? kept.empty() && !names.empty()
                                          : of_site.size() == lines_by_name_.size();
  if (!all && !EqualIgnoringCase(list.value, "ALL")) return fmt::format("{}", fmt::join(kept, ","));
  unplaced_.clear();
  return "ALL";
}

std::string SiteNodes::NamesOf(const NodeSet& nodes) const { return conf_.NamesOf(hosts_, nodes); }

absl::Status SiteNodes::ExpectAllPlaced() const {
  if (unplaced_.empty() || lines_by_name_.empty() || !machine_.info().partitions.empty())
    return absl::OkStatus();
  return BadInput(
      "the machine has {} nodes and slurm.conf has {}, and no partition takes in the others; give "
      "a partition Nodes=ALL, or add {} and the rest to its Nodes",
      hosts_.size(), lines_by_name_.size(), *unplaced_.begin());
}

}  // namespace batchloop
