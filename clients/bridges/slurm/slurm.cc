#include "clients/bridges/slurm/slurm.h"

#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "clients/bridges/slurm/controller.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

using Json = nlohmann::json;

constexpr double kMaxMinutes = 365 * 1440 * 100.0;
constexpr uint32_t kExitStatusOne = 1 << 8;

struct SlurmJob {
  JobIndex index{};
  const JobRequest* request = nullptr;
  NodeList nodes;  // none while it waits
  uint32_t restarts = 0;
};

class SlurmManager final : public ResourceManager {
 public:
  SlurmManager(Controller& controller, const BridgeContext& context)
      : controller_(controller),
        context_(context),
        hosts_(HostsOf(context.machine)),
        by_core_(context.machine.num_hosts() != context.machine.num_nodes()),
        free_(NodeRange{0, context.machine.num_nodes()}) {
    for (const std::string& name : controller.conf().host_names)
      host_ids_.emplace(name, host_ids_.size());
  }

  absl::Status Submit(JobIndex job, const JobRequest& request,
                      std::vector<Decision>& decisions) override {
    // By default, Slurm would keep it waiting to the end.
    const Json too_large = {{"error", "larger than the machine"}};
    const bool fits =
        (by_core_ ? RigidSizeOf(request) : request.nodes.min) <= context_.machine.num_nodes();
    ASSIGN_OR_RETURN(const Json reply, fits ? TrySubmission(request) : too_large);
    if (reply.contains("error")) {
      Complain(request,
               (fits ? "refused by Slurm: " : "rejected: ") + reply["error"].get<std::string>());
      decisions.emplace_back(RejectJob{job});
    } else {
      jobs_[ids_[job] = reply.at("id")] = {job, &request};
    }
    return absl::OkStatus();
  }

  absl::Status End(const JobEnded& ended) override {
    const auto id = ids_.find(ended.job);
    if (id == ids_.end()) return absl::OkStatus();
    const Json request = {{"call", "complete"},
                          {"id", id->second},
                          {"status", ended.outcome == JobOutcome::kCompleted ? 0 : kExitStatusOne}};
    Forget(id->second);
    return Demand(request);
  }

  absl::Status ChangeNodes(const NodesChanged& change) override {
    constexpr const char* kStates[] = {"resume", "drain", "down"};
    Json request = {{"call", "nodes"}, {"state", "resume"}};
    // A node that is to be drained no more, or down no more, must be resumed first.
    if (const NodeSet offline = offline_.Intersection(change.nodes);
        !offline.empty() && change.availability != Availability::kDown) {
      request["nodes"] = NamesOf(offline);
      RETURN_IF_ERROR(Demand(request));
      offline_.Remove(offline);
    }
    if (change.availability == Availability::kUp) return absl::OkStatus();
    offline_.Add(change.nodes);
    unseen_changes_ = true;
    request.update(
        {{"state", kStates[Raw(change.availability)]}, {"nodes", NamesOf(change.nodes)}});
    return Demand(request);
  }

  // Slurm does the same by itself, once it has heard of the nodes.
  absl::Status Requeue(JobIndex job, const JobRequest& /*request*/,
                       std::vector<Decision>& /*decisions*/) override {
    Release(jobs_.at(ids_.at(job)));
    return absl::OkStatus();
  }

  // Slurm lets a job give up nodes, and not gain any.
  absl::Status Answer(const ResizeRequested& request, std::vector<Decision>& decisions) override {
    const uint32_t id = ids_.at(request.job);
    SlurmJob& job = jobs_.at(id);
    if (request.num_nodes >= job.nodes.size() || by_core_) return absl::OkStatus();
    const NodeList kept = job.nodes.Prefix(request.num_nodes);
    ASSIGN_OR_RETURN(
        const Json reply,
        controller_.Call({{"call", "shrink"}, {"id", id}, {"nodes", NamesOf(NodeSet(kept))}}));
    if (reply.contains("error")) {
      Complain(*job.request, "not shrunk by Slurm: " + reply["error"].get<std::string>());
      return absl::OkStatus();
    }
    free_.Add(NodeSet(job.nodes).Without(NodeSet(kept)));
    job.nodes = kept;
    decisions.emplace_back(AnswerRequest{request.job, kept});
    return absl::OkStatus();
  }

