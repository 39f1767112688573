#pragma once

#include <absl/status/status.h>

#include <string>

#include "simcore/model/options.h"

namespace batchloop {

struct WorkloadCommand {
  ScenarioSpec scenario;
  Limits limits;
  std::string out;  // empty to describe the workload
};

// `batchloop workload`.
absl::Status RunWorkload(const WorkloadCommand& command);

}  // namespace batchloop
