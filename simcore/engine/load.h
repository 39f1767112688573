#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "simcore/machine/machine.h"
#include "simcore/model/machine_info.h"

namespace batchloop {

// The load of the machine at one moment.
struct Load {
  std::vector<double> busy_cores;  // for each node
  std::vector<double> busy_gpus;   // for each node; left empty by a caller who does not want them
  double network = 0;              // the sum of load over bandwidth, over the network's links
  FileSystemRates file_system;
  // A fat pipe's load is that of its largest flow, so these are gathered apart, by link id.
  absl::btree_map<uint32_t, std::pair<const Link*, double>> fat_pipes;
};

// The cores that each job keeps busy on each of its nodes.
using BusyCoresOfJobs = absl::flat_hash_map<std::pair<JobIndex, ResourceId>, double>;

// Whether the load of the GPUs matters for the machine's power.
inline bool GpusChangePower(const Machine& machine) {
  return machine.has_power() && absl::c_any_of(machine.info().groups, [](const NodeGroup& group) {
           return group.power.gpu_busy_watts != group.power.gpu_idle_watts;
         });
}

// Adds `bytes_per_second` on a link to the figure that its role feeds.
inline void AddLinkLoad(LinkRole role, double bandwidth, double bytes_per_second, double& network,
                        FileSystemRates& file_system) {
  if (role == LinkRole::kNetwork && bandwidth > 0) network += bytes_per_second / bandwidth;
  const bool both = role == LinkRole::kFileSystemBoth;
  if (both || role == LinkRole::kFileSystemRead) {
    file_system.read_bytes_per_second += bytes_per_second;
  }
  if (both || role == LinkRole::kFileSystemWrite) {
    file_system.write_bytes_per_second += bytes_per_second;
  }
}

}  // namespace batchloop
