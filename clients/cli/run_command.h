#pragma once

#include <string>

#include "absl/status/status.h"
#include "clients/cli/scheduler_choice.h"
#include "clients/cpp/client.h"
#include "simcore/model/options.h"

namespace batchloop {

struct RunOptions {
  ScenarioSpec scenario;
  std::string request;  // a file in place of the scenario
  std::string policy;
  double decision_time = 0;
  uint32_t noise = 0;         // runs with perturbed timing, after the run itself
  SchedulerChoice scheduler;  // in place of a policy
  std::string out;
  std::string server;    // empty to run in this process
  ClientOptions client;  // its limits hold in this process too
  std::string token_file;
  std::string keep;               // an id under which the simulation stays on the server
  std::string resume;             // the id of one there to go on with
  bool names_allocation = false;  // The user has given --allocate.
};

// `batchloop run`.
absl::Status Run(const RunOptions& given);

}  // namespace batchloop
