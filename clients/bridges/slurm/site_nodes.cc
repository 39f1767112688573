#include "clients/bridges/slurm/site_nodes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "clients/bridges/common/hosts.h"
#include "clients/bridges/common/resource_manager.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

constexpr uint32_t kMegabytesPerCore = 1 << 16;  // where nothing states the memory

constexpr const char* kLentKeys[] = {"Feature", "Features", "RealMemory", "Weight"};
// A machine that was read from the file has these already.
constexpr const char* kHardwareKeys[] = {
    "Boards", "CoresPerSocket", "CPUs",    "Feature",         "Features",      "Gres",
    "Procs",  "RealMemory",     "Sockets", "SocketsPerBoard", "ThreadsPerCore"};

bool IsOneOf(std::string_view key, std::span<const char* const> keys) {
  return std::any_of(keys.begin(), keys.end(),
                     [key](const char* other) { return EqualIgnoringCase(key, other); });
}

}  // namespace

std::string ConfText(const ConfEntry& entry) {
  const bool quoted = entry.value.empty() || entry.value.find_first_of(" \t") != std::string::npos;
  return fmt::format(R"({0}={1}{2}{1})", entry.key, quoted ? "\"" : "", entry.value);
}

SiteNodes::SiteNodes(const Machine& machine, SiteConf& conf)
    : machine_(machine),
      conf_(conf),
      hosts_(HostsOf(machine)),
      largest_host_(LargestHostOf(machine)) {
  for (const NodeGroup& group : machine.info().groups) {
    for (const std::string& feature : group.features)
      conf_.features.try_emplace(absl::AsciiStrToLower(feature), PlainWord(feature, "feature"));
    if (!group.gpu_type.empty())
      conf_.gpu_types.try_emplace(absl::AsciiStrToLower(group.gpu_type),
                                  PlainWord(group.gpu_type, "type"));
  }
}

absl::Status SiteNodes::Read(const ConfLine& line) {
  Attributes attributes = default_attributes_;
  for (const ConfEntry& entry : std::span(line).subspan(1)) {
    if (IsOneOf(entry.key, kLentKeys)) {
      attributes[entry.Is("Features") ? "feature" : absl::AsciiStrToLower(entry.key)] =
          ConfText(entry);
    } else {
      unused_keys_.insert(entry.key);
    }
  }
  if (EqualIgnoringCase(line.front().value, "DEFAULT")) {
    default_attributes_ = attributes;
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const std::vector<std::string> names, ExpandHostList(line.front()));
  if (lines_by_name_.size() + names.size() > limits::kPlatformHosts)
    return PastLimit(line.front().origin + ": the nodes are", "{}", limits::kPlatformHosts);
  for (const std::string& name : names) {
    if (!lines_by_name_.emplace(name, attributes_of_lines_.size()).second)
      return BadInput("{}: there is a node {} already", line.front().origin, Quoted(name));
    if (first_names_.size() < hosts_.size()) first_names_.push_back(name);
  }
  attributes_of_lines_.push_back(std::move(attributes));
  return absl::OkStatus();
}

// As when it was read from the same file. A machine that states no more than cores and GPUs takes
// the names in order, whatever its own are.
bool SiteNodes::MachineHasSiteNames() const {
  const std::vector<std::string>& names = machine_.parts().node_names;
  const bool states_more = !machine_.info().partitions.empty() || largest_host_.memory > 0 ||
                           !conf_.features.empty() || !conf_.gpu_types.empty();
  return states_more && names.size() == hosts_.size() &&
         std::all_of(names.begin(), names.end(),
                     [this](const std::string& name) { return lines_by_name_.contains(name); });
}

void SiteNodes::ChooseNames(bool by_name) {
  std::vector<std::string>& names = conf_.host_names;
  names = by_name ? machine_.parts().node_names : first_names_;
  for (size_t number = names.size(); names.size() < hosts_.size(); ++number) {
    if (std::string name = fmt::format("node{}", number); !lines_by_name_.contains(name))
      names.push_back(std::move(name));
  }
  host_names_.insert(names.begin(), names.end());
}

