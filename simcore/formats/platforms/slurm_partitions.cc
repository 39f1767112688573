#include "simcore/formats/platforms/slurm_partitions.h"

#include <fmt/ranges.h>

#include <cmath>
#include <set>

#include "simcore/base/limits.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/quantities.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

RecordKeys PartitionKeys() {
  return {
      .used = {"Nodes", "Default", "MaxTime", "DefaultTime", "MaxNodes", "DefMemPerCPU",
               "DefMemPerGPU", "DefMemPerNode", "OverSubscribe", "Exclusive", "State"},
      .left_out = {"AllowAccounts", "AllowGroups",   "AllowQos",          "Alternate",
                   "DefCpuPerGPU",  "DenyAccounts",  "DenyQos",           "ExclusiveTopo",
                   "ExclusiveUser", "LLN",           "MaxCPUsPerNode",    "MaxCPUsPerSocket",
                   "MaxMemPerCPU",  "MaxMemPerNode", "MinNodes",          "OverTimeLimit",
                   "PreemptMode",   "Priority",      "PriorityJobFactor", "PriorityTier",
                   "QOS",           "ReqResv",       "RootOnly",          "SelectTypeParameters",
                   "Topology"},
      .harmless = {"AllocNodes", "CpuBind", "DisableRootJobs", "GraceTime", "Hidden",
                   "PowerDownOnIdle", "ResumeTimeout", "SuspendTime", "SuspendTimeout",
                   "TRESBillingWeights"},
      .aliases = {{"Shared", "OverSubscribe"}}};
}

// The index of the value among `words`, or 0 if the line lacks the key.
absl::StatusOr<size_t> ChoiceIn(const ConfLine& line, std::string_view key,
                                const std::vector<std::string_view>& words) {
  const ConfEntry* entry = FindEntry(line, key);
  if (entry == nullptr) return 0;
  const std::string word = entry->value.substr(0, entry->value.find(':'));
  for (size_t index = 0; index < words.size(); ++index) {
    if (EqualIgnoringCase(word, words[index])) return index;
  }
  return entry->Expected(fmt::format("one of {}", fmt::join(words, ", ")));
}

// As in Slurm, memory for each node goes before memory for each CPU.
absl::Status ReadDefaultMemory(const ConfLine& line, Partition& partition) {
  ASSIGN_OR_RETURN(const uint64_t per_node, MemoryIn(line, "DefMemPerNode"));
  ASSIGN_OR_RETURN(const uint64_t per_core, MemoryIn(line, "DefMemPerCPU"));
  ASSIGN_OR_RETURN(const uint64_t per_gpu, MemoryIn(line, "DefMemPerGPU"));
  if (per_gpu > 0) partition.default_memory_per_gpu = per_gpu;
  if (per_node == 0 && per_core == 0) return absl::OkStatus();
  partition.default_memory_per_node = per_node;
  partition.default_memory_per_core = per_node > 0 ? 0 : per_core;
  return absl::OkStatus();
}

absl::StatusOr<double> TimeLimitIn(const ConfLine& line, std::string_view key) {
  const ConfEntry* time = FindEntry(line, key);
  if (time == nullptr || IsUnlimited(*time)) return kNever;
  const std::optional<double> seconds = ReadSlurmDuration(time->value);
  if (!seconds) return time->Expected("a time such as 90, 12:00:00 or 3-0, or UNLIMITED");
  return std::ceil(*seconds / 60) * 60;  // Slurm counts whole minutes.
}

