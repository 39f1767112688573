#include "simcore/formats/platforms/topology_reader.h"

#include <algorithm>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/status.h"

namespace batchloop {
namespace {

using Keys = std::vector<std::string_view>;
using Kind = Topology::Kind;

constexpr std::string_view kKinds[] = {"fat_tree", "dragonfly", "reconfigurable_dragonfly"};
constexpr std::string_view kRoutings[] = {"minimal", "non_minimal"};
constexpr std::string_view kPresetNames[] = {"frontera", "theta"};
// docs/networks.md tells which figures are published and which are fitted.
constexpr const char* kPresets[] = {
    R"({"topology": "fat_tree", "nodes": 8368, "cores": 56, "flops": 86.4e9, "nodes_per_switch": 44,
        "host_bandwidth": "100Gbps", "host_latency": "0.6us", "uplinks": 18, "core_switches": 6,
        "link_bandwidth": "200Gbps", "link_latency": "0.3us",
        "offload": {"overhead": "1.6us", "streaming_overhead": "10.6us", "combine_time": "0.55us"}})",
    R"({"topology": "dragonfly", "nodes": 4392, "cores": 64, "flops": 41.6e9, "nodes_per_switch": 4,
        "nodes_per_group": 384, "ports_per_group": 528, "host_bandwidth": "16GBps",
        "host_latency": "0.65us", "link_bandwidth": "4.7GBps", "link_latency": "0.9us"})"};

struct Quantity {
  const char* expected;
  double least;
  double most;
  std::vector<std::pair<std::string_view, double>> units;
};

const Quantity& Bandwidth() {
  static const auto* const bandwidth =
      new Quantity{R"(bytes a second from 1 to 1e24, or such as "12.5GBps" or "100Gbps")",
                   1,
                   1e24,
                   {{"Bps", 1}, {"B/s", 1}, {"bps", 0.125}, {"b/s", 0.125}, {"bit/s", 0.125}}};
  return *bandwidth;
}

const Quantity& Time() {
  static const auto* const time =
      new Quantity{R"(seconds from 0 to 1e6, or such as "1.5us")", 0, 1e6, {{"s", 1}}};
  return *time;
}

const Quantity& Speed() {
  static const auto* const speed = new Quantity{
      R"(flops a second from 1 to 1e24, or such as "1Tf")", 1, 1e24, {{"f", 1}, {"flops", 1}}};
  return *speed;
}

std::optional<double> WithUnit(const std::string& written, const Quantity& quantity) {
  constexpr std::pair<std::string_view, double> kPrefixes[] = {
      {"", 1},    {"n", 1e-9}, {"u", 1e-6}, {"µ", 1e-6}, {"m", 1e-3},
      {"k", 1e3}, {"M", 1e6},  {"G", 1e9},  {"T", 1e12}};
  const std::string text = absl::StrReplaceAll(written, {{" ", ""}});
  double number = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  for (const auto& [prefix, factor] : kPrefixes) {
    for (const auto& [unit, size] : quantity.units) {
      if (error == std::errc() && rest == fmt::format("{}{}", prefix, unit))
        return number * factor * size;
    }
  }
  return std::nullopt;
}

double ReadQuantity(const JsonValue& given, const Quantity& quantity) {
  std::optional<double> number = given.NumberIfAny();
  if (!number && given.is_string()) number = WithUnit(given.Text(), quantity);
  if (number && *number >= quantity.least && *number <= quantity.most) return *number;
  given.Expected(quantity.expected);
  return quantity.least;
}

// Reads the keys that an object has over the values so far.
class Fields {
 public:
  Fields(const JsonValue& object, Keys known) : object_(object), known_(std::move(known)) {}

  void Count(std::string_view key, uint32_t& value, uint32_t least = 1,
             uint32_t most = limits::kNodes) {
    known_.push_back(key);
    value = object_[key].Count(least, most, value);
  }

  void Number(std::string_view key, double& value, double least, double most) {
    known_.push_back(key);
    value = object_[key].Number(least, most, value);
  }

  void Measure(std::string_view key, double& value, const Quantity& quantity) {
    known_.push_back(key);
    if (const JsonValue given = object_[key]; given.present())
      value = ReadQuantity(given, quantity);
  }

  // One value may stand for a list of one.
  void Measures(std::string_view key, std::vector<double>& values, const Quantity& quantity) {
    known_.push_back(key);
    const JsonValue given = object_[key];
    if (!given.present()) return;
    values.clear();
    const auto add = [&](const JsonValue& item) { values.push_back(ReadQuantity(item, quantity)); };
    given.is_array() ? given.ForEachElement(add) : add(given);
  }

  void Finish() const { object_.ExpectKeys(known_); }

 private:
  const JsonValue& object_;
  Keys known_;
};

void ReadOffload(const JsonValue& value, std::optional<OffloadSpec>& offload) {
  if (!value.is_object() && !value.Flag(offload.has_value())) return offload.reset();
  OffloadSpec& spec = offload ? *offload : offload.emplace();
  if (!value.is_object()) return;
  Fields fields(value, {});
  fields.Count("trees", spec.trees, 0, 1000);
  fields.Count("streaming_trees", spec.streaming_trees, 0, 1000);
  fields.Number("small_bytes", spec.small_bytes, 0, 1e15);
  fields.Number("efficiency", spec.efficiency, 0.001, 1);
  fields.Measure("overhead", spec.overhead, Time());
  fields.Measure("streaming_overhead", spec.streaming_overhead, Time());
  fields.Measure("combine_time", spec.combine_time, Time());
  fields.Measure("in_node_time", spec.in_node_time, Time());
  fields.Finish();
}

