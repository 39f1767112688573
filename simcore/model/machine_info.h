#pragma once

#include <cstdint>
#include <vector>

#include "simcore/model/node_set.h"

namespace batchloop {

// Nodes with the same hardware.
struct NodeGroup {
  NodeSet nodes;
  double flops_per_second = 0;  // of one core
  uint32_t cores = 1;
  uint32_t gpus = 0;
  bool burst_buffer = false;

  bool operator==(const NodeGroup&) const = default;
};

struct FileSystemRates {
  double read_bytes_per_second = 0;
  double write_bytes_per_second = 0;

  bool operator==(const FileSystemRates&) const = default;
};

// What a scheduler may know of the machine.
struct MachineInfo {
  uint32_t num_nodes = 0;
  std::vector<NodeGroup> groups;
  FileSystemRates file_system_capacity;

  bool operator==(const MachineInfo&) const = default;
};

}  // namespace batchloop
