#include "clients/bridges/batsim/batsim_workloads.h"

#include "simcore/formats/text/spelling.h"
#include "simcore/formats/workloads/batsim_reader.h"
#include "simcore/model/job_rules.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

// The profile of jobs that are not Batsim's. pybatsim fails on a type that it does not know.
constexpr const char* kOpaque = "opaque";

std::string WorkloadOf(const Json& job) {
  const std::string id = job.at("id");
  return id.substr(0, id.find('!'));
}

// An attribute that was not a string has been written as JSON.
Json ValueOf(const std::string& text) {
  Json value = Json::parse(text, nullptr, false);
  return value.is_discarded() || value.is_string() ? Json(text) : value;
}

// Adds the profile of that name, and those that it names.
void Gather(const Json& name, const Json& known, Json& gathered) {
  for (std::vector<Json> open = {name}; !open.empty();) {
    const Json next = std::move(open.back());
    open.pop_back();
    const auto profile = next.is_string() ? known.find(next) : known.end();
    if (profile == known.end() || !gathered.emplace(next, *profile).second) continue;
    for (const Json& part : profile->value("seq", Json::array())) open.push_back(part);
  }
}

}  // namespace

absl::Status BatsimWorkloads::Load(const std::string& file, const Limits& limits) {
  profiles_["w0"] = {{kOpaque, {{"type", "delay"}, {"delay", 0}}}};
  if (file.empty()) return absl::OkStatus();
  DiskSource source(nullptr, limits);
  ASSIGN_OR_RETURN(const InputFile input, source.Read(file, ""));
  Findings findings(limits);
  const JsonDocument document(input, findings);
  const JsonValue root = document.root();
  if (!root.is_object() || !IsBatsimWorkload(root)) return absl::OkStatus();
  profiles_["w0"] = Json::parse(root["profiles"].Dump());
  root["jobs"].ForEachElement([this](const JsonValue& job) {
    profile_names_[job["id"].AsWritten()] = job["profile"].AsWritten();
  });
  return findings.status();
}

Json BatsimWorkloads::Describe(const JobRequest& request) const {
  Json job;
  for (const auto& [name, text] : request.attributes) job[name] = ValueOf(text);
  ForEachSchedulerField(request, [&job](std::string_view key, const auto& /*rule*/,
                                        const auto& value, bool is_default) {
    // Batsim's protocol cannot throttle a job, so its schedulers have no use for the share.
    if (!is_default && key != "bandwidth_share") job[std::string(key)] = value;
  });
  if (request.walltime != kNever) job["walltime"] = request.walltime;
  const auto profile = profile_names_.find(request.id);
  job["profile"] = profile != profile_names_.end() ? profile->second : kOpaque;
  job["subtime"] = request.submit_time;
  job["res"] = RigidSizeOf(request);
  return job;
}

const Json& BatsimWorkloads::ProfileOf(const Json& job) const {
  return profiles_.at(WorkloadOf(job)).at(job.at("profile").get<std::string>());
}

absl::Status BatsimWorkloads::AddProfile(const Json& data) {
  const std::string name = data.at("profile_name");
  const Json& profile = data.at("profile");
  const auto [known, added] =
      profiles_[data.at("workload_name").get<std::string>()].emplace(name, profile);
  if (added || *known == profile) return absl::OkStatus();
  return BadInput("there is another profile {} already", Quoted(name));
}

absl::StatusOr<SubmitJob> BatsimWorkloads::ReadJob(const Json& job, const Limits& limits) const {
  Json alone = {{"jobs", Json::array({job})}, {"profiles", Json::object()}};
  alone["jobs"][0]["subtime"] = 0;  // which a submission takes for now
  if (const auto known = profiles_.find(WorkloadOf(job)); known != profiles_.end())
    Gather(job.at("profile"), *known, alone["profiles"]);
  Findings findings(limits);
  const std::string name = "job " + Quoted(job.at("id").get<std::string>());
  const JsonDocument document({name, alone.dump()}, findings);
  const Workload workload = ReadBatsimWorkload(name, document.root());
  RETURN_IF_ERROR(findings.status());
  const Job& read = workload.jobs.front();
  return SubmitJob{read.request, read.application ? read.application->json : "", read.run_time,
                   true, read.ending == Ending::kFailure};
}

}  // namespace batchloop
