#include "simcore/batch/batch_system.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "simcore/base/limits.h"
#include "simcore/batch/decision_check.h"
#include "simcore/batch/decision_effects.h"
#include "simcore/batch/power_readings.h"
#include "simcore/batch/stops.h"
#include "simcore/batch/timeline.h"
#include "simcore/batch/why_waiting.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

LiveJob DescribeJob(const BatchState& state, JobIndex job) {
  const BatchJob& record = state.jobs[job];
  LiveJob live{.job = job,
               .request = record.spec->request,
               .state = state.jobs.StateOf(job),
               .runtime_arguments = record.arguments(),
               .held = record.unmet_dependencies > 0,
               .progress = state.ProgressOf(job),
               .bandwidth_share = record.bandwidth_share};
  if (record.eligibility != nullptr) live.eligibility = *record.eligibility;
  if (live.state == JobState::kQueued) return live;
  const Attempt& attempt = state.jobs.AttemptOf(job);
  if (live.state != JobState::kStarting)
    live.start_time = state.origin() + state.recorder.history().jobs[Raw(job)].start;
  if (live.state == JobState::kRunning && !attempt.work())
    live.start_time = state.origin() + attempt.end_timer;
  // A suspended job is shown with all that it had, since it needs that to go on.
  const Allocation& held =
      AreOnlyMemory(attempt.held.shares) ? attempt.suspension->had : attempt.held;
  live.nodes = held.nodes;
  live.gpus_per_node = held.gpus_per_node;
  live.shares = held.shares;
  if (attempt.pending) {
    live.pending_nodes = attempt.pending->nodes;
    live.pending_shares = attempt.pending->shares;
  }
  live.stopped = attempt.stop != Stop::kNone;
  live.links = attempt.promised().links;
  live.requested_nodes = attempt.requested_nodes();
  return live;
}

}  // namespace

BatchSystem::BatchSystem(const std::shared_ptr<const Scenario>& scenario, std::span<const Job> jobs,
                         std::shared_ptr<const Machine> machine, std::unique_ptr<Engine> engine,
                         uint64_t seed, const Recording& recording, JobMaker make_job)
    : state_(scenario, jobs, std::move(machine), std::move(engine), seed, recording),
      calls_(scenario->subscriptions, OriginOf(*scenario, jobs)),
      make_job_(std::move(make_job)) {}

absl::Status BatchSystem::Begin(std::span<const Decision> decisions, double until) {
  RETURN_IF_ERROR(state_.runtime.fault);
  if (!(until >= state_.input_time()) || (until > limits::kSeconds && until != kNever)) {
    return BadInput("until: expected a time from now ({}) to {}, found {}", state_.input_time(),
                    limits::kSeconds, until);
  }
  Verdict verdict;
  if (!decisions.empty()) verdict = CheckDecisions(state_, decisions, make_job_);
  RETURN_IF_ERROR(verdict.status);

  step_ = {.limit = state_.ToClock(until), .passed = state_.now()};
  step_.outlasts_jobs = state_.finished() && until != kNever;
  bool takes_time = false;
  for (const Decision& decision : decisions) {
    const auto* delay = std::get_if<TakeTime>(&decision);
    takes_time |= delay != nullptr && delay->seconds > 0;
    step_.decided |= delay == nullptr;
  }
  if (takes_time) {
    step_.delayed_from = state_.input_time();
    step_.delayed = DelayedDecisions(decisions, state_.now());
  } else {
    ApplyAll(decisions, verdict);
  }
  return absl::OkStatus();
}

void BatchSystem::ApplyAll(std::span<const Decision> decisions, Verdict& verdict) {
  ApplyDecisions(state_, calls_, decisions, std::move(verdict.submitted));
  if (step_.delayed.due() == kNever) ResumeStopped(state_, Stops::kSettled);
}

absl::StatusOr<bool> BatchSystem::Continue(const Pause& pause, StepReply& reply) {
  Cause cause = pause.at <= step_.passed ? Cause::kPause : RunWhileDeciding(pause);
  if (cause == Cause::kNone) cause = RunToEvent(pause);
  RETURN_IF_ERROR(state_.runtime.fault);
  reply.events.clear();
  reply.lapsed_decisions.clear();
  reply.free_trees.clear();
  reply.gone_nodes = {};
  reply.file_system_load.reset();
  reply.next_event_time.reset();
  reply.power_draw.reset();
  if (cause == Cause::kPause) {
    status_ = RunStatus::kRunning;
  } else {
    Deliver(cause, reply);
  }
  reply.time = state_.input_time();
  reply.status = status_;
  reply.counts = state_.counts();
  return cause != Cause::kPause;
}