  absl::StatusOr<double> Think(double limit, std::vector<Decision>& decisions) override {
    while (true) {
      ASSIGN_OR_RETURN(const Controller::Reached reached,
                       controller_.RunUntil(unseen_changes_ ? now_ : limit));
      now_ = reached.time;
      if (!std::exchange(unseen_changes_, false) && !reached.acted) return now_;
      RETURN_IF_ERROR(Reconcile(decisions));
      if (!decisions.empty()) return now_;
    }
  }

  absl::Status GiveUp(std::vector<Decision>& decisions) override {
    ASSIGN_OR_RETURN(const Json reports, Reports(true));
    for (const Json& report : reports) {
      const auto job = jobs_.find(report.at("id"));
      if (job == jobs_.end() || !job->second.nodes.empty()) continue;
      Complain(*job->second.request,
               "rejected after an hour of waiting on an idle machine; Slurm's reason is " +
                   report.at("reason").get<std::string>());
      decisions.emplace_back(RejectJob{job->second.index});
    }
    return absl::OkStatus();
  }

 private:
  // A log names the QOS and features of its own site, which the configuration may lack.
  absl::StatusOr<Json> TrySubmission(const JobRequest& request) {
    Json job = Submission(request);
    while (true) {
      ASSIGN_OR_RETURN(Json reply, controller_.Call(job));
      const std::string error = reply.value("error", "");
      const char* unknown = error == "Invalid qos specification"       ? "qos"
                            : error == "Invalid feature specification" ? "constraint"
                                                                       : "";
      if (!job.contains(unknown)) return reply;
      Complain(request, fmt::format("submitted without the {} {}, which Slurm does not know",
                                    unknown, Quoted(job[unknown].get<std::string>())));
      job.erase(unknown);
    }
  }

  Json Submission(const JobRequest& request) {
    Json job = {{"call", "submit"},
                {"name", request.id.substr(0, 200)},
                {"user", controller_.UserIdOf(request)},
                {"account", Controller::AccountOf(request)}};
    if (by_core_) {
      job["cores"] = RigidSizeOf(request);
    } else {
      job["min_nodes"] = request.nodes.min;
      job["max_nodes"] =
          std::max(request.nodes.min, std::min(request.nodes.max, context_.machine.num_nodes()));
    }
    if (request.walltime != kNever)
      job["minutes"] =
          static_cast<uint32_t>(std::clamp(std::ceil(request.walltime / 60), 1.0, kMaxMinutes));
    if (request.gpus_per_node.min > 0)
      job["gres"] = fmt::format("gres:gpu:{}", request.gpus_per_node.min);
    for (const char* key : {"qos", "constraint"}) {
      if (const std::string* value = FindOrNull(request.attributes, key)) job[key] = *value;
    }
    const SiteConf& conf = controller_.conf();
    const bool known = std::find(conf.partitions.begin(), conf.partitions.end(),
                                 request.partition) != conf.partitions.end();
    if (known || !conf.has_default_partition)
      job["partition"] = known ? request.partition : conf.partitions.front();
    if (!known && !request.partition.empty() && conf.partitions.size() > 1)
      Complain(request, fmt::format("sent to the default partition, since slurm.conf has no {}",
                                    Quoted(request.partition)));
    return job;
  }

  std::string NamesOf(const NodeSet& nodes) const {
    std::string names;
    for (const uint32_t host : HostsTouching(hosts_, nodes))
      names += (names.empty() ? "" : ",") + controller_.conf().host_names[host];
    return names;
  }

  absl::Status Demand(const Json& request) {
    ASSIGN_OR_RETURN(const Json reply, controller_.Call(request));
    if (!reply.contains("error")) return absl::OkStatus();
    return absl::InternalError(fmt::format("Slurm has refused {}: {}", Quoted(request.dump()),
                                           reply["error"].get<std::string>()));
  }

