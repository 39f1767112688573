#include "clients/bridges/batsim/batsim_bridge.h"

#include <set>

#include "absl/strings/numbers.h"
#include "clients/bridges/batsim/batsim_machine.h"
#include "clients/bridges/batsim/batsim_workloads.h"
#include "simcore/base/overloaded.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

// Schedulers print times with six decimals.
constexpr double kRounding = 1e-6;

struct KnownJob {
  Json description;  // with the full id
  JobIndex index{};
  double start = kNever;
  NodeList nodes;
  bool ended = false;
  bool killed_by_scheduler = false;
  bool cancelled_unheard = false;  // Its user has cancelled it, and the scheduler thinks it waits.
};

std::pair<const char*, int> StateAndCode(JobOutcome outcome, const Json& profile) {
  if (outcome == JobOutcome::kCompleted) return {"COMPLETED_SUCCESSFULLY", 0};
  if (outcome == JobOutcome::kWalltimeReached) return {"COMPLETED_WALLTIME_REACHED", -1};
  if (outcome == JobOutcome::kKilled) return {"COMPLETED_KILLED", -1};
  const Json code = profile.value("ret", Json());
  return {"COMPLETED_FAILED", code.is_number_integer() && code != 0 ? code.get<int>() : 1};
}

// `mapping` gives each rank's place in the allocation.
absl::StatusOr<NodeList> InRankOrder(const NodeSet& nodes, const Json& mapping) {
  if (mapping.empty()) return nodes.Lowest(nodes.size());
  std::vector<uint32_t> ids;
  ForEachNode(nodes, [&ids](uint32_t id) { ids.push_back(id); });
  NodeList ordered;
  for (size_t rank = 0; rank < mapping.size(); ++rank) {
    const Json& place = mapping.at(std::to_string(rank));
    size_t index = ids.size();
    if (absl::SimpleAtoi(place.is_string() ? place.get<std::string>() : place.dump(), &index) &&
        index < ids.size())
      ordered.Append(NodeRange{ids[index], ids[index] + 1});
  }
  if (mapping.size() == ids.size() && NodeSet(ordered) == nodes) return ordered;
  return BadInput("mapping: batchloop runs one executor on each host of the allocation");
}

class BatsimBridge {
 public:
  BatsimBridge(Peer& peer, BatsimWorkloads workloads, const BatsimOptions& options,
               const BridgeContext& context)
      : peer_(peer),
        workloads_(std::move(workloads)),
        options_(options),
        context_(context),
        machine_(context.machine),
        static_jobs_left_(context.jobs.size()),
        registering_(options.enable_dynamic_jobs) {}

  absl::Status Run(const std::string& workload_file) {
    decisions_.emplace_back(Subscribe{{.resizes = true, .scheduling_points = false}});
    Tell("SIMULATION_BEGINS", Beginning(workload_file));
    RETURN_IF_ERROR(Call());
    bool told_of_last_job = false;
    while (true) {
      if (static_jobs_left_ == 0 && news_.empty() && !std::exchange(told_of_last_job, true))
        Tell("NOTIFY", {{"type", "no_more_static_job_to_submit"}});
      if (!news_.empty()) {
        RETURN_IF_ERROR(TakeEffect());
        RETURN_IF_ERROR(Call());
      } else if (decisions_.empty() && timers_.empty() && reply_.status != RunStatus::kRunning &&
                 !machine_.has_open_requests()) {
        break;
      } else {
        RETURN_IF_ERROR(Step(Horizon()));
      }
    }
    if (reply_.status == RunStatus::kStalled) return StalledError(reply_);
    if (registering_)
      context_.warn(
          "the scheduler has not sent registration_finished, and nothing more can happen");
    Tell("SIMULATION_ENDS", Json::object());
    return Exchange().status();
  }

 private:
  Json Beginning(const std::string& workload_file) const {
    Json data = machine_.Describe();
    data.update({{"allow_compute_sharing", context_.settings.options.allow_oversubscription},
                 {"allow_storage_sharing", true},
                 {"workloads", {{"w0", workload_file}}},
                 {"profiles", workloads_.profiles()}});
    data["config"] = {{"redis-enabled", false},
                      {"redis-hostname", "127.0.0.1"},
                      {"redis-port", 6379},
                      {"redis-prefix", "default"},
                      {"profiles-forwarded-on-submission", options_.forward_profiles_on_submission},
                      {"dynamic-jobs-enabled", options_.enable_dynamic_jobs},
                      {"dynamic-jobs-acknowledged", options_.acknowledge_dynamic_jobs},
                      {"profile-reuse-enabled", true},
                      {"sched-config", options_.sched_cfg},
                      {"forward-unknown-events", false}};
    return data;
  }

