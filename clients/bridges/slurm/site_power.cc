#include "clients/bridges/slurm/site_power.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "simcore/formats/platforms/slurm_defaults.h"
#include "simcore/formats/platforms/slurm_records.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

// Sets `seconds` if there is such an entry.
absl::Status ReadSeconds(const ConfEntry* entry, double& seconds) {
  if (entry == nullptr) return absl::OkStatus();
  int64_t number = -1;
  if (!IsUnlimited(*entry) && !EqualIgnoringCase(entry->value, "NONE") &&
      !absl::SimpleAtoi(entry->value, &number))
    return entry->Expected("a number of seconds, or INFINITE");
  seconds = number < 0 ? kNever : std::max(1.0, static_cast<double>(number));
  return absl::OkStatus();
}

// A host of several partitions has the longest time that any of them states.
absl::Status ApplyPartitions(std::span<const PartitionHosts> partitions, const ConfEntry* exempt,
                             std::vector<PowerRules::Host>& hosts) {
  const std::vector<std::string> exempt_names =
      absl::StrSplit(exempt != nullptr ? exempt->value : "", ',');
  std::vector<double> longest(hosts.size());
  for (const auto& [line, members] : partitions) {
    double seconds = 0;
    RETURN_IF_ERROR(ReadSeconds(FindEntry(line, "SuspendTime"), seconds));
    if (std::ranges::count(exempt_names, line.front().value) > 0) seconds = kNever;
    for (const uint32_t host : members) longest[host] = std::max(longest[host], seconds);
  }
  for (size_t host = 0; host < hosts.size(); ++host) {
    if (longest[host] > 0) hosts[host].idle_time = longest[host];
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<PowerRules> ReadPowerRules(
    std::span<const ConfLine> conf, std::span<const PartitionHosts> partitions,
    const absl::flat_hash_map<std::string, uint32_t>& host_ids, std::vector<PowerRules::Host> hosts,
    DroppedKeys& dropped) {
  PowerRules rules;
  // Without both programs, Slurm saves no power.
  if (FindSetting(conf, "SuspendProgram") == nullptr ||
      FindSetting(conf, "ResumeProgram") == nullptr)
    return rules;
  double idle_time = kNever;
  RETURN_IF_ERROR(ReadSeconds(FindSetting(conf, "SuspendTime"), idle_time));
  for (PowerRules::Host& host : hosts) host.idle_time = idle_time;
  RETURN_IF_ERROR(ApplyPartitions(partitions, FindSetting(conf, "SuspendExcParts"), hosts));
  if (const ConfEntry* exempt = FindSetting(conf, "SuspendExcNodes")) {
    // A count, as in "n[1-8]:2", keeps so many idle ones up.
    const bool has_count = exempt->Mentions(":");
    ASSIGN_OR_RETURN(const std::vector<std::string> names,
                     ExpandHostList({exempt->key, has_count ? "" : exempt->value, exempt->origin}));
    const auto is_host = [&host_ids](const std::string& name) { return host_ids.contains(name); };
    if (has_count || !std::ranges::all_of(names, is_host))
      dropped.weighty.insert("counts and sets in SuspendExcNodes");
    for (const std::string& name : names) {
      if (is_host(name)) hosts[host_ids.at(name)].idle_time = kNever;
    }
  }
  const auto is_always_up = [](const PowerRules::Host& host) { return host.idle_time == kNever; };
  if (std::ranges::all_of(hosts, is_always_up)) return rules;
  RETURN_IF_ERROR(ReadSeconds(FindSetting(conf, "SuspendTimeout"), rules.suspend_timeout));
  RETURN_IF_ERROR(ReadSeconds(FindSetting(conf, "ResumeTimeout"), rules.resume_timeout));
  rules.hosts = std::move(hosts);
  const auto take_harmless = [&dropped](const char* name) {
    const auto is_it = [name](const std::string& key) { return EqualIgnoringCase(key, name); };
    return std::erase_if(dropped.harmless, is_it) > 0;
  };
  for (const char* used : {"ResumeTimeout", "SuspendExcNodes", "SuspendExcParts", "SuspendTime",
                           "SuspendTimeout", "SuspendTime of partitions"}) {
    take_harmless(used);
  }
  for (const char* unused : {"ResumeRate", "SuspendRate", "SuspendExcStates",
                             "ResumeTimeout of partitions", "SuspendTimeout of partitions"}) {
    if (take_harmless(unused)) dropped.weighty.insert(unused);
  }
  return rules;
}

}  // namespace batchloop
