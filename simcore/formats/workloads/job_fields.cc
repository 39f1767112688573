#include "simcore/formats/workloads/job_fields.h"

#include <absl/container/flat_hash_map.h>

#include <cfloat>

#include "simcore/formats/text/spelling.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

bool HasDependencies(const Workload& workload) {
  return std::ranges::any_of(workload.jobs,
                             [](const Job& job) { return !job.request.dependencies.empty(); });
}

}  // namespace

void ReadSchedulerFields(const JsonValue& job, JobRequest& request) {
  if (const JsonValue estimate = job["estimate"]; estimate.present())
    request.estimate = estimate.Seconds();
  request.priority = job["priority"].Number(-DBL_MAX, DBL_MAX, 0);
  request.bandwidth_share = job["bandwidth_share"].Number(kLeastBandwidthShare, 1, 1);
  for (const auto& [key, text] : {std::pair{"user", &request.user},
                                  {"account", &request.account},
                                  {"partition", &request.partition}}) {
    if (const JsonValue value = job[key]; value.present()) *text = value.AsWritten();
  }
  if (const JsonValue list = job["dependencies"]; list.present()) {
    list.ForEachElement(
        [&request](const JsonValue& id) { request.dependencies.push_back(id.AsWritten()); });
  }
}

double ReadWalltime(const JsonValue& walltime) {
  const double seconds = walltime.Seconds(0);
  return seconds > 0 ? seconds : kNever;
}

void ReadLoggedFields(const JsonValue& value, Job& job) {
  if (const JsonValue ending = value["ends_as"]; ending.present())
    job.ending = static_cast<Ending>(ending.Choice(kEndings));
  job.think_seconds = value["think_time"].Seconds(job.think_seconds);
  job.overrun_limit = value["logged_limit"].Seconds(job.overrun_limit);
  if (const JsonValue unit = value["size_unit"]; unit.present())
    job.size_unit = static_cast<SizeUnit>(unit.Choice(kSizeUnits));
  for (const auto& [key, count] :
       {std::pair{"logged_nodes", &job.recorded_hosts}, {"logged_gpus", &job.recorded_gpus}}) {
    if (const JsonValue given = value[key]; given.present())
      *count = static_cast<int32_t>(given.Count(1, INT32_MAX));
  }
}

void DropMissingDependencies(Workload& workload) {
  if (!HasDependencies(workload)) return;
  absl::flat_hash_set<std::string_view> ids;
  for (const Job& job : workload.jobs) ids.insert(job.request.id);
  for (Job& job : workload.jobs) {
    const size_t dropped = std::erase_if(
        job.request.dependencies, [&ids](const std::string& id) { return !ids.contains(id); });
    if (dropped > 0 && job.request.dependencies.empty()) job.think_seconds = -1;
  }
}

absl::Status CheckDependencies(const Workload& workload) {
  if (!HasDependencies(workload)) return absl::OkStatus();
  const std::vector<Job>& jobs = workload.jobs;
  struct Id {
    size_t unended = 0;
    std::vector<size_t> waiters;
  };
  absl::flat_hash_map<std::string, Id> ids;
  for (const Job& job : jobs) ++ids[job.request.id].unended;
  std::vector<size_t> unmet(jobs.size());
  std::vector<size_t> ready;
  for (size_t i = 0; i < jobs.size(); ++i) {
    for (const std::string& id : jobs[i].request.dependencies) {
      if (!ids.contains(id))
        return BadInput("{}: jobs[{}].dependencies: there is no job {}", workload.file,
                        jobs[i].position, Quoted(id));
      ids[id].waiters.push_back(i);
    }
    unmet[i] = jobs[i].request.dependencies.size();
    if (unmet[i] == 0) ready.push_back(i);
  }
  for (size_t next = 0; next < ready.size(); ++next) {
    Id& id = ids[jobs[ready[next]].request.id];
    if (--id.unended > 0) continue;
    for (const size_t waiter : id.waiters) {
      if (--unmet[waiter] == 0) ready.push_back(waiter);
    }
  }
  const auto stuck =
      std::find_if(unmet.begin(), unmet.end(), [](size_t count) { return count > 0; });
  if (stuck == unmet.end()) return absl::OkStatus();
  return BadInput("{}: jobs[{}].dependencies: they lead into a cycle", workload.file,
                  jobs[stuck - unmet.begin()].position);
}

}  // namespace batchloop
