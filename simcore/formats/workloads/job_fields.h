#pragma once

#include <absl/status/status.h>

#include <string_view>

#include "simcore/formats/text/json_reader.h"
#include "simcore/model/scenario.h"

namespace batchloop {

// What a job may tell its scheduler, in any JSON format.
inline constexpr std::string_view kSchedulerKeys[] = {
    "bandwidth_share", "estimate", "priority", "user", "account", "partition", "dependencies"};

void ReadSchedulerFields(const JsonValue& job, JobRequest& request);

// 0, or none, is no limit.
double ReadWalltime(const JsonValue& walltime);

// What a job that comes from a log keeps of it in a job list, or in a note of an SWF log.
inline constexpr std::string_view kEndings[] = {"success", "failure", "timeout", "cancellation"};
inline constexpr std::string_view kSizeUnits[] = {"cpus", "nodes", "gpus"};
void ReadLoggedFields(const JsonValue& value, Job& job);

// For a workload that has been cut. A job that is not in it counts as ended.
void DropMissingDependencies(Workload& workload);

// That each names a job, and that none leads back to itself.
absl::Status CheckDependencies(const Workload& workload);

}  // namespace batchloop
