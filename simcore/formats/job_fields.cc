#include "simcore/formats/job_fields.h"

#include <absl/container/flat_hash_map.h>

#include <cfloat>

#include "simcore/formats/spelling.h"
#include "simcore/model/status.h"

namespace batchloop {

void ReadSchedulerFields(const JsonValue& job, JobRequest& request) {
  if (const JsonValue estimate = job["estimate"]; estimate.present())
    request.estimate = estimate.Number(0, limits::kSeconds);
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

absl::Status CheckDependencies(const Workload& workload) {
  const std::vector<Job>& jobs = workload.jobs;
  if (std::all_of(jobs.begin(), jobs.end(),
                  [](const Job& job) { return job.request.dependencies.empty(); }))
    return absl::OkStatus();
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
