#pragma once

#include <string>

#include "clients/bridges/common/bridge.h"

namespace batchloop {

// Batsim's flags of the same names.
struct BatsimOptions {
  bool enable_dynamic_jobs = false;
  bool acknowledge_dynamic_jobs = false;
  bool forward_profiles_on_submission = false;
  std::string sched_cfg;

  bool operator==(const BatsimOptions&) const = default;
};

// Runs the simulation to its end under a Batsim scheduler at a ZeroMQ address.
// `workload_file` is empty if the jobs come from elsewhere.
absl::Status RunBatsimScheduler(const std::string& url, const std::string& workload_file,
                                const BatsimOptions& options, const BridgeContext& context);

}  // namespace batchloop
