#pragma once

#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "clients/bridges/slurm/site_keys.h"
#include "simcore/model/ids.h"

namespace batchloop {

// What a slurm.conf says of power saving. Times are seconds.
struct PowerRules {
  struct Host {
    double idle_time = kNever;  // after which it is powered down
    uint32_t weight = 1;
    bool starts_down = false;
  };

  std::vector<Host> hosts;  // empty if none is ever powered down
  double suspend_timeout = 30;
  double resume_timeout = 60;
};

// The hosts of one partition.
struct PartitionHosts {
  ConfLine line;  // with the attributes that it has from DEFAULT
  std::vector<uint32_t> hosts;
};

// `hosts` have all but their idle times. The keys that this uses
// are taken out of `dropped`.
absl::StatusOr<PowerRules> ReadPowerRules(
    std::span<const ConfLine> conf, std::span<const PartitionHosts> partitions,
    const absl::flat_hash_map<std::string, uint32_t>& host_ids, std::vector<PowerRules::Host> hosts,
    DroppedKeys& dropped);

}  // namespace batchloop
