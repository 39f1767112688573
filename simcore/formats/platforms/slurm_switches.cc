#include "simcore/formats/platforms/slurm_switches.h"

#include <algorithm>

#include "simcore/formats/text/spelling.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

constexpr uint32_t kMaxLevels = 16;
constexpr size_t kNoParent = SIZE_MAX;

struct Switch {
  const ConfLine* line = nullptr;
  NodeSet nodes;
  size_t parent = kNoParent;
  std::vector<size_t> children;
  bool leads_to_nodes = false;
};

// Slurm lets a node or a switch hang on several switches. Here it hangs on the first.
class SwitchReader {
 public:
  SwitchReader(SlurmNodes& nodes, ConfWarnings& warnings) : nodes_(nodes), warnings_(warnings) {}

  absl::StatusOr<std::vector<SwitchSpec>> Read(std::span<const ConfLine> lines, NodeSet loose) {
    for (const ConfLine& line : lines) RETURN_IF_ERROR(Add(line, loose));
    for (size_t index = 0; index < switches_.size(); ++index) RETURN_IF_ERROR(Adopt(index));
    for (size_t index = 0; index < switches_.size(); ++index) RETURN_IF_ERROR(ClimbFrom(index));

    Switch top;
    for (size_t index = 0; index < switches_.size(); ++index) {
      if (switches_[index].parent == kNoParent && switches_[index].leads_to_nodes)
        top.children.push_back(index);
    }
    if (top.children.empty()) return std::vector<SwitchSpec>{{std::move(loose)}};
    if (top.children.size() == 1 && loose.empty()) return TreeBelow(switches_[top.children[0]]);
    warnings_.Warn("fabrics", lines.front().front().origin,
                   "the switches do not join all nodes. Slurm keeps a job within one part of such "
                   "a network, while here one more switch joins the parts");
    top.children.push_back(switches_.size());
    switches_.push_back({.nodes = loose, .leads_to_nodes = !loose.empty()});
    return TreeBelow(top);
  }

 private:
  absl::Status Add(const ConfLine& line, NodeSet& loose) {
    const ConfEntry& name = line.front();
    if (name.Is("BlockName")) {
      warnings_.LeaveOut("BlockName (each block counts as a switch)");
    } else if (!name.Is("SwitchName")) {
      warnings_.Warn("topology lines", name.origin,
                     fmt::format("lines with {} are ignored", Quoted(name.key)));
      return absl::OkStatus();
    }
    if (!indices_.try_emplace(name.value, switches_.size()).second)
      return name.Expected("a name that no other switch has");
    records_.Read(line);  // for its warnings
    Switch& added = switches_.emplace_back(Switch{&line});
    if (const ConfEntry* list = FindEntry(line, "Nodes")) {
      ASSIGN_OR_RETURN(const NodeSet named, nodes_.Find(*list));
      added.nodes = named.Intersection(loose);
      loose.Remove(added.nodes);
      if (added.nodes != named) warnings_.LeaveOut("a node's second switch");
    }
    return absl::OkStatus();
  }

  absl::Status Adopt(size_t parent) {
    const ConfEntry* list = FindEntry(*switches_[parent].line, "Switches");
    if (list == nullptr) return absl::OkStatus();
    ASSIGN_OR_RETURN(const std::vector<std::string> names, nodes_.Expand(*list));
    for (const std::string& name : names) {
      const auto child = indices_.find(name);
      if (child == indices_.end())
        return BadInput("{}: {}: there is no switch {}", list->origin, list->key, Quoted(name));
      if (switches_[child->second].parent != kNoParent) continue;
      switches_[child->second].parent = parent;
      switches_[parent].children.push_back(child->second);
    }
    return absl::OkStatus();
  }

  absl::Status ClimbFrom(size_t first) {
    uint32_t levels = 0;
    for (size_t index = first; index != kNoParent; index = switches_[index].parent) {
      if (++levels > kMaxLevels) {
        return PastLimit(switches_[first].line->front().origin + ": switches form a cycle, or are",
                         "{} levels", kMaxLevels);
      }
      switches_[index].leads_to_nodes |= !switches_[first].nodes.empty();
    }
    return absl::OkStatus();
  }

  std::vector<SwitchSpec> TreeBelow(const Switch& root) const {
    std::vector<const Switch*> order = {&root};
    std::vector<SwitchSpec> tree = {{root.nodes}};
    for (uint32_t parent = 0; parent < order.size(); ++parent) {
      for (const size_t child : order[parent]->children) {
        if (!switches_[child].leads_to_nodes) continue;
        order.push_back(&switches_[child]);
        tree.push_back({switches_[child].nodes, parent});
      }
    }
    return tree;
  }

  SlurmNodes& nodes_;
  ConfWarnings& warnings_;
  RecordReader records_{{.used = {"Nodes", "Switches"}, .harmless = {"LinkSpeed"}}, warnings_};
  std::vector<Switch> switches_;
  absl::flat_hash_map<std::string, size_t> indices_;
};

}  // namespace

absl::StatusOr<std::vector<SwitchSpec>> ReadSlurmSwitches(std::span<const ConfLine> lines,
                                                          const NodeSet& all_nodes,
                                                          SlurmNodes& nodes,
                                                          ConfWarnings& warnings) {
  return SwitchReader(nodes, warnings).Read(lines, all_nodes);
}

}  // namespace batchloop
