#include "simcore/resources/wiring.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "simcore/machine/global_links.h"
#include "simcore/model/status.h"

namespace batchloop {

std::optional<uint32_t> Wiring::ClashWith(const Wiring& other) const {
  if (layout.empty() && other.layout.empty()) return std::nullopt;
  for (const uint32_t group : groups) {
    if (std::binary_search(other.groups.begin(), other.groups.end(), group)) return group;
  }
  return std::nullopt;
}

Wiring WiringOf(const MachineInfo& machine, const NodeList& nodes, const LinkLayout& layout) {
  Wiring wiring{.layout = layout};
  if (machine.reconfigurable)
    wiring.groups = BlocksTouching(NodeSet(nodes), machine.network_groups.front().size());
  if (wiring.groups.size() == 1) wiring.groups.clear();
  return wiring;
}

absl::Status CheckLayout(const MachineInfo& machine, const Wiring& wiring) {
  if (wiring.layout.empty()) return absl::OkStatus();
  if (!machine.reconfigurable)
    return BadInput("expected no links, since the machine cannot be rewired");
  if (wiring.groups.empty())
    return BadInput("expected no links for nodes that are all in one group");
  absl::flat_hash_set<std::pair<uint32_t, uint32_t>> pairs;
  std::vector<uint64_t> ports(machine.network_groups.size());
  for (const auto& [one, other, count] : wiring.layout) {
    if (one == other || count == 0 ||
        !pairs.emplace(std::min(one, other), std::max(one, other)).second)
      return BadInput("links {}-{}: expected two groups, named once, and one link or more", one,
                      other);
    for (const uint32_t group : {one, other}) {
      if (!std::binary_search(wiring.groups.begin(), wiring.groups.end(), group))
        return BadInput("links {}-{}: the job has no node in group {}", one, other, group);
      ports[group] += count;
      if (ports[group] > machine.ports_per_group)
        return BadInput("the links need more than the {} ports of group {}",
                        machine.ports_per_group, group);
    }
  }
  const auto reached = PathsFrom(wiring.groups.front(), wiring.layout);
  for (const uint32_t group : wiring.groups) {
    if (!reached.contains(group))
      return BadInput("no links lead from group {} to group {}", wiring.groups.front(), group);
  }
  return absl::OkStatus();
}

}  // namespace batchloop