  double now() const { return reply_.time; }

  // After the last job, a step runs on only if it has a time to run to.
  double Horizon() const {
    if (!timers_.empty()) return std::max(now(), *timers_.begin());
    return machine_.has_open_requests() ? limits::kSeconds : kNever;
  }

  absl::Status Step(double until) {
    RETURN_IF_ERROR(advice_.AddTo(context_.Step(decisions_, until, reply_)));
    for (const Event& event : reply_.events) Follow(event);
    for (; !timers_.empty() && *timers_.begin() <= now(); timers_.erase(timers_.begin()))
      Tell("REQUESTED_CALL", Json::object());
    TellOfPower();
    return absl::OkStatus();
  }

  absl::Status TakeEffect() { return decisions_.empty() ? absl::OkStatus() : Step(now()); }

  // While the scheduler thinks, the machine goes on and its news wait.
  absl::Status PassTime(double until) {
    if (!(until <= limits::kSeconds))
      return BadInput("expected a time up to {}, found {}", limits::kSeconds, until);
    while (now() + kRounding < until) RETURN_IF_ERROR(Step(std::min(until, Horizon())));
    return absl::OkStatus();
  }

  void Tell(const char* type, Json data) {
    news_.push_back({{"timestamp", now()}, {"type", type}, {"data", std::move(data)}});
  }

  void TellOfPower() {
    for (const PowerChanged& change : machine_.TakeFulfilledRequests()) {
      Tell("RESOURCE_STATE_CHANGED", {{"resources", ToString(change.nodes.ranges())},
                                      {"state", std::to_string(change.state)}});
    }
  }

  void Follow(const Event& event) {
    advice_.Follow(event);
    std::visit(Overloaded{[this](const JobSubmitted& submitted) { NoteSubmission(submitted); },
                          [this](const JobQueued& queued) { NoteQueued(queued); },
                          [this](const JobEnded& ended) { NoteEnd(ended); },
                          [this](const PowerChanged& change) { machine_.NoteChange(change); },
                          [this](const NodesChanged& change) {
                            Tell("NOTIFY", {{"type", change.availability == Availability::kUp
                                                         ? "event_machine_available"
                                                         : "event_machine_unavailable"},
                                            {"resources", ToString(change.nodes.ranges())}});
                          },
                          [](const auto& /*a job keeps its size*/) {}},
               event.what);
  }

  void NoteSubmission(const JobSubmitted& submitted) {
    const JobRequest& request = *submitted.request;
    const bool dynamic = registered_ && request.id == registered_->at("id").get<std::string>();
    Json description =
        dynamic ? *std::exchange(registered_, std::nullopt) : workloads_.Describe(request);
    // Its protocol has no launch delay, so the scheduler must plan with a longer walltime.
    if (const double delay = context_.simulation.info().launch_delay;
        delay > 0 && request.walltime != kNever)
      description["walltime"] = request.walltime + delay;
    if (!dynamic) description["id"] = "w0!" + request.id;
    KnownJob& job = Add(std::move(description), submitted.job);
    if (submitted.held) {
      held_[submitted.job] = dynamic;
    } else {
      Release(job, dynamic);
    }
  }

  void Release(const KnownJob& job, bool dynamic) {
    if (!dynamic) --static_jobs_left_;
    if (!dynamic || options_.acknowledge_dynamic_jobs) TellOfSubmission(job);
  }

  // Batsim has no requeue, so a job that an outage has hit is killed and comes back under a new id.
  void NoteQueued(const JobQueued& queued) {
    const KnownJob& job = *by_index_[Raw(queued.job)];
    if (!queued.requeued) return Release(job, held_.extract(queued.job).mapped());
    TellOfEnd(queued.job, JobOutcome::kKilled);
    TellOfSubmission(Add(job.description, queued.job));
  }

  KnownJob& Add(Json description, JobIndex index) {
    std::string id = description["id"];
    if (by_id_.contains(id)) id = fmt::format("{}#{}", id.substr(0, id.find('#')), by_id_.size());
    description["id"] = id;
    by_index_.resize(std::max<size_t>(by_index_.size(), Raw(index) + 1));
    return *(by_index_[Raw(index)] = &(by_id_[id] = {std::move(description), index}));
  }

  void TellOfSubmission(const KnownJob& job) {
    Json data = {{"job_id", job.description["id"]}, {"job", job.description}};
    if (options_.forward_profiles_on_submission)
      data["profile"] = workloads_.ProfileOf(job.description);
    Tell("JOB_SUBMITTED", std::move(data));
  }

