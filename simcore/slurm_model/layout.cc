#include "simcore/slurm_model/layout.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/ascii.h"
#include "simcore/base/limits.h"
#include "simcore/formats/platforms/slurm_nodes.h"
#include "simcore/model/status.h"

namespace batchloop::slurm_model {

namespace {

constexpr std::string_view kUnmodelledOfPartitions[] = {
    "AllowGroups",    "Alternate",        "ExclusiveTopo", "GraceTime",
    "MaxCPUsPerNode", "MaxCPUsPerSocket", "ReqResv",       "OverTimeLimit",
    "RootOnly",       "SuspendTime",      "Topology",      "SelectTypeParameters"};

// Sorts as Slurm sorts names, with "n2" before "n10".
std::string NaturalKey(const std::string& name) {
  constexpr size_t kDigits = 20;
  std::string key;
  for (size_t first = 0; first < name.size();) {
    const size_t end = std::min(name.find_first_not_of("0123456789", first), name.size());
    if (end > first) key.append(kDigits - std::min(kDigits, end - first), '0');
    key.append(name, first, end + 1 - first);
    first = end + 1;
  }
  return key;
}

class LayoutReader {
 public:
  LayoutReader(const Rules& rules, const MachineInfo& machine, Unmodelled& unmodelled)
      : rules_(rules), machine_(machine), unmodelled_(unmodelled) {}

  absl::StatusOr<Layout> Read(const std::vector<ConfLine>& lines) {
    Inventory inventory;
    RETURN_IF_ERROR(names_.Read(lines, {}, inventory));
    OrderNodes(inventory.names);
    RETURN_IF_ERROR(ForEachRecord(lines, "NodeName", &LayoutReader::ReadNodes));
    for (const Partition& partition : machine_.partitions) AddPartition(partition);
    AddPartition({.nodes = NodeSet(NodeRange{0, machine_.num_nodes})});
    RETURN_IF_ERROR(ForEachRecord(lines, "PartitionName", &LayoutReader::ReadPartition));
    if (rules_.uses_tree) RETURN_IF_ERROR(ReadSwitches(lines));
    return std::move(layout_);
  }

 private:
  // A record's attributes come after those of the DEFAULT lines above it, and so go before them.
  absl::Status ForEachRecord(const std::vector<ConfLine>& lines, std::string_view kind,
                             absl::Status (LayoutReader::*read)(const ConfLine&)) {
    ConfLine defaults;
    for (const ConfLine& line : lines) {
      if (!line.front().Is(kind)) continue;
      ConfLine record = line;
      for (const ConfEntry& usual : defaults) {
        if (FindEntry(line, usual.key) == nullptr) record.insert(record.begin() + 1, usual);
      }
      if (absl::EqualsIgnoreCase(line.front().value, "DEFAULT")) {
        defaults = std::move(record);
      } else {
        RETURN_IF_ERROR((this->*read)(record));
      }
    }
    return absl::OkStatus();
  }

  void OrderNodes(const std::vector<std::string>& names) {
    std::vector<uint32_t> ids(machine_.num_nodes);
    std::iota(ids.begin(), ids.end(), 0);
    if (!names.empty()) {
      std::vector<std::string> keys(names.size());
      std::ranges::transform(names, keys.begin(), NaturalKey);
      std::ranges::stable_sort(ids, [&keys](uint32_t a, uint32_t b) { return keys[a] < keys[b]; });
    }
    layout_.node_of_id.resize(ids.size());
    for (const uint32_t id : ids) {
      layout_.node_of_id[id] = layout_.size();
      if (!names.empty()) layout_.node_of_name.emplace(names[id], layout_.size());
      layout_.nodes.push_back({id});
    }
    for (const NodeGroup& group : machine_.groups) {
      const Room capacity{group.cores, group.gpus,
                          group.memory > 0 ? static_cast<int64_t>(group.memory) : kEndlessMemory};
      const std::optional<Measure> type =
          MeasureNamed("gres/gpu:" + GpuTypesIn(group.gpu_type).front(), rules_.gpu_types);
      ForEachNode(group.nodes, [&](uint32_t id) {
        NodeWithId(id).capacity = capacity;
        NodeWithId(id).gpu_type = type;
      });
    }
  }

