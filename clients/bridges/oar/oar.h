#pragma once

#include <string>

#include "clients/bridges/common/resource_manager.h"

namespace batchloop {

struct OarOptions {
  ManagerOptions manager;
  std::string queue_scheduler;  // one of OAR's by name, or a program; empty for OAR's default
  std::string admission_rules;  // a file of Perl, run after OAR's default rules
};

// In whole seconds, and short enough for OAR's dates.
int64_t OarWalltime(double seconds);

// The release of the OAR that a run would use, such as "2.5.9".
absl::StatusOr<std::string> FindOarVersion();

// Runs the simulation to its end under OAR's meta-scheduler, on a private PostgreSQL.
absl::Status RunOar(const OarOptions& options, const BridgeContext& context);

}  // namespace batchloop
