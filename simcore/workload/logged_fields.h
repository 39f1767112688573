#pragma once

#include <nlohmann/json.hpp>

#include "simcore/formats/workloads/job_fields.h"
#include "simcore/model/job_rules.h"

namespace batchloop {

// The scheduler fields that have one of these types, where they differ from their defaults.
template <typename... Types>
void AddSchedulerFields(const JobRequest& request, nlohmann::ordered_json& out) {
  ForEachSchedulerField(request, [&out]<typename Value>(std::string_view key, const auto& /*rule*/,
                                                        const Value& value, bool is_default) {
    if ((std::is_same_v<Value, Types> || ...) && !is_default) out[std::string(key)] = value;
  });
}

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
  AddSchedulerFields<double, uint32_t>(request, out);
  AddSchedulerFields<std::vector<std::string>>(request, out);
  if (job.think_seconds >= 0) out["think_time"] = job.think_seconds;
  if (job.ending != Ending::kSuccess) out["ends_as"] = kEndings[Raw(job.ending)];
  if (!job.application && !job.busy) out["busy"] = false;
}

// On one line. Bytes that are no UTF-8 become U+FFFD.
inline std::string OneLine(const nlohmann::ordered_json& json) {
  return json.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
}

}  // namespace batchloop
