#include "clients/bridges/slurm/slurm.h"

#include "absl/container/flat_hash_map.h"
#include "clients/bridges/common/hosts.h"
#include "clients/bridges/slurm/controller.h"
#include "clients/bridges/slurm/submission.h"
#include "simcore/formats/text/node_text.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

using Json = nlohmann::json;

constexpr uint32_t kExitStatusOne = 1 << 8;

struct SlurmJob {
  const ManagedJob* managed = nullptr;
  bool has_qos = false;  // in its submission
  NodeList nodes;        // none while it waits
  bool suspended = false;
  uint32_t restarts = 0;

  JobIndex index() const { return managed->index; }
  const JobRequest& request() const { return *managed->request; }
  const HostRequest& asked() const { return managed->asked; }
};

class SlurmManager final : public ResourceManager {
 public:
  SlurmManager(Controller& controller, const BridgeContext& context)
      : controller_(controller),
        context_(context),
        hosts_(HostsOf(context.machine)),
        free_(NodeRange{0, context.machine.num_nodes()}) {
    for (const std::string& name : controller.conf().host_names)
      host_ids_.emplace(name, host_ids_.size());
  }

  absl::Status Submit(const ManagedJob& job, std::vector<Decision>& decisions) override {
    Json call = SubmissionOf(job, controller_, context_.machine, hosts_, *this);
    ASSIGN_OR_RETURN(const Json reply, TrySubmission(*job.request, call));
    if (reply.contains("error")) {
      Complain(*job.request, "refused by Slurm: " + reply["error"].get<std::string>());
      decisions.emplace_back(RejectJob{job.index});
    } else {
      jobs_[ids_[job.index] = reply.at("id")] = {&job, call.contains("qos")};
    }
    return absl::OkStatus();
  }

