#include "simcore/machine/first_nodes.h"

#include <algorithm>

#include "simcore/model/status.h"

namespace batchloop {

absl::StatusOr<std::shared_ptr<const Machine>> FirstNodesOf(const Machine& machine,
                                                            uint32_t count) {
  if (count > machine.num_nodes()) {
    return BadInput("--nodes: expected at most {}, the nodes of {}, found {}", machine.num_nodes(),
                    machine.name(), count);
  }
  MachineParts parts = machine.parts();
  parts.num_nodes = count;
  parts.node_names.resize(count);
  const auto last_run = std::ranges::lower_bound(parts.runs, count, {}, &HostRun::end);
  if (last_run->end > count) parts.runs.insert(last_run, HostRun(*last_run))->end = count;

  const NodeSet kept(NodeRange{0, count});
  for (std::vector<NodeSet>* blocks : {&parts.switches, &parts.network_groups}) {
    for (NodeSet& block : *blocks) block = block.Intersection(kept);
    std::erase_if(*blocks, [](const NodeSet& block) { return block.empty(); });
  }
  // A partition without nodes stays, so that its jobs do not run elsewhere.
  for (Partition& partition : parts.partitions)
    partition.nodes = partition.nodes.Intersection(kept);
  return std::make_shared<const Machine>(std::move(parts));
}

}  // namespace batchloop
