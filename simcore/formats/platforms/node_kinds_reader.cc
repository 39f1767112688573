#include "simcore/formats/platforms/node_kinds_reader.h"

#include <algorithm>
#include <map>

#include "simcore/formats/text/spelling.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

using Quantity = MachineFields::Quantity;

constexpr double kMaxWatts = 1e9;
constexpr size_t kLongestNames = 4096;

// From a list, or from one text with commas.
std::vector<std::string> ReadNames(const JsonValue& value) {
  std::string text;
  const auto add = [&text](const JsonValue& item) { text += item.Text() + ","; };
  value.is_array() ? value.ForEachElement(add) : add(value);
  if (text.size() <= kLongestNames) return SplitNames(text);
  value.Fail(PastLimit("the names are", "{} characters", kLongestNames));
  return {};
}

void ReadWatts(const JsonValue& value, NodeWatts& watts) {
  MachineFields fields(value, {});
  fields.Number("idle", watts.idle, 0, kMaxWatts);
  fields.Number("busy", watts.busy, 0, kMaxWatts);
  fields.Number("off", watts.off, 0, kMaxWatts);
  fields.Number("gpu_idle", watts.gpu_idle, 0, kMaxWatts);
  fields.Number("gpu_busy", watts.gpu_busy, 0, kMaxWatts);
  fields.Finish();
  if (watts.busy < watts.idle) value["busy"].Expected("at least the idle watts");
  if (watts.gpu_busy < watts.gpu_idle) value["gpu_busy"].Expected("at least those of gpu_idle");
}

void ReadPartitionLimits(const JsonValue& value, Partition& partition) {
  MachineFields fields(value, {});
  partition.is_default = fields.Take("default").Flag(false);
  partition.exclusive = fields.Take("exclusive").Flag(false);
  partition.max_seconds = fields.Take("max_time").Seconds(kNever);
  partition.default_seconds = fields.Take("default_time").Seconds(kNever);
  fields.Count("max_nodes", partition.max_nodes);
  fields.Memory("default_memory_per_core", partition.default_memory_per_core);
  fields.Memory("default_memory_per_node", partition.default_memory_per_node);
  fields.Memory("default_memory_per_gpu", partition.default_memory_per_gpu);
  fields.Finish();
  if (partition.default_memory_per_core > 0 && partition.default_memory_per_node > 0)
    value.Fail("expected a default memory for each core or for each node, not both");
}

class KindsReader {
 public:
  Inventory Read(const JsonValue& root, const NodeKind& usual, uint32_t nodes) {
    const JsonValue kinds = root["node_kinds"];
    if (kinds.present()) {
      kinds.ForEachElement([&](const JsonValue& value) { AddKind(value, usual); });
      if (inventory_.kinds.empty()) kinds.Expected("at least one kind of node");
    } else {
      inventory_.kinds.emplace_back(usual).nodes = NodeSet(NodeRange{0, nodes});
    }
    if (const JsonValue partitions = root["partitions"]; partitions.present()) {
      partitions.ForEachMember(
          [this](const std::string& name, const JsonValue& value) { Describe(name, value); });
      if (std::ranges::count_if(inventory_.partitions, &Partition::is_default) > 1)
        partitions.Fail("expected at most one default");
    }
    return std::move(inventory_);
  }

 private:
  void AddKind(const JsonValue& value, NodeKind kind) {
    MachineFields fields(value, {});
    const uint32_t count = fields.Take("count").Count(1, limits::kNodes);
    const JsonValue partitions = fields.Take("partitions");
    ReadNodeFields(fields, kind);
    fields.Finish();
    if (inventory_.kinds.size() == kMaxNodeKinds || end_ + count > limits::kNodes) {
      return value.Fail(
          PastLimit("the machine is", "{} kinds or {} nodes", kMaxNodeKinds, limits::kNodes));
    }
    kind.nodes = NodeSet(NodeRange{end_, end_ + count});
    end_ += count;
    if (partitions.present()) {
      for (const std::string& name : ReadNames(partitions)) {
        const auto [entry, added] = indices_.try_emplace(name, indices_.size());
        if (added) inventory_.partitions.push_back({name});
        inventory_.partitions[entry->second].nodes.Add(kind.nodes);
      }
      if (indices_.size() > kMaxPartitions)
        value.Fail(PastLimit("the machine is", "{} partitions", kMaxPartitions));
    }
    inventory_.kinds.push_back(std::move(kind));
  }

  void Describe(const std::string& name, const JsonValue& value) {
    const auto found = indices_.find(name);
    if (found != indices_.end())
      return ReadPartitionLimits(value, inventory_.partitions[found->second]);
    value.Fail(fmt::format(R"(expected one of the "node_kinds" to have {} among its "partitions")",
                           Quoted(name)));
  }

  Inventory inventory_;
  uint32_t end_ = 0;
  std::map<std::string, size_t> indices_;  // of the partitions
};

}  // namespace

void ReadNodeFields(MachineFields& fields, NodeKind& kind) {
  fields.Count("cores", kind.cores);
  fields.Measure("flops", kind.flops, Quantity::kSpeed);
  fields.Memory("memory", kind.memory_bytes);
  fields.Count("sockets", kind.memory.sockets, 1, limits::kSockets);
  fields.Measures("memory_bandwidth", kind.memory.socket_bandwidths, Quantity::kBandwidth);
  fields.Measure("core_memory_bandwidth", kind.memory.core_bandwidth, Quantity::kBandwidth);
  fields.Count("gpus", kind.gpus, 0, limits::kGpusPerNode);
  fields.Measure("gpu_flops", kind.gpu_flops, Quantity::kSpeed);
  if (const JsonValue type = fields.Take("gpu_type"); type.present()) {
    const std::vector<std::string> names = ReadNames(type);
    if (names.size() != 1) type.Expected(R"(one name, such as "a100")");
    kind.gpu_type = names.empty() ? "" : names.front();
  }
  if (const JsonValue features = fields.Take("features"); features.present())
    kind.features = ReadNames(features);
  if (const JsonValue watts = fields.Take("watts"); watts.present())
    ReadWatts(watts, kind.watts ? *kind.watts : kind.watts.emplace());
}

Inventory ReadNodeKinds(const JsonValue& root, const NodeKind& usual, uint32_t nodes) {
  return KindsReader().Read(root, usual, nodes);
}

}  // namespace batchloop
