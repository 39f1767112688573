#include "simcore/formats/platforms/slurm_nodes.h"

#include <algorithm>

#include "simcore/base/limits.h"
#include "simcore/formats/platforms/gpu_tally.h"
#include "simcore/formats/platforms/slurm_hardware.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

constexpr size_t kMaxRangesFound = 10'000'000;

enum class NodeState : uint8_t { kUp, kDown, kDrained, kFuture };

absl::StatusOr<NodeState> StateIn(const ConfLine& line, NodeState fallback) {
  constexpr std::pair<std::string_view, NodeState> kStates[] = {
      {"UNKNOWN", NodeState::kUp},    {"IDLE", NodeState::kUp},
      {"CLOUD", NodeState::kUp},      {"DOWN", NodeState::kDown},
      {"DRAIN", NodeState::kDrained}, {"DRAINED", NodeState::kDrained},
      {"FAIL", NodeState::kDrained},  {"FAILING", NodeState::kDrained},
      {"FUTURE", NodeState::kFuture}};
  const ConfEntry* entry = FindEntry(line, "State");
  if (entry == nullptr) return fallback;
  for (const auto& [word, state] : kStates) {
    if (EqualIgnoringCase(entry->value, word)) return state;
  }
  return entry->Expected("UNKNOWN, CLOUD, DOWN, DRAIN, FAIL, FAILING or FUTURE");
}

void NoteState(NodeState state, const NodeSet& nodes, Inventory& inventory) {
  if (state != NodeState::kUp)
    (state == NodeState::kDrained ? inventory.drained : inventory.down).Add(nodes);
}

std::string NameOfFeatureSet(const std::string& feature) { return "feature{" + feature + "}"; }

// What gres.conf says of the GPUs of a node.
struct Devices {
  uint64_t count = 0;  // 0 if it is not stated
  GpuTally typed;
  std::string origin;

  void Add(const ConfEntry* type, uint64_t more, const std::string& line) {
    count += more;
    if (type != nullptr) typed.Add(type->value, more);
    if (origin.empty()) origin = line;
  }
};

}  // namespace

absl::Status SlurmNodes::Read(std::span<const ConfLine> conf, std::span<const ConfLine> gres,
                              Inventory& inventory) {
  RecordReader records(NodeKeys(), warnings_);
  for (const ConfLine& line : conf) {
    if (!line.front().Is("NodeName")) continue;
    if (FindEntry(line, "Name") != nullptr) {
      return BadInput("{}: this is a line of a gres.conf; expected the slurm.conf beside it",
                      line.front().origin);
    }
    if (const std::optional<ConfLine> attributes = records.Read(line))
      RETURN_IF_ERROR(AddNodes(line.front(), *attributes, inventory));
  }
  sets_["ALL"] = NodeSet(NodeRange{0, static_cast<uint32_t>(kind_of_node_.size())});
  RETURN_IF_ERROR(AddGpuTypes(gres, inventory));
  GatherKinds(inventory);
  for (const ConfLine& line : conf) {
    if (line.front().Is("NodeSet")) RETURN_IF_ERROR(AddNodeSet(line));
    if (!line.front().Is("DownNodes")) continue;
    ASSIGN_OR_RETURN(const NodeSet nodes, Find(line.front()));
    ASSIGN_OR_RETURN(const NodeState state, StateIn(line, NodeState::kDown));
    NoteState(state, nodes, inventory);
  }
  return absl::OkStatus();
}

absl::Status SlurmNodes::AddNodes(const ConfEntry& list, const ConfLine& attributes,
                                  Inventory& inventory) {
  ASSIGN_OR_RETURN(const NodeKind kind, ReadSlurmHardware(attributes, warnings_));
  ASSIGN_OR_RETURN(const uint32_t index, IndexOf(kind, list.origin));
  ASSIGN_OR_RETURN(const NodeState state, StateIn(attributes, NodeState::kUp));
  ASSIGN_OR_RETURN(std::vector<std::string> names, Expand(list));
  if (names.empty()) return list.Expected("names such as n[01-16]");
  if (sets_.size() + names.size() > limits::kPlatformHosts)
    return PastLimit(list.origin + ": the machine is", "{} hosts", limits::kPlatformHosts);
  for (std::string& name : names) {
    if (EqualIgnoringCase(name, "ALL")) return list.Expected("a name other than ALL");
    if (name.find_first_of("=\"") != std::string::npos)
      return list.Expected("names without \"=\" or quotes in them");
    const auto [entry, added] = sets_.try_emplace(name);
    if (!added) return BadInput("{}: there is a node {} already", list.origin, Quoted(name));
    // Lists may name such a node, but it is no part of the machine yet.
    if (state == NodeState::kFuture) continue;
    const auto id = static_cast<uint32_t>(kind_of_node_.size());
    if (id == max_nodes_)
      return PastLimit(list.origin + ": the machine is", "{} nodes (--max-nodes)", max_nodes_);
    entry->second = NodeSet(NodeRange{id, id + 1});
    NoteState(state, entry->second, inventory);
    kind_of_node_.push_back(index);
    inventory.names.push_back(std::move(name));
  }
  return absl::OkStatus();
}

