#include "simcore/resources/footprint.h"

#include "simcore/model/request_fit.h"

namespace batchloop {

namespace {

NodeShares AskedOnWholeNodes(const Machine& machine, const Job& job, uint32_t size) {
  // Where the nodes are cores, they have no memory.
  if (!job.request.resources->names_memory() || machine.num_hosts() < machine.num_nodes())
    return {{size, {}}};
  return SharesOfJob(job, size, 0);
}

}  // namespace

Footprint FootprintOf(const Machine& machine, const Job& job, const NodeList& nodes,
                      const NodeShares& shares) {
  Footprint footprint;
  if (nodes.empty()) return footprint;
  if (!shares.empty()) {
    ForEachShare(nodes, shares, [&footprint](NodeRange range, const NodeShare& share) {
      footprint.push_back({range, share});
    });
    return footprint;
  }
  ForEachShare(nodes, AskedOnWholeNodes(machine, job, nodes.size()),
               [&](NodeRange range, const NodeShare& asked) {
                 machine.ForEachRun(range, [&](NodeRange part, const HostRun& run) {
                   const HostKind& kind = machine.KindOf(run);
                   footprint.push_back({part, {kind.cores, kind.gpus, asked.memory}});
                 });
               });
  return footprint;
}

absl::flat_hash_map<uint32_t, NodeShare> ByNode(const Footprint& footprint) {
  absl::flat_hash_map<uint32_t, NodeShare> shares;
  for (const auto& [nodes, share] : footprint) {
    for (uint32_t node = nodes.begin; node < nodes.end; ++node) shares[node] = share;
  }
  return shares;
}

Allocation MemoryKeptOf(const Machine& machine, const Job& job, const Allocation& held) {
  Allocation kept{
      .nodes = held.nodes,
      .shares = held.shares.empty() ? AskedOnWholeNodes(machine, job, held.size()) : held.shares};
  for (ShareRun& run : kept.shares) run.share = {.memory = run.share.memory};
  return kept;
}

}  // namespace batchloop
