#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <span>
#include <vector>

#include "simcore/batch/batch_state.h"
#include "simcore/model/decisions.h"

namespace batchloop {

// Reading an application is not this layer's job.
using JobMaker = std::function<absl::StatusOr<Job>(const SubmitJob&)>;

struct Verdict {
  absl::Status status;         // names the first decision that breaks a rule, and the rule
  size_t refused = 0;          // the place of that decision
  std::vector<Job> submitted;  // one for each SubmitJob, in their order
};

// Checks a step's decisions in order, each as if those before it had been applied. It changes
// nothing.
Verdict CheckDecisions(const BatchState& state, std::span<const Decision> decisions,
                       const JobMaker& make_job);

}  // namespace batchloop
