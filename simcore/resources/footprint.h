#pragma once

#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "simcore/machine/machine.h"
#include "simcore/model/allocation.h"
#include "simcore/model/job.h"

namespace batchloop {

// Consecutive nodes, and what a job takes of each.
struct Stretch {
  NodeRange nodes;
  NodeShare share;
};

// What an allocation keeps from other jobs, with whole nodes spelled out as amounts.
using Footprint = absl::InlinedVector<Stretch, 2>;

// With no `shares`, the job takes all cores and GPUs of its nodes, and the memory that it asks for.
Footprint FootprintOf(const Machine& machine, const Job& job, const NodeList& nodes,
                      const NodeShares& shares);
absl::flat_hash_map<uint32_t, NodeShare> ByNode(const Footprint& footprint);

inline NodeShare CapacityOf(const HostKind& kind) {
  return {kind.cores, kind.gpus, kind.memory_bytes > 0 ? kind.memory_bytes : kUnlimitedMemory};
}
inline NodeShare CapacityOf(const Machine& machine, uint32_t node) {
  return CapacityOf(machine.KindOf(HostId{node}));
}

// What stays of `held` while its job is suspended: the same nodes, with shares of memory alone.
Allocation MemoryKeptOf(const Machine& machine, const Job& job, const Allocation& held);
// Every other share has a core.
inline bool AreOnlyMemory(const NodeShares& shares) {
  return !shares.empty() && shares.front().share.cores == 0;
}

inline const Allocation kNoAllocation{};

// The nodes on which the job has cores. That is all of them, or none for a suspended job's memory.
inline const NodeList& NodesInUse(const Allocation& allocation) {
  return AreOnlyMemory(allocation.shares) ? kNoAllocation.nodes : allocation.nodes;
}

}  // namespace batchloop