// Slurm schedules by the counts in slurm.conf, so gres.conf only adds the types that those lack.
absl::Status SlurmNodes::AddGpuTypes(std::span<const ConfLine> gres, const Inventory& inventory) {
  Devices of_all;
  std::map<uint32_t, Devices> of_node;
  for (const ConfLine& line : gres) {
    const ConfEntry* name = FindEntry(line, "Name");
    if (name == nullptr || !EqualIgnoringCase(name->value, "gpu")) continue;
    if (FindEntry(line, "Cores") != nullptr) warnings_.LeaveOut("Cores in gres.conf");
    constexpr size_t kLongestType = 255;
    const ConfEntry* type = FindEntry(line, "Type");
    if (type != nullptr && type->value.size() > kLongestType)
      return type->Expected("a name such as a100");
    uint64_t count = 0;
    if (const ConfEntry* files = FindEntry(line, "File")) {
      ASSIGN_OR_RETURN(const std::vector<std::string> paths, Expand(*files));
      count = paths.size();
    }
    ASSIGN_OR_RETURN(count, CountIn(line, "Count", 0, limits::kGpusPerNode, count));
    const ConfEntry* list = FindEntry(line, "NodeName");
    if (list == nullptr) {
      of_all.Add(type, count, name->origin);
      continue;
    }
    ASSIGN_OR_RETURN(const std::vector<std::string> names, Expand(*list));
    for (const std::string& node : names) {
      if (const auto found = sets_.find(node); found != sets_.end() && found->second.size() == 1)
        of_node[found->second.ranges().front().begin].Add(type, count, name->origin);
    }
  }
  for (uint32_t id = 0; id < kind_of_node_.size(); ++id) {
    const NodeKind& kind = kinds_[kind_of_node_[id]];
    const auto own = of_node.find(id);
    if (own == of_node.end() && kind.gpus == 0) continue;
    const Devices& devices = own != of_node.end() ? own->second : of_all;
    if (devices.count != kind.gpus && (devices.count > 0 || kind.gpus == 0)) {
      warnings_.Warn(
          "GPU counts", devices.origin,
          fmt::format("the node {} keeps the {} GPUs that its Gres in slurm.conf gives it",
                      Quoted(inventory.names[id]), kind.gpus));
    }
    if (kind.gpus == 0 || !kind.gpu_type.empty()) continue;
    NodeKind typed = kind;
    typed.gpu_type = devices.typed.Types(devices.origin, warnings_);
    ASSIGN_OR_RETURN(kind_of_node_[id], IndexOf(typed, devices.origin));
  }
  return absl::OkStatus();
}

absl::StatusOr<uint32_t> SlurmNodes::IndexOf(const NodeKind& kind, const std::string& origin) {
  const auto [entry, added] = kind_indices_.try_emplace(
      Hardware{kind.cores, kind.memory_bytes, kind.gpus, kind.gpu_type, kind.features},
      kinds_.size());
  if (added) kinds_.push_back(kind);
  if (kinds_.size() <= kMaxNodeKinds) return entry->second;
  return PastLimit(origin + ": the machine is", "{} kinds of node", kMaxNodeKinds);
}

void SlurmNodes::GatherKinds(Inventory& inventory) {
  inventory.kinds = kinds_;
  for (uint32_t id = 0; id < kind_of_node_.size(); ++id)
    inventory.kinds[kind_of_node_[id]].nodes.Add(NodeSet(NodeRange{id, id + 1}));
  std::erase_if(inventory.kinds, [](const NodeKind& kind) { return kind.nodes.empty(); });
  for (const NodeKind& kind : inventory.kinds) {
    for (const std::string& feature : kind.features)
      sets_[NameOfFeatureSet(feature)].Add(kind.nodes);
  }
}

absl::Status SlurmNodes::AddNodeSet(const ConfLine& line) {
  NodeSet nodes;
  if (const ConfEntry* list = FindEntry(line, "Nodes")) {
    ASSIGN_OR_RETURN(nodes, Find(*list));
  }
  if (const ConfEntry* feature = FindEntry(line, "Feature")) {
    ASSIGN_OR_RETURN(const NodeSet more,
                     Find({feature->key, NameOfFeatureSet(feature->value), feature->origin}));
    nodes.Add(more);
  }
  if (sets_.try_emplace(line.front().value, std::move(nodes)).second) return absl::OkStatus();
  return line.front().Expected("a name that no node and no other set has");
}

absl::StatusOr<NodeSet> SlurmNodes::Find(const ConfEntry& list) {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, Expand(list));
  std::vector<NodeRange> ranges;
  std::vector<std::string_view> unknown;
  for (const std::string& name : names) {
    const auto found = sets_.find(EqualIgnoringCase(name, "ALL") ? "ALL" : name);
    if (found == sets_.end()) {
      unknown.emplace_back(name);
      continue;
    }
    const std::span<const NodeRange> more = found->second.ranges();
    ranges_found_ += more.size();
    if (ranges_found_ > kMaxRangesFound)
      return PastLimit(list.origin + ": the lists of nodes are", "{} ranges", kMaxRangesFound);
    ranges.insert(ranges.end(), more.begin(), more.end());
  }
  if (!unknown.empty()) {
    const std::string file = list.origin.substr(0, list.origin.rfind(':'));
    warnings_.Warn("unknown nodes in " + file, list.origin,
                   fmt::format("{}: names of nodes that the machine lacks, such as {}, are ignored",
                               list.key, Quoted(unknown.front())));
  }
  return NodeSet(std::span<const NodeRange>(ranges));
}

absl::StatusOr<std::vector<std::string>> SlurmNodes::Expand(const ConfEntry& list) {
  absl::StatusOr<std::vector<std::string>> names = lists_.Expand(list.value);
  if (names.ok()) return names;
  return WithContext(fmt::format("{}: {}", list.origin, list.key), names.status());
}

}  // namespace batchloop
