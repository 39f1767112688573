#include "clients/bridges/slurm/slurm.h"

#include <cmath>

#include "clients/bridges/common/hosts.h"
#include "clients/bridges/slurm/allocator.h"
#include "clients/bridges/slurm/controller.h"
#include "clients/bridges/slurm/dependency_book.h"
#include "clients/bridges/slurm/power_saver.h"
#include "clients/bridges/slurm/reservations.h"
#include "clients/bridges/slurm/resizer.h"
#include "clients/bridges/slurm/slurm_jobs.h"
#include "clients/bridges/slurm/submission.h"
#include "clients/bridges/slurm/timed_calls.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

using Json = nlohmann::json;

constexpr uint32_t kExitStatusOne = 1 << 8;
constexpr double kLongestLimit = 364 * 86400.0;  // Slurm gives a year to a job without a limit.

bool HasDependencies(const Job& job) {
  return !job.request.dependencies.empty() ||
         FindOrNull(job.request.attributes, "dependency") != nullptr;
}

// The higher it is, the more likely a job that is stuck waits only because of another, and will
// start once that is gone. A heterogeneous job whose parts never fit together holds up all others.
int InnocenceOf(const SlurmJob& job, const std::string& reason) {
  if (reason == "Dependency") return 3;
  if (job.name.is_part()) return 0;
  if (reason == "Priority") return 2;
  return reason == "Resources" || reason == "ReqNodeNotAvail" ? 1 : 0;
}

// Of a node that has no sleep state.
double ResumeTime(const SlurmOptions& options, const PowerRules& rules,
                  const BridgeContext& context) {
  const auto can_sleep = [](const NodeGroup& group) {
    return group.power.First(PowerRole::kSleep).has_value();
  };
  const bool matters =
      !rules.hosts.empty() && !std::ranges::all_of(context.machine.info().groups, can_sleep);
  if (options.resume_seconds >= 0 && !matters)
    context.warn("--slurm-resume-time is not used: no node without a sleep state is powered down");
  if (options.resume_seconds >= 0) return options.resume_seconds;
  if (matters)
    context.warn(fmt::format(
        "slurm.conf: a node that is powered down takes all of ResumeTimeout, {} s, to come up; "
        "--slurm-resume-time gives the true time",
        rules.resume_timeout));
  return rules.resume_timeout;
}

class SlurmManager final : public ResourceManager {
 public:
  SlurmManager(Controller& controller, const BridgeContext& context, double resume_seconds)
      : controller_(controller),
        context_(context),
        hosts_(HostsOf(context.machine)),
        power_(controller, context.machine, hosts_, resume_seconds, agenda_, due_) {}

  void NoteArrival(const ManagedJob& job) override {
    if (keeps_book_) ids_[job.index] = job.request->id;
  }

  absl::StatusOr<bool> CanHold(const ManagedJob& job) override {
    if (!submitter_.MayJoin(job)) RETURN_IF_ERROR(Flush());
    const DependencyBook::Translation dependencies = book_.Translate(*job.request);
    return dependencies.is_whole && !dependencies.list.needs_one;
  }

  absl::Status Submit(const ManagedJob& job, std::vector<Decision>& decisions) override {
    if (job.running) return Adopt(job);
    return Enqueue(job, decisions);
  }

  absl::Status Release(const ManagedJob& managed, std::vector<Decision>& decisions) override {
    return BeginIfReady(managed.index, decisions);
  }

  absl::Status Settle(std::vector<Decision>& decisions) override {
    if (!std::exchange(has_begun_, true)) {
      RETURN_IF_ERROR(AwaitAdopted());
      RETURN_IF_ERROR(reservations_.MakeAll());
      power_.Begin(now_);
    }
    RETURN_IF_ERROR(Flush());
    for (const JobIndex job : std::exchange(refused_, {})) decisions.emplace_back(RejectJob{job});
    for (const SlurmResizer::Stop& stop : std::exchange(stops_, {})) {
      ASSIGN_OR_RETURN(const bool may_have_changed, resizer_.Decide(stop, now_, offline_));
      if (may_have_changed)
        RETURN_IF_ERROR(Reconcile(decisions, stop.requested > 0 ? &stop.job : nullptr));
    }
    return absl::OkStatus();
  }