void BatchSystem::Deliver(Cause cause, StepReply& reply) {
  double triggers_since = kNever;
  if (cause == Cause::kEvent || cause == Cause::kTick || cause == Cause::kMissedCall) {
    triggers_since =
        cause == Cause::kMissedCall ? -kNever : std::min(step_.delayed_from, state_.input_time());
    calls_.NoteCall(state_.now());
    missed_call_ = false;
  }
  const Subscriptions& subscriptions = calls_.subscriptions();
  AnnounceStops(state_);
  state_.outbox.Deliver(subscriptions, triggers_since, reply.events);
  if (const NodeSet& gone = state_.resources.machine_state().outages().gone();
      gone.size() > told_gone_.size() && !reply.events.empty()) {
    reply.gone_nodes = gone.Without(told_gone_);
    told_gone_ = gone;
  }
  status_ = StatusAfter(cause, step_.decided);
  reply.lapsed_decisions = step_.delayed.Lapsed();
  state_.resources.trees().MoveChangesTo(reply.free_trees);
  if (subscriptions.file_system_load)
    reply.file_system_load = state_.runtime.engine->FileSystemLoad();
  if (subscriptions.next_event_time) reply.next_event_time = NextEventTime();
  if (subscriptions.power_draw && state_.machine->has_power())
    reply.power_draw = TellReadings(meter_.watts(), state_);
}

void BatchSystem::Meter(double end) {
  const double begin = meter_.metered_until();
  meter_.MeterUntil(end, state_);
  if (end <= begin || state_.jobs.submitted() == 0) return;
  if (calls_.subscriptions().power_draw) NoteJobReadings(state_);
  if (!state_.scenario->grid.power_cap.empty())
    NoteExcessOverCap(begin, end, meter_.watts(), state_);
}

bool BatchSystem::Advance(double limit) {
  return AdvanceClock(state_, limit, [this](double end) {
    if (state_.machine->has_power()) Meter(end);
    absl::Status& fault = state_.runtime.fault;
    if (fault.ok() && state_.recorder.recording().usage_interval > 0)
      fault = sampler_.SampleUntil(end, meter_.watts(), state_);
  });
}

bool BatchSystem::PausesHere(const Pause& pause) {
  if (std::exchange(step_.passed, state_.now()) == state_.now()) return false;
  return state_.now() >= pause.at || pause.wanted();
}

// The machine goes on, but jobs that wait for the scheduler stay where they are.
BatchSystem::Cause BatchSystem::RunWhileDeciding(const Pause& pause) {
  while (step_.delayed.due() != kNever) {
    HandleDue(state_);
    if (!state_.runtime.fault.ok()) return Cause::kNothingLeft;
    if (state_.now() >= step_.delayed.due()) {
      Verdict verdict;
      const std::vector<Decision> group = step_.delayed.TakeGroup(state_, make_job_, verdict);
      ApplyAll(group, verdict);
    } else if (!ResumeStopped(state_, Stops::kUnwatched)) {
      if (PausesHere(pause)) return Cause::kPause;
      if (!Advance(std::min({step_.delayed.due(), NextDue(state_), pause.at})))
        return Cause::kNothingLeft;
    }
  }
  return Cause::kNone;
}

BatchSystem::Cause BatchSystem::RunToEvent(const Pause& pause) {
  while (true) {
    HandleDue(state_);
    if (const Cause cause = CauseNow(); cause != Cause::kNone) return cause;
    if ((state_.finished() && !step_.outlasts_jobs) || !state_.runtime.fault.ok())
      return Cause::kNothingLeft;
    if (state_.now() >= step_.limit) return Cause::kLimit;
    if (ResumeStopped(state_, Stops::kAll)) continue;
    if (PausesHere(pause)) return Cause::kPause;
    if (OnlyOutagesRepeat() && step_.limit == kNever) return Cause::kNothingLeft;
    if (Advance(std::min(
            {step_.limit, pause.at, NextDue(state_), calls_.NextWakeUp(), calls_.NextTick()}))) {
      continue;
    }
    if (!missed_call_ || !state_.runtime.fault.ok()) return Cause::kNothingLeft;
    // No later event will call the scheduler, so the one that came too soon does.
    const double call = std::max(state_.now(), calls_.EarliestCall());
    while (state_.now() < call && Advance(call)) HandleDue(state_);
    return Cause::kMissedCall;
  }
}

