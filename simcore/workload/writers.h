#pragma once

#include <absl/status/statusor.h>

#include <string>

#include "simcore/model/scenario.h"

namespace batchloop {

// Fails on what SWF cannot say: an application, or a dependency. Names become numbers.
absl::StatusOr<std::string> WriteSwf(const Workload& workload);

// A job list, with each application once.
std::string WriteJobList(const Workload& workload);

}  // namespace batchloop
