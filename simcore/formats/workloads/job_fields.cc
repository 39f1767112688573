#include "simcore/formats/workloads/job_fields.h"

#include <absl/container/flat_hash_map.h>

#include <type_traits>

#include "simcore/formats/text/spelling.h"
#include "simcore/model/job_rules.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

bool HasDependencies(const Workload& workload) {
  return std::ranges::any_of(workload.jobs,
                             [](const Job& job) { return !job.request.dependencies.empty(); });
}

// Each of these reads one scheduler field, by its rule and its type.
void ReadField(const JsonValue& value, const job_field::Time& /*rule*/, double& seconds) {
  seconds = value.Seconds();
}

template <typename Number>
void ReadField(const JsonValue& value, const job_field::Number& rule, Number& number) {
  if constexpr (std::is_same_v<Number, uint32_t>) {
    number = value.Count(static_cast<uint32_t>(rule.min), static_cast<uint32_t>(rule.max));
  } else {
    static_assert(std::is_same_v<Number, double>);
    number = value.Number(rule.min, rule.max);
  }
}

void ReadField(const JsonValue& value, job_field::Text /*rule*/, std::string& text) {
  text = value.AsWritten();
}

void ReadField(const JsonValue& list, job_field::Text /*rule*/, std::vector<std::string>& texts) {
  list.ForEachElement([&texts](const JsonValue& text) { texts.push_back(text.AsWritten()); });
}

}  // namespace

void ReadSchedulerFields(const JsonValue& job, JobRequest& request) {
  ForEachSchedulerField(
      request, [&job](std::string_view key, const auto& rule, auto& member, bool /*is_default*/) {
        if (const JsonValue value = job[key]; value.present()) ReadField(value, rule, member);
      });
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