  // The machine may have only the first of the file's nodes.
  absl::StatusOr<NodeSet> Find(const ConfEntry& list) {
    ASSIGN_OR_RETURN(const NodeSet ids, names_.Find(list));
    return ids.Intersection(NodeSet(NodeRange{0, machine_.num_nodes}));
  }

  Node& NodeWithId(uint32_t id) { return layout_.nodes[layout_.node_of_id[id]]; }

  absl::Status ReadNodes(const ConfLine& record) {
    ASSIGN_OR_RETURN(const double weight, NumberUnder(record, "Weight", 1));
    ASSIGN_OR_RETURN(const double threads, NumberUnder(record, "ThreadsPerCore", 1));
    ASSIGN_OR_RETURN(const double per_socket, NumberUnder(record, "CoresPerSocket", 1));
    ASSIGN_OR_RETURN(const double sockets, NumberUnder(record, "Sockets", 0));
    ASSIGN_OR_RETURN(const NodeSet ids, Find(record.front()));
    ++lines_of_nodes_;
    ForEachNode(ids, [&](uint32_t id) {
      Node& node = NodeWithId(id);
      node.weight = weight;
      node.line = lines_of_nodes_;
      const auto cpus = static_cast<double>(node.capacity.cores);
      // A site may count each core as one CPU, whatever its threads.
      const double of_core = cpus <= sockets * per_socket ? 1 : threads;
      node.unit = static_cast<uint32_t>(
          std::clamp(rules_.whole_sockets ? of_core * per_socket : of_core, 1.0, cpus));
    });
    return absl::OkStatus();
  }

  void AddPartition(const Partition& partition) {
    PartitionRules& added = layout_.partitions.emplace_back(
        PartitionRules{partition.name, layout_.BitsOf(partition.nodes)});
    added.max_seconds = partition.max_seconds;
    added.max_nodes = partition.max_nodes;
    added.sizing = rules_.sizing;
    added.least_loaded = rules_.least_loaded;
    added.nodes.ForEach([&](uint32_t node) {
      const Room& has = layout_.nodes[node].capacity;
      added.total[kCpus] += static_cast<double>(has.cores);
      added.total[kGpus] += static_cast<double>(has.gpus);
      if (const std::optional<Measure> type = layout_.nodes[node].gpu_type)
        added.total[*type] += static_cast<double>(has.gpus);
      added.total[kMegabytes] += static_cast<double>(has.memory) / kMegabyte;
      added.total[kNodes] += 1;
    });
  }

  absl::Status ReadPartition(const ConfLine& record) {
    PartitionRules& partition =
        *std::ranges::find(layout_.partitions, record.front().value, &PartitionRules::name);
    ASSIGN_OR_RETURN(const double both, NumberUnder(record, "Priority", 1));
    ASSIGN_OR_RETURN(partition.tier, NumberUnder(record, "PriorityTier", both));
    ASSIGN_OR_RETURN(partition.job_factor, NumberUnder(record, "PriorityJobFactor", both));
    partition.tier = std::min<double>(partition.tier, UINT16_MAX);
    partition.job_factor = std::min<double>(partition.job_factor, UINT16_MAX);
    ASSIGN_OR_RETURN(partition.min_nodes, NumberUnder(record, "MinNodes", 0));
    RETURN_IF_ERROR(ReadSizing(record, partition.sizing));
    for (const ConfEntry& entry : record) {
      if (entry.Is("PreemptMode")) partition.preempt_mode = PreemptModeIn(entry.value);
      if (IsInactive(entry)) continue;
      if (entry.Is("QOS")) partition.qos = absl::AsciiStrToLower(entry.value);
      if (entry.Is("AllowQos")) partition.allowed_qos = NamesIn(entry.value);
      if (entry.Is("DenyQos")) partition.denied_qos = NamesIn(entry.value);
      if (entry.Is("AllowAccounts")) partition.allowed_accounts = NamesIn(entry.value);
      if (entry.Is("DenyAccounts")) partition.denied_accounts = NamesIn(entry.value);
      if (entry.Is("LLN")) partition.least_loaded = true;
      if (entry.Is("ExclusiveUser") || (entry.Is("Exclusive") && entry.Mentions("USER")))
        partition.exclusive_users = true;
      if (entry.Is("TRESBillingWeights")) {
        ASSIGN_OR_RETURN(partition.billing_weights,
                         ReadResourceList("TRESBillingWeights", entry.value, true, rules_.gpu_types,
                                          unmodelled_));
      }
      if ((entry.Is("OverSubscribe") || entry.Is("Shared")) && !entry.Mentions("EXCLUSIVE") &&
          !entry.value.ends_with(":1"))
        unmodelled_.insert("OverSubscribe of partitions");
      for (const std::string_view key : kUnmodelledOfPartitions) {
        if (entry.Is(key)) unmodelled_.insert(fmt::format("{} of partitions", key));
      }
    }
    return absl::OkStatus();
  }