  absl::Status End(const JobEnded& ended) override {
    RETURN_IF_ERROR(Flush());
    RETURN_IF_ERROR(EndStandIn(ended.job));
    std::erase(refused_, ended.job);
    const bool succeeded = ended.outcome == JobOutcome::kCompleted;
    SlurmJob* job = jobs_.FindOrNull(ended.job);
    if (const auto id = ids_.extract(ended.job)) {
      book_.NoteEnd(id.mapped(), job != nullptr ? job->name.Text() : "",
                    job != nullptr ? job->name.TextOfWhole() : "", succeeded);
    }
    if (job == nullptr) return absl::OkStatus();
    const bool cancelled = ended.outcome == JobOutcome::kKilled ||
                           ended.outcome == JobOutcome::kRejected || job->nodes.empty();
    return Withdraw(*job, cancelled, succeeded);
  }

  absl::Status ChangeNodes(const NodesChanged& change) override {
    constexpr const char* kStates[] = {"resume", "drain", "down"};
    Json request = {{"call", "nodes"}, {"state", "resume"}};
    // A node that is to be drained no more, or down no more, must be resumed first.
    if (const NodeSet offline = offline_.Intersection(change.nodes);
        !offline.empty() && change.availability != Availability::kDown) {
      request["nodes"] = NamesOf(offline);
      RETURN_IF_ERROR(controller_.Demand(request));
      offline_.Remove(offline);
      power_.LetGo(offline, now_);
    }
    if (change.availability == Availability::kUp) return absl::OkStatus();
    power_.Hold(change.nodes.Without(offline_));
    offline_.Add(change.nodes);
    unseen_changes_ = true;
    request.update(
        {{"state", kStates[Raw(change.availability)]}, {"nodes", NamesOf(change.nodes)}});
    return controller_.Demand(request);
  }

  // Slurm does the same by itself, once it has heard of the nodes. But what stands for a job that
  // was running before the run is tied to its nodes, so that job is submitted anew.
  absl::Status Requeue(const ManagedJob& managed, std::vector<Decision>& decisions) override {
    RETURN_IF_ERROR(EndStandIn(managed.index));
    SlurmJob* job = jobs_.FindOrNull(managed.index);
    if (job != nullptr && job->pieces.empty()) {
      Vacate(*job);
      return absl::OkStatus();
    }
    if (job != nullptr) {
      if (keeps_book_) book_.Forget(managed.request->id, job->name.Text());
      RETURN_IF_ERROR(Withdraw(*job, /*cancelled=*/true, false));
    }
    return Enqueue(managed, decisions);
  }

  bool Resizes() const override { return controller_.has_resizer(); }

  void NoteSchedulingPoint(const SchedulingPoint& point) override {
    stops_.push_back({point.job, point.progress});
  }

  absl::Status Answer(const ResizeRequested& request, std::vector<Decision>& /*later*/) override {
    stops_.push_back({request.job, request.progress, request.num_nodes});
    return absl::OkStatus();
  }

  absl::StatusOr<double> Think(double limit, std::vector<Decision>& decisions) override {
    while (true) {
      if (!unseen_changes_) RETURN_IF_ERROR(agenda_.RunUpTo(now_));
      if (!due_.empty()) {
        decisions = std::exchange(due_, {});
        return now_;
      }
      const double until = unseen_changes_ ? now_ : std::min(limit, agenda_.next_time());
      ASSIGN_OR_RETURN(const Controller::Reached reached, controller_.RunUntil(until));
      now_ = reached.time;
      if (std::exchange(unseen_changes_, false) || reached.acted) {
        RETURN_IF_ERROR(Reconcile(decisions));
        if (!decisions.empty()) return now_;
      } else if (now_ >= limit) {
        return now_;
      }
    }
  }

