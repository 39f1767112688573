#include "simcore/model/machine_info.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

namespace batchloop {

std::optional<uint32_t> PowerProfile::First(PowerRole role) const {
  const auto found = std::find_if(states.begin(), states.end(),
                                  [role](const PowerState& state) { return state.role == role; });
  return found != states.end() ? std::optional<uint32_t>(found - states.begin()) : std::nullopt;
}

std::optional<uint32_t> PowerProfile::WorkingState() const {
  if (!states.empty() && states[initial_state].role == PowerRole::kComputing) return initial_state;
  return First(PowerRole::kComputing);
}

NodeSet NodeGroup::HostsAround(const NodeSet& part) const {
  NodeSet own = nodes.Intersection(part);
  if (nodes_per_host == 1) return own;
  NodeList hosts;
  const NodeRange* block = nodes.ranges().data();  // it begins with a host
  for (const NodeRange range : own.ranges()) {
    while (block->end < range.end) ++block;
    const auto start_of_host = [&](uint32_t id) {
      return id - (id - block->begin) % nodes_per_host;
    };
    hosts.Append(
        NodeRange{start_of_host(range.begin), start_of_host(range.end - 1) + nodes_per_host});
  }
  return NodeSet(hosts);
}

NodeSet NodeGroup::WholeHostsIn(const NodeSet& part) const {
  return nodes.Without(HostsAround(nodes.Without(part)));
}

bool MachineInfo::states_memory() const {
  return std::any_of(groups.begin(), groups.end(),
                     [](const NodeGroup& group) { return group.memory > 0; });
}

std::vector<std::string> GpuTypesIn(const std::string& gpu_type) {
  return absl::StrSplit(gpu_type, ',');
}

bool HasGpuType(const std::string& gpu_type, const std::string& wanted) {
  return std::ranges::any_of(GpuTypesIn(gpu_type), [&wanted](const std::string& type) {
    return absl::EqualsIgnoreCase(type, wanted);
  });
}

bool MachineInfo::states_gpu_types() const {
  return std::any_of(groups.begin(), groups.end(),
                     [](const NodeGroup& group) { return !group.gpu_type.empty(); });
}

bool MachineInfo::states_features() const {
  return std::any_of(groups.begin(), groups.end(),
                     [](const NodeGroup& group) { return !group.features.empty(); });
}

}  // namespace batchloop