  absl::StatusOr<Json> Reports(bool all) {
    ASSIGN_OR_RETURN(Json reply, controller_.Call({{"call", "jobs"}, {"all", all}}));
    if (reply.contains("error"))
      return absl::InternalError("Slurm does not list its jobs: " +
                                 reply["error"].get<std::string>());
    return std::move(reply.at("jobs"));
  }

  void Release(SlurmJob& job) {
    free_.Add(NodeSet(job.nodes));
    job.nodes = job.nodes.Prefix(0);
  }

  void Forget(uint32_t id) {
    Release(jobs_.at(id));
    ids_.erase(jobs_.at(id).index);
    jobs_.erase(id);
  }

  // Turns what Slurm has done into decisions: first those that free nodes, then the starts.
  absl::Status Reconcile(std::vector<Decision>& decisions) {
    ASSIGN_OR_RETURN(const Json reports, Reports(false));
    for (const Json& report : reports) {
      if (jobs_.contains(report.at("id"))) FollowStop(report, decisions);
    }
    for (const Json& report : reports) {
      const auto job = jobs_.find(report.at("id"));
      if (job != jobs_.end() && report.at("state") == "RUNNING" && job->second.nodes.empty())
        RETURN_IF_ERROR(Start(job->second, report.at("hosts"), decisions));
    }
    return absl::OkStatus();
  }

  void FollowStop(const Json& report, std::vector<Decision>& decisions) {
    SlurmJob& job = jobs_.at(report.at("id"));
    const std::string state = report.at("state");
    const bool restarted =
        std::exchange(job.restarts, report.at("restarts")) != report.at("restarts");
    if (state != "PENDING" && state != "RUNNING") {
      Complain(*job.request, "ended by Slurm as " + state);
      decisions.emplace_back(KillJob{job.index});
      Forget(report.at("id"));
    } else if (!job.nodes.empty() && (state == "PENDING" || restarted)) {
      decisions.emplace_back(RequeueJob{job.index});
      Release(job);
    }
  }

  // Slurm tells how many cores a job has on each host. Which ones makes no difference here.
  absl::Status Start(SlurmJob& job, const Json& hosts, std::vector<Decision>& decisions) {
    const uint32_t most = by_core_ ? RigidSizeOf(*job.request) : job.request->nodes.max;
    for (const Json& host : hosts) {
      const NodeSet available = free_.Intersection(NodeSet(hosts_[host_ids_.at(host.at(0))]));
      const uint64_t wanted =
          std::min<uint64_t>(by_core_ ? host.at(1).get<uint32_t>() : 1, most - job.nodes.size());
      if (available.size() < wanted)
        return absl::FailedPreconditionError(
            fmt::format("Slurm has given job {} cores of {} that another job holds",
                        Quoted(job.request->id), host.at(0).dump()));
      job.nodes.Append(available.Lowest(wanted));
    }
    free_.Remove(NodeSet(job.nodes));
    decisions.emplace_back(StartJob{job.index, job.nodes});
    return absl::OkStatus();
  }

  Controller& controller_;
  const BridgeContext& context_;
  std::vector<NodeRange> hosts_;
  absl::flat_hash_map<std::string, uint32_t> host_ids_;
  bool by_core_;
  NodeSet free_;
  NodeSet offline_;
  double now_ = context_.simulation.info().start_time;
  bool unseen_changes_ = false;        // Slurm may have ended jobs without a word to any node
  std::map<uint32_t, SlurmJob> jobs_;  // by Slurm's id
  absl::flat_hash_map<JobIndex, uint32_t> ids_;
};

}  // namespace

absl::Status RunSlurm(const SlurmOptions& options, const BridgeContext& context) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Controller> controller,
                   Controller::Start(options, context));
  SlurmManager manager(*controller, context);
  return RunUnder(manager, context);
}

}  // namespace batchloop
