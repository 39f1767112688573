#include "simcore/workload/writers.h"

#include <absl/container/flat_hash_map.h>

#include <nlohmann/json.hpp>

#include "simcore/formats/time_text.h"
#include "simcore/model/status.h"
#include "simcore/output/sealed_file.h"

namespace batchloop {

namespace {

using Json = nlohmann::ordered_json;

// Counts names from 1 as they first appear.
class Numbering {
 public:
  int64_t Of(const std::string& name) {
    return name.empty() ? -1 : numbers_.try_emplace(name, numbers_.size() + 1).first->second;
  }

 private:
  absl::flat_hash_map<std::string, int64_t> numbers_;
};

void AddRange(const std::string& key, CountRange range, bool fixed, Json& out) {
  if (fixed) {
    out[key] = range.min;
  } else {
    out[key + "_min"] = range.min;
    out[key + "_max"] = range.max;
  }
}

Json ToJson(const Job& job) {
  const JobRequest& request = job.request;
  Json out = {
      {"id", request.id}, {"type", NameOf(request.type)}, {"submit_time", request.submit_time}};
  const bool rigid = request.type == JobType::kRigid;
  AddRange("num_nodes", request.nodes, rigid, out);
  if (request.preferred_nodes > 0) out["num_nodes_pref"] = request.preferred_nodes;
  if (request.gpus_per_node.max > 0)
    AddRange("num_gpus_per_node", request.gpus_per_node, rigid, out);
  // In a job list, a walltime of 0 is none.
  if (request.walltime != kNever)
    out[request.walltime > 0 ? "walltime" : "estimate"] = request.walltime;
  if (request.estimate != kNever) out["estimate"] = request.estimate;
  if (request.priority != 0) out["priority"] = request.priority;
  if (request.bandwidth_share != 1) out["bandwidth_share"] = request.bandwidth_share;
  for (const auto& [key, text] : {std::pair{"user", &request.user},
                                  {"account", &request.account},
                                  {"partition", &request.partition}}) {
    if (!text->empty()) out[key] = *text;
  }
  if (!request.dependencies.empty()) out["dependencies"] = request.dependencies;
  for (const auto& [name, value] : request.arguments) out["arguments"][name] = value;
  for (const auto& [name, text] : request.text_arguments) out["arguments"][name] = text;
  for (const auto& [name, text] : request.attributes) out["attributes"][name] = text;
  if (job.recorded_wait >= 0) out["recorded_wait"] = job.recorded_wait;
  if (job.fails) out["fails"] = true;
  if (!job.application) out["run_time"] = job.run_time;
  if (!job.application && !job.busy) out["busy"] = false;
  return out;
}

}  // namespace

absl::StatusOr<std::string> WriteSwf(const Workload& workload) {
  std::string text = "\n";
  if (workload.machine_size > 0) text += fmt::format("; MaxProcs: {}\n", workload.machine_size);
  Numbering users;
  Numbering accounts;
  Numbering partitions;
  for (size_t i = 0; i < workload.jobs.size(); ++i) {
    const Job& job = workload.jobs[i];
    const JobRequest& request = job.request;
    if (job.application || !request.dependencies.empty()) {
      return BadInput(
          "job {} has an application or a dependency, which SWF cannot say; write a .json file",
          request.id);
    }
    const bool numbered =
        !request.id.empty() && request.id.find_first_not_of("0123456789") == std::string::npos;
    fmt::format_to(
        std::back_inserter(text), "{} {} {} {} {} -1 -1 {} {} -1 {} {} {} -1 -1 {} -1 -1\n",
        numbered ? request.id : std::to_string(i + 1), request.submit_time, job.recorded_wait,
        job.run_time, request.nodes.min, request.nodes.min,
        request.walltime != kNever ? request.walltime : -1, job.fails ? 0 : 1,
        users.Of(request.user), accounts.Of(request.account), partitions.Of(request.partition));
  }
  return Seal(kSwfOpening, text);
}

std::string WriteJobList(const Workload& workload) {
  absl::flat_hash_map<const Application*, std::string> names;
  std::string applications;
  std::string jobs;
  for (const Job& job : workload.jobs) {
    Json entry = ToJson(job);
    if (job.application) {
      const auto [name, added] =
          names.try_emplace(job.application.get(), fmt::format("application{}", names.size() + 1));
      if (added)
        applications += fmt::format("{}\n  \"{}\": {}", applications.empty() ? "" : ",",
                                    name->second, job.application->json);
      entry["application_model"] = name->second;
    }
    jobs += (jobs.empty() ? "\n  " : ",\n  ") +
            entry.dump(-1, ' ', false, Json::error_handler_t::replace);
  }
  const std::string size =
      workload.machine_size > 0 ? fmt::format("\"num_nodes\": {},\n ", workload.machine_size) : "";
  return Seal(kJobListOpening, fmt::format("\",\n {}\"applications\": {{{}}},\n \"jobs\": [{}]}}\n",
                                           size, applications, jobs));
}

}  // namespace batchloop
