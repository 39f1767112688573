#pragma once

#include <absl/status/status.h>

#include <string_view>

#include "simcore/formats/json_reader.h"
#include "simcore/model/scenario.h"

namespace batchloop {

// What a job may tell its scheduler, in any JSON format.
inline constexpr std::string_view kSchedulerKeys[] = {
    "bandwidth_share", "estimate", "priority", "user", "account", "partition", "dependencies"};

void ReadSchedulerFields(const JsonValue& job, JobRequest& request);

// That each names a job, and that none leads back to itself.
absl::Status CheckDependencies(const Workload& workload);

}  // namespace batchloop