std::string SiteNodes::AttributesOf(size_t host, std::set<std::string>& replaced) {
  const HostKind& kind = machine_.KindOf(HostId{hosts_[host].begin});
  const NodeShare has = HardwareOf(kind);
  const auto line = lines_by_name_.find(conf_.host_names[host]);
  Attributes attributes =
      line != lines_by_name_.end() ? attributes_of_lines_[line->second] : Attributes();
  if (largest_host_.memory > 0 && attributes.erase("realmemory") > 0) replaced.insert("RealMemory");
  if (!conf_.features.empty() && attributes.erase("feature") > 0) replaced.insert("Feature");
  conf_.states_memory |= has.memory > 0 || attributes.contains("realmemory");
  const uint64_t unlimited =
      std::max(uint64_t{has.cores} * kMegabytesPerCore, largest_host_.memory / kMegabyte);
  attributes.try_emplace(
      "realmemory",
      fmt::format("RealMemory={}",
                  has.memory > 0 ? std::max<uint64_t>(1, has.memory / kMegabyte) : unlimited));

  std::string text =
      fmt::format("CPUs={0} Sockets=1 CoresPerSocket={0} ThreadsPerCore=1", has.cores);
  for (const auto& [key, entry] : attributes) text += " " + entry;
  std::set<std::string> features;
  for (const std::string& feature : kind.features)
    features.insert(conf_.features.at(absl::AsciiStrToLower(feature)));
  if (!features.empty()) text += fmt::format(" Feature={}", fmt::join(features, ","));
  if (has.gpus == 0) return text;
  const std::string type =
      kind.gpu_type.empty() ? "" : conf_.gpu_types.at(absl::AsciiStrToLower(kind.gpu_type)) + ":";
  return fmt::format("{} Gres=gpu:{}{}", text, type, has.gpus);
}

void SiteNodes::Write(std::set<std::string>& dropped) {
  if (!lines_by_name_.empty() && lines_by_name_.size() != hosts_.size())
    conf_.warnings.push_back(
        fmt::format("the number of nodes is {} in slurm.conf; this run has the machine's {}",
                    lines_by_name_.size(), hosts_.size()));
  const bool by_name = MachineHasSiteNames();
  ChooseNames(by_name);
  const std::vector<std::string>& names = conf_.host_names;
  for (size_t first = 0, end = 0; first < names.size(); first = end) {
    const std::string attributes = AttributesOf(first, unused_keys_);
    while (end < names.size() && AttributesOf(end, unused_keys_) == attributes) ++end;
    // With addresses, no name is looked up.
    conf_.slurm_conf += fmt::format(
        "NodeName={} NodeAddr={} {}\n",
        fmt::join(std::span(names).subspan(first, end - first), ","),
        fmt::join(std::vector<std::string_view>(end - first, "127.0.0.1"), ","), attributes);
  }
  for (const std::string& key : unused_keys_) {
    if (!by_name || !IsOneOf(key, kHardwareKeys)) dropped.insert(key + " of nodes");
  }
  WriteTopology();
}

void SiteNodes::WriteTopology() {
  std::vector<NodeSet> switches = machine_.info().switches;
  NodeSet others(NodeRange{0, machine_.num_nodes()});
  for (const NodeSet& nodes : switches) others.Remove(nodes);
  if (!others.empty()) switches.push_back(others);
  for (size_t edge = 0; edge < switches.size(); ++edge)
    conf_.topology_conf +=
        fmt::format("SwitchName=edge{} Nodes={}\n", edge, NamesOf(switches[edge]));
  conf_.topology_conf += fmt::format("SwitchName=core Switches=edge[0-{}]\n", switches.size() - 1);
}

absl::StatusOr<std::string> SiteNodes::NodesIn(const ConfEntry& list) const {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, ExpandHostList(list));
  std::vector<std::string> kept;
  absl::flat_hash_set<std::string> of_site;
  for (const std::string& name : names) {
    if (lines_by_name_.contains(name)) of_site.insert(name);
    if (host_names_.contains(name) || node_sets_.contains(name)) kept.push_back(name);
  }
  const bool all = lines_by_name_.empty() ? kept.empty() && !names.empty()
                                          : of_site.size() == lines_by_name_.size();
  if (all || EqualIgnoringCase(list.value, "ALL")) return "ALL";
  return fmt::format("{}", fmt::join(kept, ","));
}

std::string SiteNodes::NamesOf(const NodeSet& nodes) const { return conf_.NamesOf(hosts_, nodes); }

}  // namespace batchloop
