#pragma once

#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "simcore/results/run_record.h"

namespace batchloop {

// Calls `visit(NodeRange, const HostKind&)` for each stretch of `nodes` that has one hardware.
template <typename Visitor>
void ForEachKind(const Machine& machine, std::span<const NodeRange> nodes, Visitor visit) {
  for (const NodeRange range : nodes) {
    if (machine.nodes_alike()) {
      visit(range, machine.KindOf(HostId{0}));
      continue;
    }
    machine.ForEachRun(
        range, [&](NodeRange part, const HostRun& hosts) { visit(part, machine.KindOf(hosts)); });
  }
}

// What a job uses of its nodes in one period. On whole nodes that is what it has asked for, with
// all cores if it has named none.
class PeriodShares {
 public:
  explicit PeriodShares(const RunRecord& run) : run_(run) {}

  bool HasWholeNodes(uint32_t period) const { return Recorded(period).empty(); }
  // `nodes` are those of the period. The result lasts until the next call.
  std::span<const HeldShare> In(uint32_t period, const NodeSet& nodes);

 private:
  std::span<const HeldShare> Recorded(uint32_t period) const;
  NodeShares AskedIn(const Period& period) const;

  const RunRecord& run_;
  mutable size_t next_ = 0;  // in the history's shares, after those that were found last
  std::vector<HeldShare> on_whole_nodes_;
};

// Calls `visit(const NodeSet&, uint64_t bytes)` for each amount of memory that a suspended job
// keeps on a node, with the nodes on which it keeps that much.
void ForEachKeptMemory(const SuspendedSpan& span,
                       absl::FunctionRef<void(const NodeSet&, uint64_t)> visit);

}  // namespace batchloop