  // Batsim has no word for a job that leaves the queue, and its schedulers would look for it among
  // those that run. So it stays in theirs, and ends in the instant in which they start it.
  void NoteEnd(const JobEnded& ended) {
    KnownJob& job = *by_index_[Raw(ended.job)];
    if (const auto held = held_.extract(ended.job)) {
      if (!held.mapped()) --static_jobs_left_;
      job.ended = true;
    } else if (ended.outcome == JobOutcome::kKilled && job.start == kNever &&
               !job.killed_by_scheduler) {
      job.ended = job.cancelled_unheard = true;
      if (!std::exchange(warned_of_cancelling_, true))
        context_.warn(
            "Batsim's protocol cannot take a cancelled job out of the scheduler's queue; such a "
            "job "
            "is reported as killed once the scheduler starts it");
    } else {
      TellOfEnd(ended.job, ended.outcome);
    }
  }

  void TellOfEnd(JobIndex index, JobOutcome outcome) {
    KnownJob& job = *by_index_[Raw(index)];
    job.ended = true;
    if (outcome == JobOutcome::kRejected) return;
    const auto [state, code] = StateAndCode(outcome, workloads_.ProfileOf(job.description));
    Tell("JOB_COMPLETED", {{"job_id", job.description["id"]},
                           {"job_state", state},
                           {"return_code", code},
                           {"alloc", ToString(NodeSet(job.nodes).ranges())}});
  }

  absl::StatusOr<Json> Exchange() {
    RETURN_IF_ERROR(peer_.Send({{"now", now()}, {"events", std::exchange(news_, Json::array())}}));
    return peer_.Receive();
  }

  absl::Status Call() {
    ASSIGN_OR_RETURN(const Json reply, Exchange());
    absl::Status status = ReadingReply("reply", [&] {
      for (const Json& event : reply.at("events")) {
        const std::string type = event.at("type");
        RETURN_IF_ERROR(ReadingReply(type, [&] {
          RETURN_IF_ERROR(PassTime(event.at("timestamp")));
          const absl::Status obeyed = Obey(type, event.value("data", Json::object()));
          return absl::IsInvalidArgument(obeyed) ? WithContext(type, obeyed) : obeyed;
        }));
      }
      return PassTime(reply.at("now"));
    });
    if (!absl::IsInvalidArgument(status)) return status;
    return absl::FailedPreconditionError(
        fmt::format("the scheduler's reply at time {}: {}", now(), MessageOf(status)));
  }

  absl::Status Obey(const std::string& type, const Json& data) {
    if (type == "EXECUTE_JOB") return Execute(data);
    if (type == "KILL_JOB") return Kill(data.at("job_ids"));
    if (type == "SET_RESOURCE_STATE") return SetState(data);
    if (type == "QUERY") return Answer(data.at("requests"));
    if (type == "CALL_ME_LATER") return CallLater(data.at("timestamp"));
    if (type == "REJECT_JOB") {
      ASSIGN_OR_RETURN(const KnownJob* job, Find(data.at("job_id")));
      if (!job->cancelled_unheard) decisions_.emplace_back(RejectJob{job->index});
      return absl::OkStatus();
    }
    if (type == "NOTIFY") {
      const std::string what = data.at("type");
      if (what != "registration_finished" && what != "continue_registration")
        return BadInput("batchloop does not support {}", Quoted(what));
      registering_ = options_.enable_dynamic_jobs && what == "continue_registration";
      return absl::OkStatus();
    }
    if (type != "REGISTER_PROFILE" && type != "REGISTER_JOB")
      return BadInput("batchloop does not support this event");
    if (!options_.enable_dynamic_jobs) return BadInput("it needs --enable-dynamic-jobs");
    return type == "REGISTER_JOB" ? Register(data) : workloads_.AddProfile(data);
  }

  absl::StatusOr<KnownJob*> Find(const std::string& id) {
    const auto job = by_id_.find(id);
    if (job == by_id_.end()) return BadInput("there is no job {}", Quoted(id));
    return &job->second;
  }

  absl::Status Execute(const Json& data) {
    if (data.contains("additional_io_job"))
      return BadInput("batchloop does not support additional_io_job");
    ASSIGN_OR_RETURN(KnownJob * job, Find(data.at("job_id")));
    const bool cancelled = std::exchange(job->cancelled_unheard, false);
    if ((job->ended && !cancelled) || job->start != kNever)
      return BadInput("job {} does not wait", data.at("job_id").dump());
    ASSIGN_OR_RETURN(const NodeSet nodes, machine_.ReadNodes(data.at("alloc")));
    ASSIGN_OR_RETURN(job->nodes, InRankOrder(nodes, data.value("mapping", Json::object())));
    ASSIGN_OR_RETURN(auto storage,
                     machine_.ReadStorageMapping(data.value("storage_mapping", Json::object())));
    job->start = now();
    if (cancelled) {
      TellOfEnd(job->index, JobOutcome::kKilled);
    } else {
      advice_.NotePlacement(job->index, job->nodes);
      decisions_.emplace_back(StartJob{job->index, job->nodes, std::nullopt, std::move(storage)});
    }
    return absl::OkStatus();
  }

