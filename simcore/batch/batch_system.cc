#include "simcore/batch/batch_system.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "simcore/batch/decision_check.h"
#include "simcore/model/limits.h"
#include "simcore/model/overloaded.h"
#include "simcore/model/status.h"

namespace batchloop {

double OriginOf(const Workload& workload) {
  return workload.jobs.empty() ? 0 : std::floor(workload.jobs.front().request.submit_time);
}

BatchSystem::BatchSystem(const std::shared_ptr<const Scenario>& scenario,
                         std::shared_ptr<const Machine> machine, std::unique_ptr<Engine> engine)
    : jobs_(scenario, std::move(machine), std::move(engine), OriginOf(scenario->workload)),
      clock_(scenario->settings.subscriptions, OriginOf(scenario->workload)) {}

absl::Status BatchSystem::Step(std::span<const Decision> decisions, double until,
                               StepReply& reply) {
  RETURN_IF_ERROR(jobs_.fault());
  if (!(until >= jobs_.input_time()) || (until > limits::kSeconds && until != kNever)) {
    return BadInput("until: expected a time from now ({}) to {}, found {}", jobs_.input_time(),
                    limits::kSeconds, until);
  }
  if (!decisions.empty()) RETURN_IF_ERROR(CheckDecisions(jobs_, decisions));

  for (const Decision& decision : decisions) Apply(decision);
  jobs_.TakeEffect();
  jobs_.ResumeStopped(false);
  const Cause cause = RunUntil(ToClock(until));
  RETURN_IF_ERROR(jobs_.fault());

  double triggers_since = kNever;
  if (cause == Cause::kEvent || cause == Cause::kTick || cause == Cause::kMissedCall) {
    triggers_since = cause == Cause::kMissedCall ? -kNever : jobs_.input_time();
    clock_.NoteCall(jobs_.now());
    missed_call_ = false;
  }
  const Subscriptions& subscriptions = clock_.subscriptions();
  jobs_.AnnounceStops();
  jobs_.outbox().Deliver(subscriptions, triggers_since, reply.events);
  status_ = StatusAfter(cause, !decisions.empty());
  reply.time = jobs_.input_time();
  reply.status = status_;
  reply.counts = jobs_.counts();
  reply.file_system_load.reset();
  reply.next_event_time.reset();
  if (subscriptions.file_system_load) reply.file_system_load = jobs_.engine().FileSystemLoad();
  if (subscriptions.next_event_time) reply.next_event_time = NextEventTime();
  return absl::OkStatus();
}

// A reply's time is rounded, and must still mean "now" when it comes back.
double BatchSystem::ToClock(double input_time) const {
  if (input_time == jobs_.input_time()) return jobs_.now();
  return std::max(jobs_.now(), input_time - history().origin);
}

void BatchSystem::Apply(const Decision& decision) {
  std::visit(
      Overloaded{[this](const StartJob& start) { jobs_.Start(start); },
                 [this](const ResizeJob& to) { jobs_.Resize(to.job, to.nodes, to.gpus_per_node); },
                 [this](const AnswerRequest& to) {
                   if (!to.nodes.empty()) jobs_.Resize(to.job, to.nodes, to.gpus_per_node);
                 },
                 [this](const KillJob& kill) { jobs_.End(kill.job, JobOutcome::kKilled); },
                 [this](const RejectJob& reject) { jobs_.End(reject.job, JobOutcome::kRejected); },
                 [this](const RequeueJob& requeue) { jobs_.Requeue(requeue.job); },
                 [this](const SetArguments& set) { jobs_.SetArguments(set.job, set.arguments); },
                 [this](const WakeAt& wake) { clock_.WakeAt(ToClock(wake.time)); },
                 [this](const Subscribe& subscribe) {
                   clock_.Subscribe(subscribe.subscriptions, jobs_.now());
                   jobs_.WatchPoints(subscribe.subscriptions.scheduling_points);
                 }},
      decision);
}

BatchSystem::Cause BatchSystem::RunUntil(double limit) {
  while (true) {
    jobs_.HandleDue();
    if (const Cause cause = CauseNow(); cause != Cause::kNone) return cause;
    if (jobs_.finished() || !jobs_.fault().ok()) return Cause::kNothingLeft;
    if (jobs_.now() >= limit) return Cause::kLimit;
    if (jobs_.has_stopped_jobs()) {
      jobs_.ResumeStopped(true);
      continue;
    }
    if (jobs_.Advance(std::min({limit, jobs_.NextDue(), clock_.NextWakeUp(), clock_.NextTick()}))) {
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
  return history().origin + std::min({jobs_.NextDue(), jobs_.engine().NextChange(),
                                      clock_.NextWakeUp(), clock_.NextTick()});
}

SimulationState BatchSystem::GetState() const {
  SimulationState state{.time = jobs_.input_time(),
                        .status = status_,
                        .counts = jobs_.counts(),
                        .free_nodes = jobs_.ledger().Free(),
                        .subscriptions = clock_.subscriptions()};
  for (uint32_t i = 0; i < history().jobs.size(); ++i) {
    const JobRecord& record = history().jobs[i];
    if (record.state == JobState::kEnded) continue;
    LiveJob& live =
        state.jobs.emplace_back(LiveJob{.job = JobIndex{i},
                                        .request = record.job->request,
                                        .state = record.state,
                                        .runtime_arguments = jobs_.RuntimeArguments(JobIndex{i})});
    if (record.state == JobState::kQueued) continue;
    const ActiveJob& active = jobs_.active()[live.job];
    if (record.state == JobState::kRunning) live.start_time = history().origin + record.start;
    live.nodes = active.held.nodes;
    live.gpus_per_node = active.held.gpus_per_node;
    if (active.pending) live.pending_nodes = active.pending->nodes;
    live.stopped = active.stopped;
    if (active.run) live.requested_nodes = active.run->requested_nodes();
  }
  return state;
}

}  // namespace batchloop