  absl::Status GiveUp(std::vector<Decision>& decisions) override {
    if (controller_.conf().longest_dependency_delay > 0 &&
        now_ < last_start_ + controller_.conf().longest_dependency_delay + kMaxIdleSeconds) {
      decisions.emplace_back(WakeAt{now_});
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(const Json reports, Reports(true));
    std::multimap<int, std::pair<const SlurmJob*, std::string>> waiting;
    for (const Json& report : reports) {
      const std::string reason = report.at("reason");
      for (const SlurmJob* job : jobs_.InReport(report)) {
        if (job->nodes.empty()) waiting.insert({InnocenceOf(*job, reason), {job, reason}});
      }
    }
    for (const auto& [innocence, entry] : waiting) {
      if (innocence > waiting.begin()->first) break;
      Complain(entry.first->request(),
               "rejected after an hour of waiting on an idle machine; Slurm's reason is " +
                   entry.second);
      decisions.emplace_back(RejectJob{entry.first->index()});
    }
    return absl::OkStatus();
  }

 private:
  std::string NamesOf(const NodeSet& nodes) const {
    return controller_.conf().NamesOf(hosts_, nodes);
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

  // Slurm gets it by the end of the step.
  absl::Status Enqueue(const ManagedJob& job, std::vector<Decision>& decisions) {
    if (!submitter_.MayJoin(job)) RETURN_IF_ERROR(Flush());
    const JobRequest& request = *job.request;
    Json call = SubmissionOf(job, controller_, context_.machine, hosts_, *this);
    if (keeps_book_) {
      const DependencyBook::Translation dependencies = book_.Translate(request);
      if (dependencies.is_hopeless) {
        Complain(request, "rejected, since a dependency can never be satisfied");
        decisions.emplace_back(RejectJob{job.index});
        return absl::OkStatus();
      }
      if (!dependencies.is_whole && request.dependencies.empty())
        Complain(request, "submitted without a dependency on a job that Slurm has never had");
      if (!dependencies.list.terms.empty()) call["dependency"] = ToString(dependencies.list);
      if (dependencies.not_before > now_)
        call["begin"] = std::llround(std::ceil(controller_.UnixTimeOf(dependencies.not_before)));
    }
    submitter_.Add(job, std::move(call));
    // A job that is alone goes at once, since the next may depend on it.
    return ArrayTaskOf(request.id) || HeterogeneousPartOf(request.id) ? absl::OkStatus() : Flush();
  }

  absl::Status Flush() {
    ASSIGN_OR_RETURN(const std::vector<Submitter::Submission> submitted, submitter_.Flush());
    for (const auto& [job, call, name] : submitted) {
      if (!name) {
        refused_.push_back(job->index);
        continue;
      }
      jobs_.Add(*job, *name).has_qos = call.contains("qos");
      if (keeps_book_) book_.NoteSubmission(job->request->id, name->Text(), name->TextOfWhole());
    }
    return absl::OkStatus();
  }

  // For a job that is running already. Slurm's clock is still before the start of the run.
  absl::Status Adopt(const ManagedJob& managed) {
    allocator_.Occupy(managed);
    power_.Hold(NodeSet(managed.running->nodes));
    const Json whole = SubmissionOf(managed, controller_, context_.machine, hosts_, *this);
    SlurmJob* job = nullptr;
    for (Json& call : CallsForRunningJob(managed, whole, controller_.conf(), hosts_)) {
      ASSIGN_OR_RETURN(const uint32_t id, submitter_.SubmitPiece(managed, std::move(call)));
      if (job == nullptr) job = &jobs_.Add(managed, {.id = id});
      jobs_.AddPiece(*job, id);
      adopted_[id == 0 ? UINT32_MAX - Raw(managed.index) : id] = managed.index;
      job->nodes = managed.running->nodes;
      if (keeps_book_ && job->pieces.size() == 1)
        book_.NoteSubmission(managed.request->id, job->name.Text(), job->name.Text());
    }
    return absl::OkStatus();
  }

  absl::Status AwaitAdopted() {
    const double start = context_.simulation.info().start_time;
    while (now_ < start) {
      ASSIGN_OR_RETURN(const Controller::Reached reached, controller_.RunUntil(start));
      now_ = reached.time;
      ASSIGN_OR_RETURN(const Json reports, Reports(false));
      for (const Json& report : reports) {
        if (report.at("state") != "RUNNING" || adopted_.erase(report.at("id")) == 0) continue;
        const ManagedJob& job = *jobs_.InReport(report).at(0)->managed;
        const double end = std::max(start, job.running->time + job.request->walltime);
        // The call also makes Slurm look at more jobs soon.
        Json call = {{"call", "prolong"}, {"id", report.at("id")}};
        if (end != kNever) call["end"] = std::llround(std::ceil(controller_.UnixTimeOf(end))) + 1;
        RETURN_IF_ERROR(controller_.Demand(call));
      }
    }
    for (const auto& [id, index] : adopted_) {
      SlurmJob* job = jobs_.FindOrNull(index);
      if (job == nullptr) continue;
      const ManagedJob& managed = *job->managed;
      Complain(job->request(),
               "running at the start, which Slurm's rules do not allow; a reservation keeps other "
               "jobs off the nodes");
      if (keeps_book_) book_.Forget(managed.request->id, job->name.Text());
      RETURN_IF_ERROR(Withdraw(*job, /*cancelled=*/true, false));
      RETURN_IF_ERROR(reservations_.StandInFor(managed));
      power_.Hold(NodeSet(managed.running->nodes));
    }
    return absl::OkStatus();
  }

  absl::Status EndStandIn(JobIndex job) {
    ASSIGN_OR_RETURN(const NodeSet freed, reservations_.NoteEnd(job));
    power_.LetGo(freed, now_);
    return absl::OkStatus();
  }

  // Ends a job in Slurm, and forgets it.
  absl::Status Withdraw(SlurmJob& job, bool cancelled, bool succeeded) {
    const SlurmName name = job.name;
    const std::vector<uint32_t> pieces = job.pieces;
    const bool is_known = !job.ended;
    Vacate(job);
    jobs_.Remove(job.index());
    Json call = {{"call", cancelled ? "cancel" : "complete"},
                 {"id", name.id},
                 {"status", succeeded ? 0 : kExitStatusOne}};
    // To a cancellation, the id of a task may mean its whole array, or nothing.
    if (name.task) call["task"] = name.Text();
    if (pieces.empty() && !name.is_part())
      return is_known ? controller_.Demand(call) : absl::OkStatus();
    // Slurm may have ended some of these already. The first part of a heterogeneous job takes the
    // others with it, so it ends last.
    std::vector<uint32_t> ids = pieces;
    if (name.is_part() && name.id != name.whole && !cancelled) ids.push_back(name.id);
    if (name.is_part() && !jobs_.HasPartsOf(name.whole)) ids.push_back(name.whole);
    for (const uint32_t id : ids) {
      call["id"] = id;
      if (id != 0) RETURN_IF_ERROR(controller_.Call(call).status());
    }
    return absl::OkStatus();
  }

  void Vacate(SlurmJob& job) {
    if (!std::exchange(job.suspended, false)) allocator_.Free(NodeSet(job.nodes));
    power_.LetGo(NodeSet(job.nodes), now_);
    job.nodes = job.nodes.Prefix(0);
    job.deferred.reset();
    job.stint = 0;
  }

  // Turns what Slurm has done into decisions: first those that free nodes, then those that take
  // them.
  // `asking` is null, or the job whose request for a size is open.
  absl::Status Reconcile(std::vector<Decision>& decisions, const JobIndex* asking = nullptr) {
    ASSIGN_OR_RETURN(const Json reports, Reports(false));
    for (const Json& report : reports) {
      for (SlurmJob* job : jobs_.InReport(report))
        RETURN_IF_ERROR(FollowStop(*job, report, decisions));
    }
    RETURN_IF_ERROR(FollowResizes(reports, asking, decisions));
    for (const bool resumes : {true, false}) {
      for (const Json& report : reports) {
        if (report.at("state") != "RUNNING") continue;
        for (SlurmJob* job : jobs_.InReport(report)) {
          if (job->ended) continue;
          if (resumes && job->suspended) RETURN_IF_ERROR(Resume(*job, report, decisions));
          if (!resumes && job->nodes.empty()) RETURN_IF_ERROR(Start(*job, report, decisions));
        }
      }
    }
    return absl::OkStatus();
  }

  // Those that shrink come first, since another may grow into their nodes.
  absl::Status FollowResizes(const Json& reports, const JobIndex* asking,
                             std::vector<Decision>& decisions) {
    for (const bool shrinks : {true, false}) {
      for (const Json& report : reports) {
        if (report.at("state") != "RUNNING") continue;
        for (SlurmJob* job : jobs_.InReport(report)) {
          if (job->nodes.empty() || job->suspended || job->deferred ||
              shrinks != job->hosts.Contains(allocator_.NodesOfHostsIn(report)))
            continue;
          const bool is_asking = asking != nullptr && *asking == job->index();
          const NodeSet before(job->nodes);
          ASSIGN_OR_RETURN(std::optional<Decision> resize,
                           resizer_.Follow(*job, report, is_asking));
          if (!resize) continue;
          power_.Hold(NodeSet(job->nodes));
          power_.LetGo(before, now_);
          RETURN_IF_ERROR(power_.Wake(NodeSet(job->nodes), now_, decisions).status());
          reservations_.MakeWayFor(job->request(), job->nodes, now_, decisions);
          decisions.push_back(*std::move(resize));
        }
      }
    }
    return absl::OkStatus();
  }

  absl::Status FollowStop(SlurmJob& job, const Json& report, std::vector<Decision>& decisions) {
    const std::string state = report.at("state");
    const bool restarted =
        std::exchange(job.restarts, report.at("restarts")) != report.at("restarts");
    if (job.ended) return absl::OkStatus();
    if (state != "PENDING" && state != "RUNNING" && state != "SUSPENDED") {
      const bool has_begun = !job.nodes.empty() && !job.deferred;
      const bool is_hopeless = !has_begun && report.at("reason") == "DependencyNeverSatisfied";
      Complain(job.request(), is_hopeless ? "rejected, since a dependency can never be satisfied"
                                          : "ended by Slurm as " + state);
      decisions.push_back(is_hopeless ? Decision(RejectJob{job.index()}) : KillJob{job.index()});
      job.ended = true;
      Vacate(job);
    } else if (job.deferred && (state != "RUNNING" || restarted)) {
      Vacate(job);
    } else if (!job.nodes.empty() && (state == "PENDING" || restarted)) {
      decisions.emplace_back(RequeueJob{job.index()});
      RETURN_IF_ERROR(Requeue(*job.managed, decisions));
      return Flush();
    } else if (!job.nodes.empty() && state == "SUSPENDED") {
      job.suspended_pieces.insert(report.at("id").get<uint32_t>());
      if (std::exchange(job.suspended, true)) return absl::OkStatus();
      decisions.emplace_back(SuspendJob{job.index()});
      allocator_.Free(NodeSet(job.nodes));
      job.stint = 0;
    }
    return absl::OkStatus();
  }

  absl::Status Start(SlurmJob& job, const Json& report, std::vector<Decision>& decisions) {
    if (offline_.Overlaps(allocator_.NodesOfHostsIn(report))) return SendBack(job, decisions);
    ASSIGN_OR_RETURN(StartJob start, allocator_.Start(*job.managed, report));
    job.nodes = start.nodes;
    job.hosts = allocator_.NodesOfHostsIn(report);
    job.suspended_pieces.clear();
    last_start_ = now_;
    if (keeps_book_) book_.NoteStart(job.request().id, now_);
    NoteOtherQos(job, report.at("qos"));
    power_.Hold(NodeSet(job.nodes));
    ASSIGN_OR_RETURN(job.nodes_up_at, power_.Wake(NodeSet(job.nodes), now_, decisions));
    PlanReprieve(job, report);
    job.deferred = std::move(start);
    if (job.nodes_up_at > now_)
      agenda_.Add(job.nodes_up_at,
                  [this, index = job.index()] { return BeginIfReady(index, due_); });
    return BeginIfReady(job.index(), decisions);
  }

  absl::Status BeginIfReady(JobIndex index, std::vector<Decision>& decisions) {
    SlurmJob* job = jobs_.FindOrNull(index);
    if (job == nullptr || !job->deferred || job->managed->held || job->nodes_up_at > now_)
      return absl::OkStatus();
    StartJob start = *std::move(job->deferred);
    job->deferred.reset();
    if (offline_.Overlaps(NodeSet(start.nodes))) {
      Vacate(*job);
      return SendBack(*job, decisions);
    }
    reservations_.MakeWayFor(job->request(), start.nodes, now_, decisions);
    decisions.emplace_back(std::move(start));
    return absl::OkStatus();
  }

  // Slurm may suspend a job in the instant in which it gives it nodes. If those are drained by the
  // time that it resumes the job, the job cannot begin there.
  absl::Status SendBack(const SlurmJob& job, std::vector<Decision>& decisions) {
    ASSIGN_OR_RETURN(const Json reply,
                     controller_.Call({{"call", "requeue"}, {"id", job.name.id}}));
    if (!reply.contains("error")) return absl::OkStatus();
    Complain(job.request(),
             "killed, since Slurm would begin it on a drained node and not requeue it");
    decisions.emplace_back(KillJob{job.index()});
    return absl::OkStatus();
  }

  absl::Status Resume(SlurmJob& job, const Json& report, std::vector<Decision>& decisions) {
    job.suspended_pieces.erase(report.at("id").get<uint32_t>());
    if (!job.suspended_pieces.empty()) return absl::OkStatus();
    job.suspended = false;
    ASSIGN_OR_RETURN(ResumeJob resume, allocator_.Resume(*job.managed, job.nodes));
    PlanReprieve(job, report);
    reservations_.MakeWayFor(job.request(), job.nodes, now_, decisions);
    decisions.emplace_back(std::move(resume));
    return absl::OkStatus();
  }

  // The simulation ends a job at its walltime. That comes after Slurm's limit if the job has a
  // launch delay, or if a log shows that it ran over. Slurm plans with the limit, and moves the end
  // at the last moment, as an administrator would.
  void PlanReprieve(SlurmJob& job, const Json& report) {
    const double unix_now = controller_.UnixTimeOf(now_);
    const double walltime = job.request().walltime;
    const double extra = context_.simulation.info().launch_delay +
                         (unix_now - std::floor(unix_now)) + std::max(0.0, job.nodes_up_at - now_) +
                         (walltime != kNever ? walltime - 60.0 * MinutesOf(job.managed->limit) : 0);
    const int64_t end = report.at("end");
    job.stint = ++stints_;
    if (extra <= 0 || static_cast<double>(end) - unix_now > kLongestLimit) return;
    const Json call = {{"call", "prolong"},
                       {"id", report.at("id")},
                       {"end", end + std::llround(std::ceil(extra))}};
    agenda_.Add(now_ + (static_cast<double>(end) - 1 - unix_now),
                [this, call, index = job.index(), stint = job.stint] {
                  const SlurmJob* same = jobs_.FindOrNull(index);
                  // Slurm refuses if it is preempting the job.
                  return same != nullptr && same->stint == stint ? controller_.Call(call).status()
                                                                 : absl::OkStatus();
                });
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
  TimedCalls agenda_;
  std::vector<Decision> due_;  // from the actions of the agenda
  PowerSaver power_;
  Allocator allocator_{controller_.conf(), context_, hosts_};
  Submitter submitter_{controller_, context_.machine.info(), *this};
  SlurmReservations reservations_{controller_, context_, hosts_, agenda_};
  SlurmJobs jobs_;
  SlurmResizer resizer_{controller_, context_, hosts_, jobs_, allocator_, *this};
  std::vector<SlurmResizer::Stop> stops_;  // of this step
  std::vector<JobIndex> refused_;          // by Slurm, in this step
  std::map<uint32_t, JobIndex> adopted_;   // by the ids of the pieces that Slurm has not started

  bool keeps_book_ = std::ranges::any_of(context_.jobs, HasDependencies);
  DependencyBook book_;
  absl::flat_hash_map<JobIndex, std::string> ids_;  // of the jobs in the book that have not ended
  double last_start_ = -kNever;

  NodeSet offline_;
  double now_ = controller_.first_time();
  bool has_begun_ = false;
  bool unseen_changes_ = false;  // Slurm may have ended jobs without a word to any node
  uint64_t stints_ = 0;
};

}  // namespace

absl::Status RunSlurm(const SlurmOptions& options, const BridgeContext& context) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Controller> controller,
                   Controller::Start(options, context));
  SlurmManager manager(*controller, context,
                       ResumeTime(options, controller->conf().power, context));
  absl::Status status = RunUnder(manager, context);
  if (!absl::IsFailedPrecondition(status) || !controller->conf().suspends) return status;
  return WithLine(status,
                  "With PreemptMode=GANG, Slurm runs jobs of overlapping partitions of one "
                  "PriorityTier on the same cores at once, which batchloop cannot follow. If "
                  "slurm.conf has such partitions, give them different tiers");
}

}  // namespace batchloop
