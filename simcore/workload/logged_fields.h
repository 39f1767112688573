#pragma once

#include <nlohmann/json.hpp>

#include "simcore/formats/workloads/job_fields.h"

namespace batchloop {

// The keys that a job list and the notes of an SWF log have in common, where they differ from their
// defaults. `counts_cpus` is the workload's.
inline void AddSharedFields(const Job& job, bool counts_cpus, nlohmann::ordered_json& out) {
  const JobRequest& request = job.request;
  if (counts_cpus) {
    if (job.size_unit != SizeUnit::kCpus) out["size_unit"] = kSizeUnits[Raw(job.size_unit)];
    if (job.recorded_hosts > 0) out["logged_nodes"] = job.recorded_hosts;
    if (job.recorded_gpus > 0) out["logged_gpus"] = job.recorded_gpus;
  }
  if (job.overrun_limit > 0) out["logged_limit"] = job.overrun_limit;
  if (request.estimate != kNever) out["estimate"] = request.estimate;
  if (request.priority != 0) out["priority"] = request.priority;
  if (request.bandwidth_share != 1) out["bandwidth_share"] = request.bandwidth_share;
  if (!request.dependencies.empty()) out["dependencies"] = request.dependencies;
  if (job.think_seconds >= 0) out["think_time"] = job.think_seconds;
  if (job.ending != Ending::kSuccess) out["ends_as"] = kEndings[Raw(job.ending)];
  if (!job.application && !job.busy) out["busy"] = false;
}

// On one line. Bytes that are no UTF-8 become U+FFFD.
inline std::string OneLine(const nlohmann::ordered_json& json) {
  return json.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
}

}  // namespace batchloop
