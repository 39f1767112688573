#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "simcore/model/memory.h"

namespace batchloop {

// In-network reduction, after SHARP. docs/networks.md gives the meaning of each part.
struct OffloadSpec {
  uint32_t trees = 63;  // for small messages, on each switch
  uint32_t streaming_trees = 1;
  double small_bytes = 1024;
  double overhead = 0;
  double streaming_overhead = 0;
  double combine_time = 0;   // on each level of the tree
  double in_node_time = 0;   // for each doubling of the ranks on a node
  double efficiency = 0.95;  // of streaming

  bool operator==(const OffloadSpec&) const = default;
};

// A generated machine. Bandwidths are bytes per second in each direction.
struct Topology {
  enum class Kind : uint8_t { kFatTree, kDragonfly, kReconfigurableDragonfly };

  Kind kind = Kind::kFatTree;
  uint32_t nodes = 0;
  uint32_t cores = 1;
  uint32_t gpus = 0;
  double flops = 1e12;
  MemorySpec memory;
  double host_bandwidth = 12.5e9;
  double host_latency = 1e-6;
  double read_bandwidth = 100e9;
  double write_bandwidth = 100e9;
  double call_overhead = 0;  // of each collective
  uint32_t nodes_per_switch = 0;
  uint32_t nodes_per_group = 0;  // 0 in a fat tree of two levels
  // Of an uplink or a global link.
  double link_bandwidth = 12.5e9;
  double link_latency = 1e-6;

  // A fat tree's.
  uint32_t uplinks = 0;  // of an edge switch; if 0, the oversubscription tells
  double oversubscription = 1;
  double group_oversubscription = 1;
  uint32_t core_switches = 1;
  std::optional<OffloadSpec> offload;

  // A dragonfly's.
  uint32_t ports_per_group = 0;
  bool non_minimal = false;
  double rewiring_delay = 0.2;

  bool is_dragonfly() const { return kind != Kind::kFatTree; }
  uint32_t num_switches() const { return (nodes - 1) / nodes_per_switch + 1; }
  uint32_t num_groups() const {
    return nodes_per_group > 0 ? (nodes - 1) / nodes_per_group + 1 : 0;
  }
  bool operator==(const Topology&) const = default;
};

// So many global links, each in both directions, between two groups of a dragonfly.
struct GroupLinks {
  uint32_t group = 0;
  uint32_t other_group = 0;
  uint32_t count = 0;

  bool operator==(const GroupLinks&) const = default;
};

using LinkLayout = std::vector<GroupLinks>;

}  // namespace batchloop