  absl::Status End(const JobEnded& ended) override {
    const auto id = ids_.find(ended.job);
    if (id == ids_.end()) return absl::OkStatus();
    const bool cancelled =
        ended.outcome == JobOutcome::kKilled || ended.outcome == JobOutcome::kRejected;
    const Json request = {{"call", cancelled ? "cancel" : "complete"},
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
  absl::Status Requeue(const ManagedJob& job, std::vector<Decision>& /*decisions*/) override {
    Release(jobs_.at(ids_.at(job.index)));
    return absl::OkStatus();
  }

  // Slurm lets a job give up nodes, and not gain any.
  absl::Status Answer(const ResizeRequested& request, std::vector<Decision>& decisions) override {
    const uint32_t id = ids_.at(request.job);
    SlurmJob& job = jobs_.at(id);
    if (request.num_nodes >= job.nodes.size() || job.asked().unit == Allocate::kCores)
      return absl::OkStatus();
    const NodeList kept = job.nodes.Prefix(request.num_nodes);
    ASSIGN_OR_RETURN(
        const Json reply,
        controller_.Call({{"call", "shrink"}, {"id", id}, {"nodes", NamesOf(NodeSet(kept))}}));
    if (reply.contains("error")) {
      Complain(job.request(), "not shrunk by Slurm: " + reply["error"].get<std::string>());
      return absl::OkStatus();
    }
    free_.Add(NodeSet(job.nodes).Without(NodeSet(kept)));
    job.nodes = kept;
    decisions.emplace_back(
        AnswerRequest{.job = request.job,
                      .nodes = kept,
                      .shares = SharesOf(job, std::vector<uint32_t>(kept.size()))});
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
      Complain(job->second.request(),
               "rejected after an hour of waiting on an idle machine; Slurm's reason is " +
                   report.at("reason").get<std::string>());
      decisions.emplace_back(RejectJob{job->second.index()});
    }
    return absl::OkStatus();
  }

 private:
  // A log names the QOS and features of its own site, which the configuration may lack.
  absl::StatusOr<Json> TrySubmission(const JobRequest& request, Json& job) {
    while (true) {
      ASSIGN_OR_RETURN(Json reply, controller_.Call(job));
      const std::string error = reply.value("error", "");
      const char* unknown = error == "Invalid qos specification"       ? "qos"
                            : error == "Invalid feature specification" ? "constraint"
                                                                       : "";
      if (!job.contains(unknown)) return reply;
      const bool is_qos = std::string_view(unknown) == "qos";
      // The nodes that lack the machine's features are excluded by name too.
      const bool still_holds = !is_qos && context_.machine.info().states_features() &&
                               !request.resources->features.empty();
      Complain(request, fmt::format("submitted without the {} {}, which Slurm does not know{}",
                                    unknown, Quoted(is_qos ? QosOf(request) : FeaturesOf(request)),
                                    still_holds ? ", and kept to the nodes that meet it" : ""));
      job.erase(unknown);
    }
  }

  // Of a host in a report of a job.
  uint32_t IdOf(const Json& host) const { return host_ids_.at(host.at(0).get<std::string>()); }

  std::string NamesOf(const NodeSet& nodes) const {
    return controller_.conf().NamesOf(hosts_, nodes);
  }

  static NodeShares SharesOf(const SlurmJob& job, std::span<const uint32_t> granted) {
    return job.asked().unit == Allocate::kShares ? SharesWithin(job.asked(), granted)
                                                 : NodeShares();
  }

  absl::Status Demand(const Json& request) {
    ASSIGN_OR_RETURN(const Json reply, controller_.Call(request));
    if (!reply.contains("error")) return absl::OkStatus();
    return absl::InternalError(fmt::format("Slurm has refused {}: {}", Quoted(request.dump()),
                                           reply["error"].get<std::string>()));
  }

  absl::StatusOr<Json> Reports(bool all) {
    ASSIGN_OR_RETURN(
        Json reply,
        controller_.Call(
            {{"call", "jobs"}, {"all", all}, {"with_cores", controller_.conf().cores_matter}}));
    if (reply.contains("error"))
      return absl::InternalError("Slurm does not list its jobs: " +
                                 reply["error"].get<std::string>());
    return std::move(reply.at("jobs"));
  }

  void Release(SlurmJob& job) {
    if (!std::exchange(job.suspended, false)) free_.Add(NodeSet(job.nodes));
    job.nodes = job.nodes.Prefix(0);
  }

  void Forget(uint32_t id) {
    Release(jobs_.at(id));
    ids_.erase(jobs_.at(id).index());
    jobs_.erase(id);
  }

  // Turns what Slurm has done into decisions: first those that free nodes, then those that take
  // them.
  absl::Status Reconcile(std::vector<Decision>& decisions) {
    ASSIGN_OR_RETURN(const Json reports, Reports(false));
    for (const Json& report : reports) {
      if (jobs_.contains(report.at("id"))) FollowStop(report, decisions);
    }
    for (const Json& report : reports) {
      const auto job = jobs_.find(report.at("id"));
      if (job != jobs_.end() && report.at("state") == "RUNNING" && job->second.suspended)
        RETURN_IF_ERROR(Resume(job->second, decisions));
    }
    for (const Json& report : reports) {
      const auto job = jobs_.find(report.at("id"));
      if (job != jobs_.end() && report.at("state") == "RUNNING" && job->second.nodes.empty())
        RETURN_IF_ERROR(Start(job->second, report, decisions));
    }
    return absl::OkStatus();
  }

  void FollowStop(const Json& report, std::vector<Decision>& decisions) {
    SlurmJob& job = jobs_.at(report.at("id"));
    const std::string state = report.at("state");
    const bool restarted =
        std::exchange(job.restarts, report.at("restarts")) != report.at("restarts");
    if (state != "PENDING" && state != "RUNNING" && state != "SUSPENDED") {
      Complain(job.request(), "ended by Slurm as " + state);
      decisions.emplace_back(KillJob{job.index()});
      Forget(report.at("id"));
    } else if (!job.nodes.empty() && (state == "PENDING" || restarted)) {
      decisions.emplace_back(RequeueJob{job.index()});
      Release(job);
    } else if (!job.nodes.empty() && state == "SUSPENDED" && !job.suspended) {
      decisions.emplace_back(SuspendJob{job.index()});
      free_.Add(NodeSet(job.nodes));
      job.suspended = true;
    }
  }

  // Gives the job a host, or `count` of its cores: those of Slurm's `list` if they are free.
  absl::Status Take(uint32_t host, uint32_t count, const std::string& list, SlurmJob& job) {
    if (job.asked().unit == Allocate::kShares) {
      job.nodes.Append(hosts_[host]);
      return absl::OkStatus();
    }
    const NodeSet available = free_.Intersection(NodeSet(hosts_[host]));
    const NodeSet on_host = ReadNodeSet(list).value_or(NodeSet());
    NodeSet listed;
    for (const NodeRange cores : on_host.ranges())
      listed.Add(
          NodeSet(NodeRange{hosts_[host].begin + cores.begin, hosts_[host].begin + cores.end}));
    const NodeList taken =
        (listed.size() >= count && available.Contains(listed) ? listed : available).Lowest(count);
    if (taken.size() < count)
      return absl::FailedPreconditionError(
          fmt::format("Slurm has given job {} cores of {} that another job holds",
                      Quoted(job.request().id), Quoted(controller_.conf().host_names[host])));
    job.nodes.Append(taken);
    free_.Remove(NodeSet(taken));
    return absl::OkStatus();
  }

  absl::Status Start(SlurmJob& job, const Json& report, std::vector<Decision>& decisions) {
    const HostRequest& asked = job.asked();
    const Json& hosts = report.at("hosts");
    const auto is_offline = [this](const Json& host) {
      return offline_.Overlaps(NodeSet(hosts_[IdOf(host)]));
    };
    if (std::any_of(hosts.begin(), hosts.end(), is_offline))
      return SendBack(job, report.at("id"), decisions);
    std::vector<uint32_t> granted;
    for (const Json& host : hosts) {
      uint32_t count = 1;
      if (asked.unit == Allocate::kCores) {
        // Slurm may give it more cores than it uses. One is kept for each later host.
        const size_t left = asked.cores - job.nodes.size();
        const size_t later = hosts.size() - granted.size() - 1;
        count = std::min<size_t>({host.at(1).get<size_t>(), left, left > later ? left - later : 1});
      } else if (!asked.spreads && granted.size() == asked.hosts.max) {
        break;
      }
      granted.push_back(host.at(1));
      RETURN_IF_ERROR(Take(IdOf(host), count, host.at(2), job));
    }
    NoteOtherQos(job, report.at("qos"));
    decisions.emplace_back(
        StartJob{.job = job.index(), .nodes = job.nodes, .shares = SharesOf(job, granted)});
    return absl::OkStatus();
  }

  // Slurm may suspend a job in the instant in which it gives it nodes. If those are drained by the
  // time that it resumes the job, the job cannot begin there.
  absl::Status SendBack(const SlurmJob& job, uint32_t id, std::vector<Decision>& decisions) {
    ASSIGN_OR_RETURN(const Json reply, controller_.Call({{"call", "requeue"}, {"id", id}}));
    if (!reply.contains("error")) return absl::OkStatus();
    Complain(job.request(),
             "killed, since Slurm would begin it on a drained node and not requeue it");
    decisions.emplace_back(KillJob{job.index()});
    return absl::OkStatus();
  }

  // Where Slurm counts cores without telling them apart, another job may have the ids that it had.
  absl::Status Resume(SlurmJob& job, std::vector<Decision>& decisions) {
    job.suspended = false;
    const NodeSet before(job.nodes);
    if (free_.Contains(before)) {
      if (job.asked().unit != Allocate::kShares) free_.Remove(before);
      decisions.emplace_back(ResumeJob{job.index()});
      return absl::OkStatus();
    }
    job.nodes = job.nodes.Prefix(0);
    for (const uint32_t host : HostsTouching(hosts_, before))
      RETURN_IF_ERROR(Take(host, before.Intersection(NodeSet(hosts_[host])).size(), "", job));
    decisions.emplace_back(ResumeJob{job.index(), job.nodes});
    return absl::OkStatus();
  }

  // Unless it enforces QOS, Slurm accepts any and says nothing. Its own default is "normal".
  void NoteOtherQos(SlurmJob& job, const std::string& given) {
    const std::string& asked = QosOf(job.request());
    if (!std::exchange(job.has_qos, false) ||
        EqualIgnoringCase(asked, given.empty() ? "normal" : given))
      return;
    Complain(job.request(),
             fmt::format("run without the qos {}, {}", Quoted(asked),
                         controller_.conf().accounting ? "which Slurm does not know or has replaced"
                                                       : "which needs slurmdbd"));
  }

  Controller& controller_;
  const BridgeContext& context_;
  std::vector<NodeRange> hosts_;
  absl::flat_hash_map<std::string, uint32_t> host_ids_;
  NodeSet free_;  // Jobs with shares take nothing out of it.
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
  absl::Status status = RunUnder(manager, context);
  if (!absl::IsFailedPrecondition(status) || !controller->conf().suspends) return status;
  return WithLine(status,
                  "With PreemptMode=GANG, Slurm runs jobs of overlapping partitions of one "
                  "PriorityTier on the same cores at once, which batchloop cannot follow. If "
                  "slurm.conf has such partitions, give them different tiers");
}

}  // namespace batchloop
