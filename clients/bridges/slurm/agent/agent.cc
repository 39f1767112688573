// Makes the bridge's calls of libslurm. It is a process of its own because libslurm exits on errors
// and blocks without end, and so that batchloop does not depend on it.
//
// Each line of JSON on standard input has a "call", and gets one line back, with an "error" if
// Slurm has refused. If the controller is gone, no line comes, and the bridge finds out why.

#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>
#include <string>

// libslurm has these, though its header does not.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" char* slurm_job_state_string(uint32_t state);
extern "C" char* slurm_job_reason_string(job_state_reason reason);
// NOLINTEND(readability-identifier-naming)

namespace {

using Json = nlohmann::json;

constexpr size_t kLongestCoreList = 4096;

Json Outcome(int result) {
  if (result == SLURM_SUCCESS) return Json::object();
  return {{"error", slurm_strerror(errno)}};
}

// libslurm takes texts that it does not change as char*.
char* TextAt(const Json& request, const char* key) {
  const auto value = request.find(key);
  return value != request.end() ? const_cast<char*>(value->get_ref<const std::string&>().c_str())
                                : nullptr;
}

Json Submit(const Json& request) {
  static char script[] = "#!/bin/sh\n";
  static char root[] = "/";
  static char variable[] = "BATCHLOOP=1";
  char* environment[] = {variable, nullptr};
  job_desc_msg_t job;
  slurm_init_job_desc_msg(&job);
  job.script = script;
  job.work_dir = root;
  job.environment = environment;
  job.env_size = 1;
  job.name = TextAt(request, "name");
  job.partition = TextAt(request, "partition");
  job.account = TextAt(request, "account");
  job.qos = TextAt(request, "qos");
  job.features = TextAt(request, "constraint");
  job.tres_per_node = TextAt(request, "gres");
  job.user_id = request.at("user");
  job.group_id = getgid();
  job.time_limit = request.value("minutes", NO_VAL);
  job.min_nodes = request.value("min_nodes", NO_VAL);
  job.max_nodes = request.value("max_nodes", NO_VAL);
  job.exc_nodes = TextAt(request, "excluded");
  job.min_cpus = request.at("min_cores");
  job.num_tasks = request.value("tasks", NO_VAL);
  job.ntasks_per_node = request.value("tasks_per_node", uint16_t{NO_VAL16});
  job.pn_min_memory = request.contains("megabytes_per_core")
                          ? request["megabytes_per_core"].get<uint64_t>() | MEM_PER_CPU
                          : request.value("megabytes_per_node", uint64_t{NO_VAL64});
  if (request.at("exclusive")) job.shared = JOB_SHARED_NONE;
  submit_response_msg_t* response = nullptr;
  Json reply = Outcome(slurm_submit_batch_job(&job, &response));
  if (response != nullptr) reply["id"] = response->job_id;
  slurm_free_submit_response_response_msg(response);
  return reply;
}

Json Cancel(uint32_t id) {
  const int result = slurm_kill_job(id, SIGKILL, 0);
  // Slurm may have ended it in this same instant.
  return Outcome(errno == ESLURM_ALREADY_DONE ? SLURM_SUCCESS : result);
}

Json Shrink(const Json& request) {
  job_desc_msg_t job;
  slurm_init_job_desc_msg(&job);
  job.job_id = request.at("id");
  job.req_nodes = TextAt(request, "nodes");
  return Outcome(slurm_update_job(&job));
}

Json UpdateNodes(const Json& request) {
  static char reason[] = "outage";
  update_node_msg_t nodes;
  slurm_init_update_node_msg(&nodes);
  nodes.node_names = TextAt(request, "nodes");
  const std::string state = request.at("state");
  nodes.node_state = state == "down"    ? uint32_t{NODE_STATE_DOWN}
                     : state == "drain" ? NODE_STATE_DRAIN
                                        : NODE_RESUME;
  if (state != "resume") nodes.reason = reason;
  return Outcome(slurm_update_node(&nodes));
}

// Such as "0-3,8".
std::string CoresOn(const job_info_t& job, int place) {
  std::string list(kLongestCoreList, '\0');
  slurm_job_cpus_allocated_str_on_node_id(list.data(), list.size(), job.job_resrcs, place);
  list.resize(list.find('\0'));
  return list;
}

Json Describe(const job_info_t& job, bool with_cores) {
  Json described = {
      {"id", job.job_id},
      {"state", slurm_job_state_string(job.job_state & JOB_STATE_BASE)},
      {"restarts", job.restart_cnt},
      {"hosts", Json::array()},
      {"reason", slurm_job_reason_string(static_cast<job_state_reason>(job.state_reason))}};
  if ((job.job_state & JOB_STATE_BASE) != JOB_RUNNING) return described;
  described["qos"] = job.qos != nullptr ? job.qos : "";
  auto* hosts = slurm_hostlist_create(job.nodes);
  for (int place = 0; char* name = slurm_hostlist_shift(hosts); ++place) {
    described["hosts"].push_back({name, slurm_job_cpus_allocated_on_node_id(job.job_resrcs, place),
                                  with_cores ? CoresOn(job, place) : ""});
    std::free(name);
  }
  slurm_hostlist_destroy(hosts);
  return described;
}

// The jobs that have changed since the last call, or all.
Json Jobs(bool all, bool with_cores) {
  using Signature = std::tuple<uint32_t, uint16_t, uint32_t>;
  static std::map<uint32_t, Signature> told;
  job_info_msg_t* jobs = nullptr;
  if (const int result = slurm_load_jobs(0, &jobs, SHOW_ALL | SHOW_DETAIL); result != SLURM_SUCCESS)
    return Outcome(result);
  std::map<uint32_t, Signature> present;
  Json changed = Json::array();
  for (uint32_t i = 0; i < jobs->record_count; ++i) {
    const job_info_t& job = jobs->job_array[i];
    const Signature signature{job.job_state & JOB_STATE_BASE, job.restart_cnt, job.num_nodes};
    const auto before = told.extract(job.job_id);
    if (all || before.empty() || before.mapped() != signature)
      changed.push_back(Describe(job, with_cores));
    present[job.job_id] = signature;
  }
  slurm_free_job_info_msg(jobs);
  for (const auto& [id, signature] : told)
    changed.push_back({{"id", id},
                       {"state", "PURGED"},
                       {"restarts", std::get<1>(signature)},
                       {"reason", "None"}});
  told = std::move(present);
  return {{"jobs", std::move(changed)}};
}

Json Answer(const Json& request) {
  const std::string call = request.at("call");
  if (call == "submit") return Submit(request);
  if (call == "complete")
    return Outcome(slurm_complete_job(request.at("id"), request.at("status")));
  if (call == "cancel") return Cancel(request.at("id"));
  if (call == "requeue") return Outcome(slurm_requeue(request.at("id"), 0));
  if (call == "shrink") return Shrink(request);
  if (call == "nodes") return UpdateNodes(request);
  return Jobs(request.at("all"), request.at("with_cores"));
}

}  // namespace

int main() try {
  slurm_init(nullptr);
  for (std::string line; std::getline(std::cin, line);) {
    const Json reply = Answer(Json::parse(line));
    // A plugin may refuse with any code, so the code cannot tell a refusal from a crash.
    if (reply.contains("error") && slurm_ping(0) != SLURM_SUCCESS) {
      std::fprintf(stderr, "slurmctld does not answer: %s\n", reply["error"].dump().c_str());
    } else {
      dprintf(STDIN_FILENO, "%s\n", reply.dump().c_str());
    }
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
