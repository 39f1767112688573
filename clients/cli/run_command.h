#pragma once

#include <string>

#include "absl/status/status.h"
#include "simcore/model/scenario.h"

namespace batchloop {

struct RunOptions {
  ScenarioSpec scenario;
  std::string policy;
  std::string server;  // empty to run in this process
  std::string out;
};

// `batchloop run`.
absl::Status Run(const RunOptions& options);

}  // namespace batchloop
