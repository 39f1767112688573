#include "simcore/formats/batsim_reader.h"

#include <algorithm>

#include "simcore/formats/batsim_profiles.h"
#include "simcore/formats/job_fields.h"
#include "simcore/formats/spelling.h"
#include "simcore/model/huge_pages.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

constexpr std::string_view kOwnKeys[] = {"id", "subtime", "res", "profile", "walltime"};

bool IsAmong(std::string_view key, std::span<const std::string_view> keys) {
  return std::any_of(keys.begin(), keys.end(),
                     [key](std::string_view other) { return EqualIgnoringCase(key, other); });
}

Job ReadJob(const JsonValue& value, BatsimProfiles& profiles) {
  Job job;
  JobRequest& request = job.request;
  if (!value.is_object()) {
    value.Expected("a job");
    return job;
  }
  const JsonValue id = value["id"];
  if (!id.present()) id.Expected("a number or a name");
  request.id = id.present() ? id.AsWritten() : "";
  request.submit_time = value["subtime"].Number(0, limits::kSeconds);
  request.nodes.min = request.nodes.max = value["res"].Count(1, limits::kNodes);
  const double walltime = value["walltime"].Number(-1, limits::kSeconds, -1);
  request.walltime = walltime > 0 ? walltime : kNever;
  size_t others = 0;
  value.ForEachMember([&](const std::string& key, const JsonValue& member) {
    if (IsAmong(key, kOwnKeys)) return;
    ++others;
    if (!IsAmong(key, kSchedulerKeys) && member.present())
      request.attributes.emplace_back(key, member.AsWritten());
  });
  if (others > 0) ReadSchedulerFields(value, request);
  profiles.Apply(value["profile"], job);
  return job;
}

}  // namespace

bool IsBatsimWorkload(const JsonValue& root) {
  return root["profiles"].present() || root["nb_res"].present();
}

Workload ReadBatsimWorkload(const std::string& file, const JsonValue& root) {
  Workload workload{.file = file, .machine_size = root["nb_res"].Count(1, limits::kNodes, 0)};
  const JsonValue list = root["jobs"];
  const JsonValue all_profiles = root["profiles"];
  const uint32_t most = root.findings().limits().jobs;
  if (list.size() > most) list.Fail(PastLimit("the list is", "{} jobs (--max-jobs)", most));
  if (root.findings().failed()) return workload;
  BatsimProfiles profiles(all_profiles);
  ReserveTable(workload.jobs, list.size());
  list.ForEachElement([&](const JsonValue& value) {
    workload.jobs.push_back(ReadJob(value, profiles));
    workload.jobs.back().position = workload.jobs.size() - 1;
  });
  const auto earlier = [](const Job& a, const Job& b) {
    return std::tie(a.request.submit_time, a.request.id) <
           std::tie(b.request.submit_time, b.request.id);
  };
  if (!std::is_sorted(workload.jobs.begin(), workload.jobs.end(), earlier))
    std::stable_sort(workload.jobs.begin(), workload.jobs.end(), earlier);
  return workload;
}

}  // namespace batchloop