void ReadOver(const JsonValue& root, Topology& machine, bool has_kind) {
  if (!has_kind || root["topology"].present())
    machine.kind = static_cast<Kind>(ChooseLoosely(root["topology"], kKinds));
  Fields fields(root, {"preset", "topology", machine.is_dragonfly() ? "routing" : "offload"});
  fields.Count("nodes", machine.nodes);
  fields.Count("cores", machine.cores);
  fields.Count("gpus", machine.gpus, 0, limits::kGpusPerNode);
  fields.Count("nodes_per_switch", machine.nodes_per_switch);
  fields.Count("nodes_per_group", machine.nodes_per_group);
  fields.Measure("flops", machine.flops, Speed());
  fields.Count("sockets", machine.memory.sockets, 1, limits::kSockets);
  fields.Measures("memory_bandwidth", machine.memory.socket_bandwidths, Bandwidth());
  fields.Measure("core_memory_bandwidth", machine.memory.core_bandwidth, Bandwidth());
  fields.Measure("host_bandwidth", machine.host_bandwidth, Bandwidth());
  fields.Measure("link_bandwidth", machine.link_bandwidth, Bandwidth());
  fields.Measure("read_bandwidth", machine.read_bandwidth, Bandwidth());
  fields.Measure("write_bandwidth", machine.write_bandwidth, Bandwidth());
  fields.Measure("host_latency", machine.host_latency, Time());
  fields.Measure("link_latency", machine.link_latency, Time());
  fields.Measure("call_overhead", machine.call_overhead, Time());
  if (machine.is_dragonfly()) {
    uint32_t groups = 0;
    fields.Count("groups", groups, 1, limits::kGroups);
    if (groups > 0 && !root["nodes"].present())
      machine.nodes = std::min<uint64_t>(uint64_t{groups} * machine.nodes_per_group, UINT32_MAX);
    if (groups > 0 && machine.nodes_per_group > 0 && groups != machine.num_groups() &&
        machine.nodes <= limits::kNodes)
      root["groups"].Expected(fmt::format("{}, which the nodes fill", machine.num_groups()));
    fields.Count("ports_per_group", machine.ports_per_group, 1, limits::kPortsPerGroup);
    fields.Measure("rewiring_delay", machine.rewiring_delay, Time());
    if (root["routing"].present())
      machine.non_minimal = ChooseLoosely(root["routing"], kRoutings) == 1;
    machine.offload.reset();
  } else {
    if (root["oversubscription"].present()) machine.uplinks = 0;
    fields.Count("uplinks", machine.uplinks);
    fields.Number("oversubscription", machine.oversubscription, 0.001, 1e6);
    fields.Number("group_oversubscription", machine.group_oversubscription, 0.001, 1e6);
    fields.Count("core_switches", machine.core_switches, 1, 1000);
    if (root["oversubscription"].present() && root["uplinks"].present())
      root.Fail(R"(expected "uplinks" or "oversubscription", not both)");
    ReadOffload(root["offload"], machine.offload);
  }
  fields.Finish();
}

absl::Status Complete(Topology& machine, uint32_t max_nodes) {
  if (machine.is_dragonfly() && machine.nodes_per_group == 0)
    return BadInput(R"(expected "nodes_per_group")");
  if (machine.nodes == 0) return BadInput(R"(expected "nodes")");
  if (machine.nodes > max_nodes)
    return PastLimit("the machine is", "{} nodes (--max-nodes)", max_nodes);
  if (machine.nodes_per_switch == 0)
    machine.nodes_per_switch =
        machine.nodes_per_group > 0 ? machine.nodes_per_group : machine.nodes;
  if (machine.nodes_per_group % machine.nodes_per_switch != 0)
    return BadInput("nodes_per_group: expected a multiple of {}, the nodes_per_switch",
                    machine.nodes_per_switch);
  if (machine.num_switches() > limits::kPlatformHosts)
    return PastLimit("the machine is", "{} switches", limits::kPlatformHosts);
  if (!machine.is_dragonfly()) return absl::OkStatus();

  const uint32_t others = machine.num_groups() - 1;
  if (others >= limits::kGroups) return PastLimit("the dragonfly is", "{} groups", limits::kGroups);
  if (machine.ports_per_group == 0) machine.ports_per_group = std::max(1U, others);
  if (machine.ports_per_group < others)
    return BadInput("ports_per_group: expected at least {}, one for each other group", others);
  if (machine.non_minimal && machine.kind == Kind::kReconfigurableDragonfly)
    return BadInput("routing: expected minimal, since a detour would cross other jobs' ports");
  return absl::OkStatus();
}

}  // namespace

Topology ReadTopology(const JsonValue& root) {
  Topology machine;
  const JsonValue preset = root["preset"];
  if (preset.present()) {
    const JsonDocument document({"the preset", kPresets[preset.Choice(kPresetNames)]},
                                root.findings());
    ReadOver(document.root(), machine, false);
  }
  ReadOver(root, machine, preset.present());
  if (const absl::Status status = Complete(machine, root.findings().limits().nodes); !status.ok())
    root.Fail(status);
  return machine;
}

}  // namespace batchloop