  absl::Status Kill(const Json& ids) {
    Json progress = Json::object();
    for (const std::string id : ids) {
      ASSIGN_OR_RETURN(KnownJob * job, Find(id));
      if (job->ended) continue;
      job->killed_by_scheduler = true;
      decisions_.emplace_back(KillJob{job->index});
      progress[id] = {{"profile_name", job->description["profile"]}};
      if (const Json delay = workloads_.ProfileOf(job->description).value("delay", Json());
          delay.is_number() && delay > 0)
        progress[id]["progress"] = std::clamp((now() - job->start) / delay.get<double>(), 0.0, 1.0);
    }
    RETURN_IF_ERROR(TakeEffect());
    Tell("JOB_KILLED", {{"job_ids", ids}, {"job_progress", std::move(progress)}});
    return absl::OkStatus();
  }

  absl::Status SetState(const Json& data) {
    ASSIGN_OR_RETURN(const NodeSet nodes, machine_.ReadNodes(data.at("resources")));
    const Json& given = data.at("state");
    uint32_t state = 0;
    if (!absl::SimpleAtoi(given.is_string() ? given.get<std::string>() : given.dump(), &state))
      return BadInput("expected the number of a power state, found {}", Quoted(given.dump()));
    RETURN_IF_ERROR(TakeEffect());
    machine_.NoteRequest(nodes, state);
    decisions_.emplace_back(SetPowerState{nodes.Lowest(nodes.size()), state});
    return TakeEffect();
  }

  absl::Status Answer(const Json& requests) {
    for (const auto& [name, details] : requests.items()) {
      if (name != "consumed_energy") return BadInput("batchloop does not support {}", Quoted(name));
      ASSIGN_OR_RETURN(const SimulationState state, context_.simulation.GetState());
      if (!state.energy_joules)
        return BadInput("expected a platform with the host property wattage_per_state");
      Tell("ANSWER", {{name, *state.energy_joules}});
    }
    return absl::OkStatus();
  }

  absl::Status CallLater(double time) {
    if (time < now() - kRounding || time > limits::kSeconds)
      return BadInput("expected a time from now to {}, found {}", limits::kSeconds, time);
    timers_.insert(time);
    return absl::OkStatus();
  }

  absl::Status Register(const Json& data) {
    if (!registering_) return BadInput("the scheduler has sent registration_finished");
    const std::string id = data.at("job_id");
    if (id.find('!') == std::string::npos || by_id_.contains(id))
      return BadInput("expected a new id such as \"workload!job\", found {}", Quoted(id));
    registered_ = data.at("job");
    (*registered_)["id"] = id;
    ASSIGN_OR_RETURN(SubmitJob submission, workloads_.ReadJob(*registered_, context_.limits));
    decisions_.emplace_back(std::move(submission));
    return TakeEffect();  // The same reply may start it.
  }

  Peer& peer_;
  BatsimWorkloads workloads_;
  const BatsimOptions& options_;
  const BridgeContext& context_;
  BatsimMachine machine_;
  PlacementAdvice advice_{"Batsim"};
  size_t static_jobs_left_;
  bool registering_;
  bool warned_of_cancelling_ = false;
  std::optional<Json> registered_;  // until its submission is reported
  std::unordered_map<std::string, KnownJob> by_id_;
  std::vector<KnownJob*> by_index_;
  std::map<JobIndex, bool> held_;  // whether it is dynamic
  std::multiset<double> timers_;
  Json news_ = Json::array();
  std::vector<Decision> decisions_;
  StepReply reply_;
};

}  // namespace

absl::Status RunBatsimScheduler(const std::string& url, const std::string& workload_file,
                                const BatsimOptions& options, const BridgeContext& context) {
  BatsimWorkloads workloads;
  RETURN_IF_ERROR(workloads.Load(workload_file, context.limits));
  ASSIGN_OR_RETURN(const auto peer, Peer::Open(Peer::Kind::kBatsim, url, context));
  return BatsimBridge(*peer, std::move(workloads), options, context).Run(workload_file);
}

}  // namespace batchloop