BatchSystem::Cause BatchSystem::CauseNow() {
  const double now = state_.now();
  const bool woken = calls_.TakeWakeUp(now);
  if (woken) state_.Announce(WakeUp{.periodic = false});
  const bool news = state_.outbox.TakeNews(calls_.subscriptions());
  const bool event = news || HasStopToAnnounce(state_);
  const bool tick = calls_.TakeTick(now);
  if (!event && !tick) return Cause::kNone;
  if (!woken && !calls_.MayCall(now)) {
    missed_call_ |= news;
    return Cause::kNone;
  }
  if (tick) state_.Announce(WakeUp{.periodic = true});
  return event ? Cause::kEvent : Cause::kTick;
}

// Whether no job has run for long, and all that is left to happen is an endless series of outages.
bool BatchSystem::OnlyOutagesRepeat() {
  if (state_.jobs.running() > 0 || state_.arrivals.NextTime() != kNever ||
      calls_.NextWakeUp() != kNever || !state_.cancellations.empty() ||
      state_.resources.reservations().NextDue() != kNever) {
    idle_since_ = kNever;
    return false;
  }
  idle_since_ = std::min(idle_since_, state_.now());
  return state_.resources.machine_state().outages().OnlyRepeats(idle_since_, state_.now());
}

// Whether nothing but periodic calls will ever happen.
bool BatchSystem::Idle() {
  if (OnlyOutagesRepeat()) return true;
  if (missed_call_ || !state_.jobs.stopped().empty() || NextDue(state_) != kNever ||
      calls_.NextWakeUp() != kNever) {
    return false;
  }
  return state_.jobs.running() == 0 ||
         (state_.machine->first_trace().empty() && state_.runtime.engine->NextChange() == kNever);
}

RunStatus BatchSystem::StatusAfter(Cause cause, bool decided) {
  if (state_.finished()) return RunStatus::kFinished;
  const bool idle_tick = cause == Cause::kTick && Idle();
  // The scheduler gets one periodic call to act on, before the next one counts as a stall.
  const bool ignored_tick = std::exchange(last_tick_idle_, idle_tick) && idle_tick && !decided;
  const bool idle_limit = cause == Cause::kLimit && calls_.NextTick() == kNever && Idle();
  return cause == Cause::kNothingLeft || ignored_tick || idle_limit ? RunStatus::kStalled
                                                                    : RunStatus::kRunning;
}

double BatchSystem::NextEventTime() {
  if (state_.finished() || OnlyOutagesRepeat()) return kNever;
  if (!state_.jobs.stopped().empty()) return state_.input_time();
  return state_.origin() +
         std::min({NextDue(state_), state_.runtime.engine->NextChange(),
                   state_.jobs.running() > 0
                       ? state_.resources.machine_state().outages().NextRandomFailure()
                       : kNever,
                   calls_.NextWakeUp(), calls_.NextTick()});
}

SimulationState BatchSystem::GetState() const {
  SimulationState whole{.time = state_.input_time(),
                        .status = status_,
                        .counts = state_.counts(),
                        .free_nodes = state_.resources.FreeNodes(),
                        .subscriptions = calls_.subscriptions(),
                        .free_trees = state_.resources.trees().free(),
                        .link_shares = state_.link_shares};
  state_.resources.machine_state().Describe(NodeSet(NodeRange{0, state_.machine->num_nodes()}),
                                            whole);
  if (state_.machine->has_power()) whole.energy_joules = history().energy.joules;
  for (uint32_t i = 0; i < state_.jobs.submitted(); ++i) {
    if (state_.jobs.StateOf(JobIndex{i}) != JobState::kEnded)
      whole.jobs.push_back(DescribeJob(state_, JobIndex{i}));
  }
  for (const ReservationBook::Entry& entry : state_.resources.reservations().book().entries())
    whole.reservations.push_back(entry.reservation);
  return whole;
}

absl::StatusOr<WaitReason> BatchSystem::WhyWaiting(JobIndex job) const {
  return ExplainWait(state_, job);
}

}  // namespace batchloop
