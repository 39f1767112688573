#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "simcore/model/ids.h"
#include "simcore/model/node_set.h"
#include "simcore/model/share.h"

namespace batchloop {

enum class PowerRole : uint8_t { kComputing, kSleep, kTransition };

struct PowerState {
  PowerRole role = PowerRole::kComputing;
  double flops_per_second = 0;  // of one core; a transition lasts as long as one flop
  double idle_watts = 0;
  double least_busy_watts = 0;  // under the slightest load
  double full_watts = 0;
  // For a sleep state: the transitions to and from it.
  uint32_t going_off = 0;
  uint32_t going_on = 0;

  // `load` is from 0 to 1.
  double WattsAt(double load) const {
    return load > 0 ? least_busy_watts + load * (full_watts - least_busy_watts) : idle_watts;
  }
  bool operator==(const PowerState&) const = default;
};

struct PowerProfile {
  std::vector<PowerState> states;  // empty if the platform tells nothing of power
  uint32_t initial_state = 0;
  double off_watts = 0;
  // Of each GPU of a node that computes, on top of the power state's.
  double gpu_idle_watts = 0;
  double gpu_busy_watts = 0;

  // The initial state, or if that is a sleep, the first that computes.
  std::optional<uint32_t> WorkingState() const;
  std::optional<uint32_t> First(PowerRole role) const;
  bool operator==(const PowerProfile&) const = default;
};

// The types in a node's `gpu_type`. There is at least one, which may be empty.
std::vector<std::string> GpuTypesIn(const std::string& gpu_type);
bool HasGpuType(const std::string& gpu_type, const std::string& wanted);

// Nodes with the same hardware.
struct NodeGroup {
  NodeSet nodes;
  double flops_per_second = 0;  // of one core
  uint32_t cores = 1;
  uint32_t gpus = 0;
  bool burst_buffer = false;
  PowerProfile power;
  // Where cores are allocated, each "node" is a core, and so many in a row make up a host.
  uint32_t nodes_per_host = 1;
  uint64_t memory = 0;                // bytes; 0 if the machine does not state it
  std::string gpu_type;               // or several, parted by commas, the commonest first
  std::vector<std::string> features;  // sorted
  // Where cores are allocated, a node has no GPUs and no memory. These are its host's.
  uint32_t host_gpus = 0;
  uint64_t host_memory = 0;

  NodeShare capacity() const { return {cores, gpus, memory > 0 ? memory : kUnlimitedMemory}; }

  // Those of its nodes that make up whole hosts within `part`.
  NodeSet WholeHostsIn(const NodeSet& part) const;
  // All its nodes on the hosts that `part` touches.
  NodeSet HostsAround(const NodeSet& part) const;
  bool operator==(const NodeGroup&) const = default;
};

// A named set of nodes that jobs ask for. Partitions may overlap.
struct Partition {
  std::string name;
  NodeSet nodes;
  bool is_default = false;  // for the jobs that name none
  bool exclusive = false;   // Its jobs get whole nodes.
  double max_seconds = kNever;
  uint32_t max_nodes = UINT32_MAX;
  // Bytes for a job that names no memory. One of the two at most is above 0.
  uint64_t default_memory_per_core = 0;
  uint64_t default_memory_per_node = 0;
  double default_seconds = kNever;  // for a job without a walltime, unless `max_seconds` is less
  uint64_t default_memory_per_gpu = 0;  // For a job with GPUs, it goes before the other two.

  bool operator==(const Partition&) const = default;
};

struct FileSystemRates {
  double read_bytes_per_second = 0;
  double write_bytes_per_second = 0;
  bool operator==(const FileSystemRates&) const = default;
};

// A switch that can reduce data, and the slots that it has for aggregation trees.
struct TreeSwitch {
  NodeSet nodes;  // below it
  uint32_t trees = 0;
  uint32_t streaming_trees = 0;

  bool operator==(const TreeSwitch&) const = default;
};

// What a scheduler may know of the machine.
struct MachineInfo {
  uint32_t num_nodes = 0;
  std::vector<NodeGroup> groups;
  FileSystemRates file_system_capacity;
  std::vector<NodeSet> switches;        // the nodes on each edge switch, where the platform tells
  std::vector<NodeSet> network_groups;  // of a dragonfly, or the pods of a fat tree
  uint32_t ports_per_group = 0;         // of a generated dragonfly
  bool reconfigurable = false;
  double rewiring_seconds = 0;
  std::vector<TreeSwitch> tree_switches;  // the edge switches, then the pods', then the top one
  std::vector<Partition> partitions;

  bool states_memory() const;
  bool states_gpu_types() const;
  bool states_features() const;
  bool operator==(const MachineInfo&) const = default;
};

}  // namespace batchloop
