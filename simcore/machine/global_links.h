#pragma once

#include <utility>

#include "absl/container/btree_map.h"
#include "absl/functional/function_ref.h"
#include "simcore/model/topology.h"

namespace batchloop {

// The bytes from one group of a dragonfly to another.
using GroupTraffic = absl::btree_map<std::pair<uint32_t, uint32_t>, double>;

// The links from one group to another, which act as one.
struct GlobalLoad {
  uint32_t from = 0;
  uint32_t to = 0;
  double bytes_per_second = 0;
  double bytes = 0;
};

// Routes `traffic` over a job's own `layout`, or if that is empty over the static links. Returns
// the global hops of the longest route.
uint32_t RouteBetweenGroups(const Topology& topology, const LinkLayout& layout,
                            const GroupTraffic& traffic,
                            absl::FunctionRef<void(const GlobalLoad&)> visit);

// For each group that `layout` joins to `source`, the one before it on a shortest path.
absl::btree_map<uint32_t, uint32_t> PathsFrom(uint32_t source, const LinkLayout& layout);

}  // namespace batchloop
