#include "simcore/local/watts_input.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <optional>

#include "simcore/formats/text/host_list.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/quantities.h"
#include "simcore/model/status.h"
#include "simcore/model/watts_text.h"

namespace batchloop {

namespace {

constexpr size_t kMostWattsRules = 100;
// A transition has a speed, so it cannot take no time at all.
constexpr double kShortestTransition = 1e-3;

enum WattsKey : uint8_t { kIdle, kBusy, kOff, kGpuIdle, kGpuBusy, kSleep, kSleepTime, kWakeTime };
constexpr std::array<std::string_view, 8> kWattsKeys = {
    "idle", "busy", "off", "gpu_idle", "gpu_busy", "sleep", "sleep_time", "wake_time"};
using WattsValues = std::array<std::optional<double>, kWattsKeys.size()>;

struct WattsRule {
  NodeSet nodes;
  WattsValues values;
};

std::string WithoutBlanks(std::string_view text) {
  return std::string(absl::StripAsciiWhitespace({text.data(), text.size()}));
}

absl::StatusOr<WattsValues> ParseWattsValues(const std::string& list) {
  WattsValues values;
  for (const auto item : absl::StrSplit(list, ',', absl::SkipWhitespace())) {
    const std::pair<std::string, std::string> pair = absl::StrSplit(item, absl::MaxSplits('=', 1));
    const std::string key =
        absl::StrReplaceAll(absl::AsciiStrToLower(WithoutBlanks(pair.first)), {{"-", "_"}});
    const size_t index = std::ranges::find(kWattsKeys, key) - kWattsKeys.begin();
    if (index == kWattsKeys.size()) {
      return BadInput("expected KEY=VALUE as in idle=100,busy=350, with the keys {}; found {}",
                      fmt::join(kWattsKeys, ", "), Quoted(std::string(item)));
    }
    if (values[index]) return BadInput("{} is given twice for the same nodes", key);
    const std::string text = WithoutBlanks(pair.second);
    const absl::StatusOr<double> value =
        index >= kSleepTime ? ParseDuration(text) : ParseWatts(text);
    RETURN_IF_ERROR(WithContext(key, value.status()));
    if (*value > limits::kSeconds) return PastLimit(key + " is", "{} s", limits::kSeconds);
    values[index] = *value;
  }
  if (values == WattsValues{}) return BadInput("expected watts such as idle=100,busy=350");
  return values;
}

absl::StatusOr<NodeSet> HostsNamed(const Machine& machine, const std::string& list) {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, ExpandHosts(list));
  absl::flat_hash_set<std::string> missing(names.begin(), names.end());
  NodeList nodes;
  for (uint32_t node = 0; node < machine.num_nodes() && !missing.empty(); ++node) {
    if (missing.erase(machine.NameOf(ResourceId{node})) > 0) nodes.Append({node, node + 1});
  }
  const auto unknown = std::ranges::find_if(
      names, [&missing](const std::string& name) { return missing.contains(name); });
  if (unknown == names.end() && !names.empty()) return NodeSet(nodes);
  return BadInput("{} has no partition, feature, GPU type or host {}", machine.name(),
                  Quoted(names.empty() ? list : *unknown));
}

// `name` may begin with its kind, as in "partition gpu".
absl::StatusOr<NodeSet> NodesCalled(const Machine& machine, const std::string& name) {
  std::map<std::string, NodeSet> meanings;
  const auto offer = [&](const std::string& kind, const std::string& own, const NodeSet& nodes) {
    if (name == own || name == kind + " " + own) meanings[kind + " " + own].Add(nodes);
  };
  for (const Partition& partition : machine.info().partitions)
    offer("partition", partition.name, partition.nodes);
  for (const NodeGroup& group : machine.info().groups) {
    for (const std::string& feature : group.features) offer("feature", feature, group.nodes);
    for (const std::string& type : GpuTypesIn(group.gpu_type)) offer("gpu", type, group.nodes);
  }
  if (meanings.empty()) return HostsNamed(machine, name);
  const auto& [first, nodes] = *meanings.begin();
  for (const auto& [other, other_nodes] : meanings) {
    if (other_nodes != nodes)
      return BadInput("{} can mean different nodes; write {} or {}", Quoted(name), Quoted(first),
                      Quoted(other));
  }
  return nodes;
}

// Those for all nodes come first, wherever they stand.
absl::StatusOr<std::vector<WattsRule>> ParseWattsRules(const Machine& machine,
                                                       const std::string& text) {
  std::vector<WattsRule> general;
  std::vector<WattsRule> named;
  for (const auto part : absl::StrSplit(text, ';', absl::SkipWhitespace())) {
    if (general.size() + named.size() == kMostWattsRules)
      return PastLimit("it is", "{} parts", kMostWattsRules);
    const std::string rule(part);
    const size_t equals = rule.find('=');
    const size_t colon = equals == std::string::npos ? equals : rule.rfind(':', equals);
    const bool has_name = colon != std::string::npos;
    ASSIGN_OR_RETURN(const WattsValues values,
                     ParseWattsValues(has_name ? rule.substr(colon + 1) : rule));
    if (has_name) {
      ASSIGN_OR_RETURN(NodeSet nodes, NodesCalled(machine, WithoutBlanks(rule.substr(0, colon))));
      named.push_back({std::move(nodes), values});
    } else {
      general.push_back({NodeSet(NodeRange{0, machine.num_nodes()}), values});
    }
  }
  general.insert(general.end(), named.begin(), named.end());
  if (general.empty()) return BadInput("expected watts such as idle=100,busy=350");
  return general;
}

// What is not given stays as the platform has it.
absl::Status ApplyWatts(const WattsValues& values, HostKind& kind) {
  PowerProfile& power = kind.power;
  if (values == WattsValues{} && !power.states.empty()) return absl::OkStatus();
  if (power.states.size() > 1)
    return BadInput("it has several power states, whose watts only its platform can give");
  if (power.states.empty()) {
    if (!values[kIdle] || !values[kBusy]) return BadInput("expected both idle= and busy= for it");
    power.states = {{PowerRole::kComputing, kind.flops_per_second}};
  }
  PowerState& working = power.states.front();
  if (const std::optional<double> idle = values[kIdle])
    working.idle_watts = working.least_busy_watts = *idle;
  working.full_watts = values[kBusy].value_or(working.full_watts);
  power.off_watts = values[kOff].value_or(power.off_watts);
  power.gpu_idle_watts = values[kGpuIdle].value_or(power.gpu_idle_watts);
  power.gpu_busy_watts = values[kGpuBusy].value_or(power.gpu_busy_watts);
  if (working.full_watts < working.idle_watts)
    return BadInput("expected busy= to be at least idle=, since it includes that");
  if (power.gpu_busy_watts < power.gpu_idle_watts)
    return BadInput("expected gpu_busy= to be at least gpu_idle=");
  if (!values[kSleep] && !values[kSleepTime] && !values[kWakeTime]) return absl::OkStatus();
  const std::optional<double> sleep = values[kSleep];
  const std::optional<double> wake_time = values[kWakeTime];
  if (!sleep || !wake_time) return BadInput("to sleep, it needs both sleep= and wake_time=");
  const double idle = working.idle_watts + kind.gpus * power.gpu_idle_watts;
  const auto transition = [idle](double seconds) {
    return PowerState{PowerRole::kTransition, 1 / std::max(seconds, kShortestTransition), idle,
                      idle, idle};
  };
  power.states.push_back(
      {PowerRole::kSleep, 0, *sleep, *sleep, *sleep, /*going_off=*/2, /*going_on=*/3});
  power.states.push_back(transition(values[kSleepTime].value_or(0)));
  power.states.push_back(transition(*wake_time));
  return absl::OkStatus();
}

// A later rule overrides an earlier one, key by key.
WattsValues WattsOfNode(std::span<const WattsRule> rules, uint32_t node) {
  WattsValues values;
  for (const WattsRule& rule : rules) {
    if (!rule.nodes.Contains(NodeSet(NodeRange{node, node + 1}))) continue;
    for (size_t key = 0; key < values.size(); ++key) {
      if (rule.values[key]) values[key] = rule.values[key];
    }
  }
  return values;
}

absl::StatusOr<MachineParts> PartsWithWatts(const Machine& machine, const std::string& text) {
  ASSIGN_OR_RETURN(const std::vector<WattsRule> rules, ParseWattsRules(machine, text));
  std::vector<uint32_t> ends;
  for (const HostRun& run : machine.parts().runs) ends.push_back(run.end);
  for (const WattsRule& rule : rules) {
    for (const NodeRange range : rule.nodes.ranges())
      ends.insert(ends.end(), {range.begin, range.end});
  }
  std::ranges::sort(ends);

  MachineParts parts = machine.parts();
  parts.kinds.clear();
  parts.runs.clear();
  std::map<std::pair<uint32_t, WattsValues>, uint32_t> kinds;
  uint32_t begin = 0;
  for (const uint32_t end : ends) {
    if (end == begin) continue;
    HostRun run = machine.RunOf(HostId{begin});
    const WattsValues values = WattsOfNode(rules, begin);
    const auto [kind, added] = kinds.try_emplace({run.kind, values}, parts.kinds.size());
    if (added) parts.kinds.push_back(machine.KindOf(run));
    if (added && begin < machine.num_nodes()) {
      RETURN_IF_ERROR(WithContext("node " + Quoted(machine.NameOf(ResourceId{begin})),
                                  ApplyWatts(values, parts.kinds.back())));
    }
    run.kind = kind->second;
    run.end = begin = end;
    parts.runs.push_back(run);
  }
  return parts;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Machine>> WithWatts(const Machine& hosts,
                                                         std::string_view watts) {
  absl::StatusOr<MachineParts> parts = PartsWithWatts(hosts, std::string(watts));
  RETURN_IF_ERROR(WithContext("--watts", parts.status()));
  return std::make_shared<const Machine>(*std::move(parts));
}

void WarnOfOddWatts(const Machine& hosts, const Scenario& scenario,
                    std::vector<std::string>& warnings) {
  const ScenarioSpec& options = scenario.options;
  if (options.machine.watts.empty()) return;
  const std::vector<NodeGroup>& groups = hosts.info().groups;
  const auto has_gpu_watts = [](const NodeGroup& group) { return group.power.gpu_busy_watts > 0; };
  const auto uses_gpu_watts = [&](const NodeGroup& group) {
    return group.gpus > 0 && has_gpu_watts(group);
  };
  if (std::ranges::none_of(groups, uses_gpu_watts) && std::ranges::any_of(groups, has_gpu_watts))
    warnings.emplace_back("--watts: gpu_idle and gpu_busy are not used: those nodes have no GPUs");
  if (std::ranges::any_of(groups, uses_gpu_watts) && options.machine.allocate == Allocate::kCores)
    warnings.emplace_back(
        "--watts: gpu_busy is not used: where cores are allocated, GPUs are idle");
  const Workload& workload = scenario.workload;
  const bool has_size_of_log = options.platform.empty() && options.config.empty() &&
                               (options.nodes == 0 || options.nodes == workload.machine_size);
  if (has_size_of_log && options.machine.cores == 0 && workload.machine_size > 0 &&
      workload.counts_cpus && !workload.has_one_cpu_per_node) {
    warnings.push_back(fmt::format(
        "--watts: each CPU of {} is a node, and draws these watts; --cores gives larger nodes",
        workload.file));
  }
}

}  // namespace batchloop
