#pragma once

#include <absl/status/status.h>

#include <string_view>

#include "simcore/formats/text/json_reader.h"
#include "simcore/model/workload.h"

namespace batchloop {

// The keys by which a job tells its scheduler about itself, in any JSON format.
#define BATCHLOOP_FIELD_KEY(Type, name, ...) #name,
inline constexpr std::string_view kSchedulerKeys[] = {
    BATCHLOOP_SCHEDULER_FIELDS(BATCHLOOP_FIELD_KEY)};
#undef BATCHLOOP_FIELD_KEY

// A key that `job` lacks leaves its field as it is.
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
