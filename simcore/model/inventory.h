#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "simcore/model/machine_info.h"
#include "simcore/model/memory.h"
#include "simcore/model/node_set.h"
#include "simcore/model/options.h"
#include "simcore/model/topology.h"

// What a machine consists of, where a slurm.conf or a generated machine's description tells it.

namespace batchloop {

inline constexpr size_t kMaxNodeKinds = 10'000;
inline constexpr size_t kMaxPartitions = 10'000;

struct NodeWatts {
  double idle = 0;
  double busy = 0;  // with all cores at work
  double off = 0;
  double gpu_idle = 0;  // of each GPU
  double gpu_busy = 0;

  bool operator==(const NodeWatts&) const = default;
};

// Nodes with the same hardware. The defaults are those of a flat machine.
struct NodeKind {
  NodeSet nodes;
  uint32_t cores = 1;
  double flops = 1e12;        // of one core
  uint64_t memory_bytes = 0;  // 0 if it is not stated
  MemorySpec memory;
  uint32_t gpus = 0;
  std::string gpu_type;
  double gpu_flops = 100e12;
  std::vector<std::string> features;  // sorted
  std::optional<NodeWatts> watts;

  bool operator==(const NodeKind&) const = default;
};

struct SwitchSpec {
  NodeSet nodes;        // those that are plugged into it, and not those of the switches below it
  uint32_t parent = 0;  // the index of the switch above it

  bool operator==(const SwitchSpec&) const = default;
};

struct Inventory {
  std::vector<NodeKind> kinds;     // Each node is in one.
  std::vector<std::string> names;  // if empty, "node0" and so on
  std::vector<Partition> partitions;
  // A tree, with each node on one switch. The root comes first, and a parent before its children.
  // A generated machine has none, since its Topology tells the network.
  std::vector<SwitchSpec> switches;
  NodeSet down;  // for the whole run
  NodeSet drained;
  // The lines of its slurm.conf and topology.conf, for a scheduler that follows their rules.
  std::string slurm_conf;

  bool operator==(const Inventory&) const = default;
};

// The equal nodes that a topology describes.
Inventory InventoryOf(const Topology& topology);

// Fails unless a node can have so many bytes. Very few are most likely a size that lacks its unit.
absl::Status CheckNodeMemory(double bytes);
// Bytes, from such as "256G".
absl::StatusOr<uint64_t> ParseNodeMemory(std::string_view text);

// The names in a list such as "ib, rome", sorted and each once.
std::vector<std::string> SplitNames(std::string_view list);

// A share has at least one core, so where nodes are shared, each GPU comes with a core by default.
uint32_t CoresOfFlatNode(const MachineOptions& options);

}  // namespace batchloop