  // The machine's reader has refused cycles, and switches that do not exist.
  absl::Status ReadSwitches(const std::vector<ConfLine>& lines) {
    std::vector<Switch>& switches = layout_.switches;
    std::vector<const ConfLine*> records;
    absl::flat_hash_map<std::string, uint32_t> indices;
    NodeBits plugged(layout_.size());
    for (const ConfLine& line : lines) {
      if (!line.front().Is("SwitchName")) continue;
      const auto index = static_cast<uint32_t>(records.size());
      indices.emplace(line.front().value, index);
      records.push_back(&line);
      Switch& added = switches.emplace_back(Switch{NodeBits(layout_.size()), 0, index});
      const ConfEntry* list = FindEntry(line, "Nodes");
      if (list == nullptr) continue;
      ASSIGN_OR_RETURN(const NodeSet ids, Find(*list));
      added.nodes = layout_.BitsOf(ids);
      if (added.nodes.Overlaps(plugged)) unmodelled_.insert("a node's second switch");
      added.nodes.Remove(plugged);
      plugged.Add(added.nodes);
      added.nodes.ForEach([&](uint32_t node) { layout_.nodes[node].leaf = index; });
    }
    for (uint32_t parent = 0; parent < records.size(); ++parent) {
      const ConfEntry* list = FindEntry(*records[parent], "Switches");
      if (list == nullptr) continue;
      ASSIGN_OR_RETURN(const std::vector<std::string> children, names_.Expand(*list));
      for (const std::string& name : children) {
        const uint32_t child = indices.at(name);
        if (switches[child].parent == child) switches[child].parent = parent;
      }
    }
    for (uint32_t first = 0; first < switches.size(); ++first) {
      for (uint32_t below = first; switches[below].parent != below;
           below = switches[below].parent) {
        Switch& above = switches[switches[below].parent];
        above.nodes.Add(switches[below].nodes);
        above.level = std::max(above.level, switches[below].level + 1);
      }
    }
    return absl::OkStatus();
  }

  const Rules& rules_;
  const MachineInfo& machine_;
  Unmodelled& unmodelled_;
  Findings repeated_findings_;  // Reading the machine has given these already.
  ConfWarnings warnings_{repeated_findings_};
  SlurmNodes names_{limits::kNodes, warnings_};
  uint32_t lines_of_nodes_ = 0;
  Layout layout_;
};

}  // namespace

std::optional<uint32_t> Layout::Distance(uint32_t one, uint32_t other) const {
  uint32_t links = 0;
  for (; one != other; ++links) {
    if (switches[one].level > switches[other].level) std::swap(one, other);
    if (switches[one].parent == one) return std::nullopt;
    one = switches[one].parent;
  }
  return links;
}

absl::StatusOr<Layout> ReadLayout(const std::vector<ConfLine>& lines, const Rules& rules,
                                  const MachineInfo& machine, Unmodelled& unmodelled) {
  return LayoutReader(rules, machine, unmodelled).Read(lines);
}

}  // namespace batchloop::slurm_model
