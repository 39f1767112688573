#include "simcore/batch/batch_system.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "simcore/base/limits.h"
#include "simcore/base/overloaded.h"
#include "simcore/batch/decision_check.h"
#include "simcore/model/status.h"

namespace batchloop {

BatchSystem::BatchSystem(const std::shared_ptr<const Scenario>& scenario, std::span<const Job> jobs,
                         std::shared_ptr<const Machine> machine, std::unique_ptr<Engine> engine,
                         uint64_t seed, JobMaker make_job)
    : jobs_(scenario, jobs, std::move(machine), std::move(engine), seed),
      clock_(scenario->settings.subscriptions, OriginOf(*scenario, jobs)),
      make_job_(std::move(make_job)) {}

absl::Status BatchSystem::Begin(std::span<const Decision> decisions, double until) {
  RETURN_IF_ERROR(jobs_.fault());
  if (!(until >= jobs_.input_time()) || (until > limits::kSeconds && until != kNever)) {
    return BadInput("until: expected a time from now ({}) to {}, found {}", jobs_.input_time(),
                    limits::kSeconds, until);
  }
  Verdict verdict;
  if (!decisions.empty()) verdict = CheckDecisions(jobs_, decisions, make_job_);
  RETURN_IF_ERROR(verdict.status);

  step_ = {.limit = ToClock(until), .passed = jobs_.now()};
  step_.outlasts_jobs = jobs_.finished() && until != kNever;
  bool takes_time = false;
  for (const Decision& decision : decisions) {
    const auto* delay = std::get_if<TakeTime>(&decision);
    takes_time |= delay != nullptr && delay->seconds > 0;
    step_.decided |= delay == nullptr;
  }
  if (takes_time) {
    step_.delayed_from = jobs_.input_time();
    step_.delayed = DelayedDecisions(decisions, jobs_.now());
  } else {
    ApplyAll(decisions, verdict);
  }
  return absl::OkStatus();
}

void BatchSystem::ApplyAll(std::span<const Decision> decisions, Verdict& verdict) {
  for (const Decision& decision : decisions) Apply(decision);
  for (Job& job : verdict.submitted) jobs_.Add(std::move(job));
  jobs_.TakeEffect();
  if (step_.delayed.due() == kNever) jobs_.ResumeStopped(JobLifecycle::Stops::kSettled);
}

absl::StatusOr<bool> BatchSystem::Continue(const Pause& pause, StepReply& reply) {
  Cause cause = pause.at <= step_.passed ? Cause::kPause : RunWhileDeciding(pause);
  if (cause == Cause::kNone) cause = RunToEvent(pause);
  RETURN_IF_ERROR(jobs_.fault());
  reply.events.clear();
  reply.lapsed_decisions.clear();
  reply.free_trees.clear();
  reply.gone_nodes = {};
  reply.file_system_load.reset();
  reply.next_event_time.reset();
  if (cause == Cause::kPause) {
    status_ = RunStatus::kRunning;
  } else {
    Deliver(cause, reply);
  }
  reply.time = jobs_.input_time();
  reply.status = status_;
  reply.counts = jobs_.counts();
  return cause != Cause::kPause;
}

void BatchSystem::Deliver(Cause cause, StepReply& reply) {
  double triggers_since = kNever;
  if (cause == Cause::kEvent || cause == Cause::kTick || cause == Cause::kMissedCall) {
    triggers_since =
        cause == Cause::kMissedCall ? -kNever : std::min(step_.delayed_from, jobs_.input_time());
    clock_.NoteCall(jobs_.now());
    missed_call_ = false;
  }
  const Subscriptions& subscriptions = clock_.subscriptions();
  jobs_.AnnounceStops();
  jobs_.outbox().Deliver(subscriptions, triggers_since, reply.events);
  if (const NodeSet& gone = jobs_.machine_state().outages().gone();
      gone.size() > told_gone_.size() && !reply.events.empty()) {
    reply.gone_nodes = gone.Without(told_gone_);
    told_gone_ = gone;
  }
  status_ = StatusAfter(cause, step_.decided);
  reply.lapsed_decisions = step_.delayed.Lapsed();
  jobs_.trees().MoveChangesTo(reply.free_trees);
  if (subscriptions.file_system_load) reply.file_system_load = jobs_.engine().FileSystemLoad();
  if (subscriptions.next_event_time) reply.next_event_time = NextEventTime();
}

// A reply's time is rounded, and must still mean "now" when it comes back.
double BatchSystem::ToClock(double input_time) const {
  if (input_time == jobs_.input_time()) return jobs_.now();
  return std::max(jobs_.now(), input_time - history().origin);
}

void BatchSystem::Apply(const Decision& decision) {
  std::visit(
      Overloaded{[this](const StartJob& start) { jobs_.Start(start); },
                 [this](const ResizeJob& to) {
                   jobs_.Resize(to.job, to.nodes, to.gpus_per_node, to.links);
                 },
                 [this](const AnswerRequest& to) {
                   if (!to.nodes.empty())
                     jobs_.Resize(to.job, to.nodes, to.gpus_per_node, to.links);
                 },
                 [this](const KillJob& kill) { jobs_.End(kill.job, JobOutcome::kKilled); },
                 [this](const RejectJob& reject) { jobs_.End(reject.job, JobOutcome::kRejected); },
                 [this](const RequeueJob& requeue) { jobs_.Requeue(requeue.job); },
                 [this](const SetArguments& set) { jobs_.SetArguments(set.job, set.arguments); },
                 [this](const WakeAt& wake) { clock_.WakeAt(ToClock(wake.time)); },
                 [this](const Subscribe& subscribe) {
                   clock_.Subscribe(subscribe.subscriptions, jobs_.now());
                   jobs_.WatchPoints(subscribe.subscriptions.scheduling_points);
                 },
                 [this](const SetPowerState& set) { jobs_.SetPowerState(set.nodes, set.state); },
                 [this](const ThrottleJob& to) { jobs_.SetThrottle(to); },
                 [this](const ThrottleLinks& to) { jobs_.SetThrottle(to); },
                 [](const SubmitJob& /*in the verdict*/) {}, [](const TakeTime& /*none*/) {}},
      decision);
}

bool BatchSystem::PausesHere(const Pause& pause) {
  if (std::exchange(step_.passed, jobs_.now()) == jobs_.now()) return false;
  return jobs_.now() >= pause.at || pause.wanted();
}

// The machine goes on, but jobs that wait for the scheduler stay where they are.
BatchSystem::Cause BatchSystem::RunWhileDeciding(const Pause& pause) {
  while (step_.delayed.due() != kNever) {
    jobs_.HandleDue();
    if (!jobs_.fault().ok()) return Cause::kNothingLeft;
    if (jobs_.now() >= step_.delayed.due()) {
      Verdict verdict;
      const std::vector<Decision> group = step_.delayed.TakeGroup(jobs_, make_job_, verdict);
      ApplyAll(group, verdict);
    } else if (!jobs_.ResumeStopped(JobLifecycle::Stops::kUnwatched)) {
      if (PausesHere(pause)) return Cause::kPause;
      if (!jobs_.Advance(std::min({step_.delayed.due(), jobs_.NextDue(), pause.at})))
        return Cause::kNothingLeft;
    }
  }
  return Cause::kNone;
}

BatchSystem::Cause BatchSystem::RunToEvent(const Pause& pause) {
  while (true) {
    jobs_.HandleDue();
    if (const Cause cause = CauseNow(); cause != Cause::kNone) return cause;
    if ((jobs_.finished() && !step_.outlasts_jobs) || !jobs_.fault().ok())
      return Cause::kNothingLeft;
    if (jobs_.now() >= step_.limit) return Cause::kLimit;
    if (jobs_.ResumeStopped(JobLifecycle::Stops::kAll)) continue;
    if (PausesHere(pause)) return Cause::kPause;
    if (jobs_.Advance(std::min(
            {step_.limit, pause.at, jobs_.NextDue(), clock_.NextWakeUp(), clock_.NextTick()}))) {
      continue;
    }
    if (!missed_call_ || !jobs_.fault().ok()) return Cause::kNothingLeft;
    // No later event will call the scheduler, so the one that came too soon does.
    const double call = std::max(jobs_.now(), clock_.EarliestCall());
    while (jobs_.now() < call && jobs_.Advance(call)) jobs_.HandleDue();
    return Cause::kMissedCall;
  }
}

BatchSystem::Cause BatchSystem::CauseNow() {
  const double now = jobs_.now();
  Outbox& outbox = jobs_.outbox();
  const bool woken = clock_.TakeWakeUp(now);
  if (woken) outbox.Add({jobs_.input_time(), WakeUp{.periodic = false}});
  const bool news = outbox.TakeNews(clock_.subscriptions());
  const bool event = news || jobs_.HasUnannouncedStop();
  const bool tick = clock_.TakeTick(now);
  if (!event && !tick) return Cause::kNone;
  if (!woken && !clock_.MayCall(now)) {
    missed_call_ |= news;
    return Cause::kNone;
  }
  if (tick) outbox.Add({jobs_.input_time(), WakeUp{.periodic = true}});
  return event ? Cause::kEvent : Cause::kTick;
}

// Whether nothing but periodic calls will ever happen.
bool BatchSystem::Idle() {
  if (missed_call_ || jobs_.has_stopped_jobs() || jobs_.NextDue() != kNever ||
      clock_.NextWakeUp() != kNever) {
    return false;
  }
  return jobs_.counts().running == 0 ||
         (jobs_.machine().first_trace().empty() && jobs_.engine().NextChange() == kNever);
}

RunStatus BatchSystem::StatusAfter(Cause cause, bool decided) {
  if (jobs_.finished()) return RunStatus::kFinished;
  const bool idle_tick = cause == Cause::kTick && Idle();
  // The scheduler gets one periodic call to act on, before the next one counts as a stall.
  const bool ignored_tick = std::exchange(last_tick_idle_, idle_tick) && idle_tick && !decided;
  const bool idle_limit = cause == Cause::kLimit && clock_.NextTick() == kNever && Idle();
  return cause == Cause::kNothingLeft || ignored_tick || idle_limit ? RunStatus::kStalled
                                                                    : RunStatus::kRunning;
}

double BatchSystem::NextEventTime() {
  if (jobs_.finished()) return kNever;
  if (jobs_.has_stopped_jobs()) return jobs_.input_time();
  return history().origin +
         std::min({jobs_.NextDue(), jobs_.engine().NextChange(),
                   jobs_.counts().running > 0 ? jobs_.machine_state().outages().NextRandomFailure()
                                              : kNever,
                   clock_.NextWakeUp(), clock_.NextTick()});
}

SimulationState BatchSystem::GetState() const {
  SimulationState state{.time = jobs_.input_time(),
                        .status = status_,
                        .counts = jobs_.counts(),
                        .free_nodes = jobs_.FreeNodes(),
                        .subscriptions = clock_.subscriptions(),
                        .free_trees = jobs_.trees().free(),
                        .link_shares = jobs_.link_shares()};
  jobs_.machine_state().Describe(NodeSet(NodeRange{0, jobs_.machine().num_nodes()}), state);
  if (jobs_.machine().has_power()) state.energy_joules = history().energy.joules;
  for (uint32_t i = 0; i < history().jobs.size(); ++i) {
    const JobRecord& record = history().jobs[i];
    if (record.state == JobState::kEnded) continue;
    LiveJob& live =
        state.jobs.emplace_back(LiveJob{.job = JobIndex{i},
                                        .request = record.job->request,
                                        .state = record.state,
                                        .runtime_arguments = jobs_.RuntimeArguments(JobIndex{i}),
                                        .held = jobs_.IsHeld(JobIndex{i}),
                                        .progress = jobs_.ProgressOf(JobIndex{i}),
                                        .bandwidth_share = jobs_.ThrottleOf(JobIndex{i}).job});
    if (record.state == JobState::kQueued) continue;
    const ActiveJob& active = jobs_.active()[live.job];
    if (record.state == JobState::kRunning) live.start_time = history().origin + record.start;
    live.nodes = active.held.nodes;
    live.gpus_per_node = active.held.gpus_per_node;
    if (active.pending) live.pending_nodes = active.pending->nodes;
    live.stopped = active.stopped;
    live.links = active.promised().wiring.layout;
    if (active.run) live.requested_nodes = active.run->requested_nodes();
  }
  return state;
}

}  // namespace batchloop