absl::Status ReadLimits(const ConfLine& line, Partition& partition) {
  ASSIGN_OR_RETURN(partition.max_seconds, TimeLimitIn(line, "MaxTime"));
  // `scontrol show partition` prints NONE for a partition without one.
  if (const ConfEntry* usual = FindEntry(line, "DefaultTime");
      usual != nullptr && !EqualIgnoringCase(usual->value, "NONE")) {
    ASSIGN_OR_RETURN(partition.default_seconds, TimeLimitIn(line, "DefaultTime"));
  }
  if (const ConfEntry* size = FindEntry(line, "MaxNodes"); size != nullptr && !IsUnlimited(*size)) {
    ASSIGN_OR_RETURN(partition.max_nodes, CountIn(line, "MaxNodes", 0, UINT32_MAX, 0));
  }
  return absl::OkStatus();
}

absl::Status ReadSharing(const ConfLine& line, Partition& partition, ConfWarnings& warnings) {
  ASSIGN_OR_RETURN(const size_t sharing,
                   ChoiceIn(line, "OverSubscribe", {"NO", "EXCLUSIVE", "YES", "FORCE"}));
  ASSIGN_OR_RETURN(const size_t exclusive,
                   ChoiceIn(line, "Exclusive", {"NO", "NODE", "TOPO", "USER"}));
  partition.exclusive |= sharing == 1 || exclusive == 1 || exclusive == 2;
  if (sharing > 1 && !FindEntry(line, "OverSubscribe")->value.ends_with(":1"))
    warnings.LeaveOut("OverSubscribe");
  if (exclusive > 1) warnings.LeaveOut("Exclusive");
  return absl::OkStatus();
}

absl::Status ReadPartition(const ConfLine& line, SlurmNodes& nodes, Partition& partition,
                           ConfWarnings& warnings) {
  RETURN_IF_ERROR(ReadDefaultMemory(line, partition));
  RETURN_IF_ERROR(ReadLimits(line, partition));
  RETURN_IF_ERROR(ReadSharing(line, partition, warnings));
  ASSIGN_OR_RETURN(const size_t answer,
                   ChoiceIn(line, "Default", {"NO", "YES", "FALSE", "TRUE", "0", "1"}));
  partition.is_default = answer % 2 == 1;
  ASSIGN_OR_RETURN(const size_t state,
                   ChoiceIn(line, "State", {"UP", "DOWN", "DRAIN", "INACTIVE"}));
  if (state > 0) {
    warnings.Warn(
        "state of " + partition.name, FindEntry(line, "State")->origin,
        fmt::format("the partition {} is not UP, so it runs no job", Quoted(partition.name)));
  } else if (const ConfEntry* list = FindEntry(line, "Nodes")) {
    ASSIGN_OR_RETURN(partition.nodes, nodes.Find(*list));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<Partition>> ReadSlurmPartitions(std::span<const ConfLine> conf,
                                                           const ConfLine& settings,
                                                           SlurmNodes& nodes,
                                                           ConfWarnings& warnings) {
  const ConfEntry* selection = FindEntry(settings, "SelectType");
  Partition usual{.exclusive = selection != nullptr && selection->Mentions("linear")};
  RETURN_IF_ERROR(ReadDefaultMemory(settings, usual));

  RecordReader records(PartitionKeys(), warnings);
  std::vector<Partition> partitions;
  std::set<std::string> names;
  std::optional<size_t> default_index;
  for (const ConfLine& line : conf) {
    const ConfEntry& name = line.front();
    if (!name.Is("PartitionName")) continue;
    const std::optional<ConfLine> attributes = records.Read(line);
    if (!attributes) continue;
    if (name.value.empty() || !names.insert(name.value).second)
      return name.Expected("a name that no other partition has");
    if (partitions.size() == kMaxPartitions)
      return PastLimit(name.origin + ": the machine is", "{} partitions", kMaxPartitions);
    Partition& partition = partitions.emplace_back(usual);
    partition.name = name.value;
    RETURN_IF_ERROR(ReadPartition(*attributes, nodes, partition, warnings));
    // Of several defaults, Slurm takes the last.
    if (std::exchange(partition.is_default, false)) default_index = partitions.size() - 1;
  }
  if (default_index) partitions[*default_index].is_default = true;
  return partitions;
}

}  // namespace batchloop
