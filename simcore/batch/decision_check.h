#pragma once

#include <span>

#include "simcore/batch/job_lifecycle.h"
#include "simcore/model/decisions.h"

namespace batchloop {

// Checks a step's decisions in order, each as if those before it had been applied. It changes
// nothing. The error names the first decision that breaks a rule, and the rule.
absl::Status CheckDecisions(const JobLifecycle& jobs, std::span<const Decision> decisions);

}  // namespace batchloop
