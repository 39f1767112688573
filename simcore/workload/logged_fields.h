#pragma once

#include <nlohmann/json.hpp>

#include "simcore/formats/workloads/job_fields.h"
#include "simcore/model/job_rules.h"
#include "simcore/model/share.h"

namespace batchloop {

// The scheduler fields that have one of these types, where they differ from their defaults.
template <typename... Types>
void AddSchedulerFields(const JobRequest& request, nlohmann::ordered_json& out) {
  ForEachSchedulerField(request, [&out]<typename Value>(std::string_view key, const auto& /*rule*/,
                                                        const Value& value, bool is_default) {
    if ((std::is_same_v<Value, Types> || ...) && !is_default) out[std::string(key)] = value;
  });
}

// The keys that ReadResourceFields reads, where they differ from their defaults.
inline void AddResourceFields(const Job& job, nlohmann::ordered_json& out) {
  if (job.cancel_after != kNever) out["cancel_after"] = job.cancel_after;
  if (job.request.resources.is_default()) return;
  const ResourceRequest& asked = *job.request.resources;
  const CountRange cores = asked.cores_per_node;
  const bool has_range = cores.min < cores.max;
  for (const auto& [key, count] : {std::pair{"num_cores", asked.num_cores},
                                   {"num_cores_per_node", has_range ? 0 : cores.min},
                                   {"num_cores_per_node_min", has_range ? cores.min : 0},
                                   {"num_cores_per_node_max", has_range ? cores.max : 0},
                                   {"num_gpus", asked.num_gpus},
                                   {"num_hosts", asked.num_hosts}}) {
    if (count > 0) out[key] = count;
  }
  for (const auto& [key, bytes] : {std::pair{"memory_per_node", asked.memory_per_node},
                                   {"memory_per_core", asked.memory_per_core}}) {
    if (bytes == 0) continue;
    out[key] = bytes % 1024 == 0 ? DescribeMemory(bytes) : std::to_string(bytes) + "B";
  }
  for (const auto& [key, text] : {std::pair{"gpu_type", &asked.gpu_type},
                                  {"features", &asked.features},
                                  {"qos", &asked.qos}}) {
    if (!text->empty()) out[key] = *text;
  }
  if (asked.exclusive) out["exclusive"] = true;
}

// A job that names its GPUs in all gets those of each node from the machine.
inline bool NamesGpusPerNode(const JobRequest& request) {
  return request.gpus_per_node.max > 0 && request.resources->num_gpus == 0;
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
  AddResourceFields(job, out);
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
