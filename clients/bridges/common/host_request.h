#pragma once

#include <span>
#include <string>

#include "simcore/model/eligibility.h"
#include "simcore/model/job.h"
#include "simcore/model/machine_info.h"
#include "simcore/model/options.h"
#include "simcore/model/share.h"

namespace batchloop {

// A job's request in the terms of a resource manager, which counts hosts whatever the simulation
// allocates. An amount of 0 names nothing.
struct HostRequest {
  Allocate unit = Allocate::kNodes;  // what the job's start must name
  CountRange hosts;
  bool spreads = false;    // It may have any number of hosts from `hosts.min` on.
  bool exclusive = false;  // No other job may run on its hosts.
  uint32_t cores = 0;      // of all its hosts together
  uint32_t cores_per_host = 0;
  uint32_t gpus = 0;  // of all its hosts together; then `gpus_per_host` is rounded up
  uint32_t gpus_per_host = 0;
  uint64_t memory_per_host = 0;
  uint64_t memory_per_core = 0;  // only without `memory_per_host`

  // The most that it takes of a host if its cores are split evenly over `hosts.min`.
  NodeShare EvenShare() const;
};

HostRequest RequestForWholeNodes(const JobRequest& request);
// `eligibility` may be null.
HostRequest RequestForCores(const JobRequest& request, const Eligibility* eligibility,
                            const MachineInfo& machine);
// `largest_share` is the first of the job's Eligibility.
HostRequest RequestForShares(const JobRequest& request, const NodeShare& largest_share,
                             bool has_application);

// The shares of a job to which a manager has granted so many cores of each host. A manager may
// grant more than the job uses, such as whole sockets.
NodeShares SharesWithin(const HostRequest& asked, std::span<const uint32_t> granted);

// A job list may also state these two as the attributes "qos" and "constraint".
const std::string& QosOf(const JobRequest& request);
const std::string& FeaturesOf(const JobRequest& request);

}  // namespace batchloop
