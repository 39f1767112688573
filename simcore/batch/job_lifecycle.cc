#include "simcore/batch/job_lifecycle.h"

#include <algorithm>
#include <utility>

#include "simcore/base/huge_pages.h"
#include "simcore/execution/storage_labels.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

// How far rounding may put an end that is meant to equal the walltime.
double RoundingAt(double time) { return std::max(1e-9, time * 1e-14); }

}  // namespace

JobLifecycle::JobLifecycle(std::shared_ptr<const Scenario> scenario, std::span<const Job> jobs,
                           std::shared_ptr<const Machine> machine, std::unique_ptr<Engine> engine,
                           uint64_t seed)
    : scenario_(std::move(scenario)),
      machine_(std::move(machine)),
      engine_(std::move(engine)),
      arrivals_(scenario_, jobs),
      seed_(seed),
      points_watched_(scenario_->settings.subscriptions.scheduling_points),
      ledger_(machine_->num_nodes(), scenario_->settings.allow_oversubscription),
      machine_state_(*scenario_, *machine_, seed, OriginOf(*scenario_, jobs)) {
  history_.origin = OriginOf(*scenario_, jobs);
  history_.num_jobs = jobs.size();
  ReserveTable(history_.jobs, jobs.size());
  ReserveTable(history_.periods, jobs.size());
}

RunContext JobLifecycle::Context() {
  return {*machine_,      scenario_->settings, engine(),
          timers_,        gpu_queues_,         trees_,
          memory_,        history_.ranks,      history_.task_times,
          fault_,         operations_,         now_,
          points_watched_};
}

const Named<double>& JobLifecycle::RuntimeArguments(JobIndex job) const {
  static const auto* const none = new Named<double>;
  if (history_.jobs[Raw(job)].state == JobState::kRunning) {
    if (const auto& run = active_[job].run) return run->arguments();
  }
  const auto set = waiting_arguments_.find(job);
  return set != waiting_arguments_.end() ? set->second : *none;
}

Counts JobLifecycle::counts() const {
  Counts counts = counts_;
  counts.queued = history_.jobs.size() - counts.running - counts.ended();
  ledger_.FillCounts(counts);
  if (machine_state_.any_offline()) {
    counts.offline_nodes = counts.free_nodes - FreeNodes().size();
    counts.free_nodes -= counts.offline_nodes;
  }
  return counts;
}

double JobLifecycle::Utilization() const {
  if (node_seconds_ == 0) return 0;
  const double first = history_.jobs.front().job->request.submit_time - history_.origin;
  return node_seconds_ / ((busy_until_ - first) * machine_->num_nodes());
}

void JobLifecycle::Add(Job job) {
  job.request.submit_time = std::max(job.request.submit_time, input_time());
  const Job& added = arrivals_.Add(std::move(job));
  if (dependencies_.in_use()) dependencies_.Expect(added.request.id);
  ++history_.num_jobs;
}

void JobLifecycle::Start(const StartJob& start) {
  JobRecord& record = RecordOf(start.job);
  record.state = JobState::kStarting;
  Allocation& pending = active_.Add(start.job).pending.emplace(
      Allocation{start.nodes, start.gpus_per_node.value_or(record.job->request.gpus_per_node.min),
                 WiringOf(machine_->info(), start.nodes, start.links)});
  ledger_.Promise({}, {}, pending.nodes);
  if (!pending.wiring.groups.empty()) wired_.insert(start.job);
  if (!start.storage.empty() && record.job->application)
    active_[start.job].mapped = &arrivals_.Keep(WithStorage(*record.job, start.storage));
  starting_.push_back(start.job);
  decided_.push_back(start.job);
}

void JobLifecycle::Resize(JobIndex index, const NodeList& nodes,
                          std::optional<uint32_t> gpus_per_node, const LinkLayout& links) {
  ActiveJob& job = active_[index];
  Allocation next{nodes, gpus_per_node.value_or(job.promised().gpus_per_node),
                  WiringOf(machine_->info(), nodes, links)};
  ledger_.Promise(job.held.nodes, job.promised().nodes, nodes);
  decided_.push_back(index);
  if (!next.wiring.groups.empty()) wired_.insert(index);
  CancelRewiring(job);
  if (next.nodes == job.held.nodes && next.gpus_per_node == job.held.gpus_per_node &&
      links == job.held.wiring.layout) {
    job.pending.reset();
    return;
  }
  job.pending = std::move(next);
  if (job.run) job.run->StopSkipping(Context(), fresh_instant_);
}

void JobLifecycle::End(JobIndex job, JobOutcome outcome) {
  JobRecord& record = RecordOf(job);
  if (record.state == JobState::kEnded) return;
  if (outcome == JobOutcome::kCompleted) outcome = OutcomeOf(record.job->ending);
  const bool late = (record.state == JobState::kRunning && active_[job].changed_at == now_) ||
                    just_queued_.contains(job);
  NodeList nodes = record.state == JobState::kQueued ? NodeList{} : Deactivate(job);
  waiting_arguments_.erase(job);
  record.state = JobState::kEnded;
  record.outcome = outcome;
  record.end = now_;
  ++counts_.OfOutcome(outcome);
  outbox_.Add({input_time(), JobEnded{job, outcome, std::move(nodes)}}, late);
  checkpoints_.erase(job);
  job_shares_.erase(job);
  arrivals_.NoteEnd(record.job->request.id, input_time());
  if (!dependencies_.in_use()) return;
  for (const JobIndex released : dependencies_.NoteEnd(job, record.job->request.id))
    Queue({released});
}

void JobLifecycle::Queue(JobQueued event) {
  just_queued_.insert(event.job);
  outbox_.Add({input_time(), event});
}

void JobLifecycle::Requeue(JobIndex job) {
  if (RecordOf(job).state == JobState::kRunning) SaveCheckpoint(job);
  Named<double> arguments = RuntimeArguments(job);
  Deactivate(job);
  if (!arguments.empty()) waiting_arguments_[job] = std::move(arguments);
  JobRecord& record = RecordOf(job);
  record.state = JobState::kQueued;
  record.start = kNever;
  ++record.requeues;
}

NodeList JobLifecycle::Deactivate(JobIndex index) {
  ActiveJob& job = active_[index];
  if (RecordOf(index).state == JobState::kRunning) {
    --counts_.running;
    history_.periods[job.period].end = now_;
    if (job.end_timer != kNever) timers_.erase({job.end_timer, index});
    if (job.run) job.run->Abandon(Context());
    LogNetworkUse(job);
    if (job.stopped) std::erase(stopped_, index);
  } else {
    std::erase(starting_, index);
    CancelRewiring(job);
  }
  may_unblock_ |= wired_.erase(index) > 0 || ledger_.has_lingering();
  const NodeSet held(job.held.nodes);
  if (job.pending) {
    ledger_.Release(held, NodeSet(job.pending->nodes));
  } else {
    ledger_.Release(held, held);
  }
  job.pending.reset();
  LogReservation(job);
  LogNodes(index, NodeChange::Kind::kRelease, held);
  job_nodes_ -= held.size();
  NodeList nodes = std::move(job.held.nodes);
  active_.Remove(index);
  return nodes;
}

void JobLifecycle::SetArguments(JobIndex job, const Named<double>& changes) {
  if (RecordOf(job).state == JobState::kRunning) {
    if (auto& run = active_[job].run) {
      run->SetArguments(changes);
      run->StopSkipping(Context(), fresh_instant_);
      return;
    }
  }
  Override(waiting_arguments_[job], changes);
}

void JobLifecycle::WatchPoints(bool watched) {
  if (std::exchange(points_watched_, watched) || !watched) return;
  for (const JobIndex job : active_.Indices()) {
    if (auto& run = active_[job].run) run->StopSkipping(Context(), fresh_instant_);
  }
}

void JobLifecycle::TakeEffect() {
  fresh_instant_ = false;
  operations_ = 0;
  if (decided_.empty() && !may_unblock_) return;
  ApplyPending();
  for (const JobIndex index : decided_) {
    const JobState state = RecordOf(index).state;
    if (state != JobState::kStarting && state != JobState::kRunning) continue;
    active_[index].delayed = state == JobState::kStarting;
    LogReservation(active_[index]);
  }
  decided_.clear();
}

void JobLifecycle::ApplyPending() {
  may_unblock_ = false;
  // One job's shrink may be what another's growth waits for.
  for (bool resized = true; resized;) {
    resized = false;
    for (const JobIndex job : stopped_) resized |= TryResize(active_[job]);
  }
  size_t waiting = 0;
  for (const JobIndex job : starting_) {
    if (CanTakePromised(active_[job]) && PortsAreClear(active_[job]) && IsRewired(active_[job])) {
      Launch(job);
    } else {
      starting_[waiting++] = job;
    }
  }
  starting_.resize(waiting);
}

void JobLifecycle::HoldPending(ActiveJob& job) {
  Allocation next = std::move(job.pending.value());
  job.pending.reset();
  LogReservation(job);
  auto [lost, gained] = MovesBetween(job.held.nodes, next.nodes);
  ledger_.Take(gained);
  ledger_.Leave(lost);
  LogNodes(job.job, NodeChange::Kind::kAcquire, gained);
  LogNodes(job.job, NodeChange::Kind::kRelease, lost);
  job_nodes_ = job_nodes_ + gained.size() - lost.size();
  job.held = std::move(next);
  job.period = history_.periods.size();
  gained.Add(lost);
  history_.periods.push_back({.job = job.job,
                              .gpus_per_node = job.held.gpus_per_node,
                              .start = now_,
                              .num_nodes = job.held.size(),
                              .changed = std::move(gained)});
  LogLayout(job);
}

bool JobLifecycle::TryResize(ActiveJob& job) {
  if (!job.pending || !CanTakePromised(job) || !PortsAreClear(job)) return false;
  history_.periods[job.period].ends_in_resize = true;
  history_.periods[job.period].end = now_;
  HoldPending(job);
  ++RecordOf(job.job).reconfigurations;
  job.changed_at = now_;
  outbox_.Add({input_time(), JobResized{job.job, job.held.nodes, job.held.gpus_per_node}});
  return true;
}

void JobLifecycle::Launch(JobIndex index) {
  ActiveJob& job = active_[index];
  HoldPending(job);
  if (job.delayed) {
    job.changed_at = now_;
    outbox_.Add({input_time(), JobStarted{index}});
  }
  JobRecord& record = RecordOf(index);
  const Job& spec = job.mapped != nullptr ? *job.mapped : *record.job;
  if (spec.application)
    job.run.emplace(index, spec, RuntimeArguments(index), CheckpointOf(index).position,
                    ThrottleOf(index), seed_);
  record.state = JobState::kRunning;
  record.start = now_;
  record.first_period = job.period;
  ++counts_.running;

  const double allowed = spec.request.walltime + scenario_->settings.kill_grace_seconds;
  job.end_timer = now_ + (job.run ? allowed : std::min(allowed, SecondsLeft(index)));
  if (job.end_timer != kNever) timers_.insert({job.end_timer, index});
  if (!job.run) return;
  job.run->Begin(Context(), job.held);
  // It may be done or stopped already; that is handled with whatever else is due.
  if (job.run->state() != ApplicationRun::State::kRunning) launched_.push_back(index);
}

void JobLifecycle::FollowRun(JobIndex index) {
  ActiveJob& job = active_[index];
  ApplicationRun& run = job.run.value();
  if (run.state() == ApplicationRun::State::kGathered)
    run.Resume(Context(), job.held, job.pending.has_value());
  if (run.state() == ApplicationRun::State::kDone) {
    End(index, JobOutcome::kCompleted);
  } else if (run.stopped() && !job.stopped) {
    job.stopped = true;
    job.announced = false;
    stopped_.push_back(index);
    may_unblock_ |= job.pending.has_value();
  }
}

bool JobLifecycle::IsNews(const ActiveJob& job) const {
  return !job.announced && (points_watched_ || job.run.value().requested_nodes() != 0);
}

bool JobLifecycle::HasUnannouncedStop() const {
  return std::any_of(stopped_.begin(), stopped_.end(),
                     [this](JobIndex job) { return IsNews(active_[job]); });
}

void JobLifecycle::AnnounceStops() {
  for (const JobIndex index : stopped_) {
    ActiveJob& job = active_[index];
    if (!IsNews(job)) continue;
    job.announced = true;
    if (const uint32_t requested = job.run.value().requested_nodes()) {
      outbox_.Add({input_time(), ResizeRequested{index, requested, ProgressOf(index)}});
    } else {
      outbox_.Add({input_time(), SchedulingPoint{index, ProgressOf(index)}});
    }
  }
}

bool JobLifecycle::ResumeStopped(Stops which) {
  bool any = false;
  resuming_.swap(stopped_);
  for (const JobIndex index : resuming_) {
    ActiveJob& job = active_[index];
    if ((which != Stops::kAll && IsNews(job)) || (which == Stops::kUnwatched && job.announced)) {
      stopped_.push_back(index);
      continue;
    }
    any = true;
    fresh_instant_ = false;
    job.stopped = false;
    job.run.value().Resume(Context(), job.held, job.pending.has_value());
    FollowRun(index);
  }
  resuming_.clear();
  return any;
}

double JobLifecycle::NextDue() const {
  return std::min({NextSubmission(), timers_.empty() ? kNever : timers_.begin()->time,
                   memory_.NextDue(), machine_state_.NextDue()});
}

bool JobLifecycle::Advance(double limit) {
  // An idle machine does not fail, or a job that needs all of it might wait for ever.
  if (counts_.running > 0) limit = std::min(limit, machine_state_.outages().NextRandomFailure());
  const absl::StatusOr<double> reached = engine().Advance(
      limit, [this](double end) { Observe(end); }, completions_);
  if (!reached.ok()) {
    fault_.Update(reached.status());
    return false;
  }
  if (*reached == kNever) return false;
  if (*reached > now_) {
    fresh_instant_ = true;
    if (!just_queued_.empty()) just_queued_.clear();
    operations_ = 0;
    node_seconds_ += (*reached - now_) * static_cast<double>(job_nodes_);
    if (job_nodes_ > 0) busy_until_ = *reached;
  }
  now_ = *reached;
  return true;
}

void JobLifecycle::HandleCompletions() {
  for (const Completion& completion : completions_) {
    const JobIndex job = completion.waiter.job;
    if (RecordOf(job).state != JobState::kRunning) continue;  // an earlier one failed
    if (completion.failed) {
      End(job, JobOutcome::kFailed);
    } else {
      active_[job].run.value().OnCompletion(Context(), completion.waiter);
      FollowRun(job);
    }
  }
  completions_.clear();
}

void JobLifecycle::HandleDue() {
  HandleCompletions();

  while (fault_.ok()) {
    if (!launched_.empty()) {
      const JobIndex job = launched_.back();
      launched_.pop_back();
      FollowRun(job);
    } else if (memory_.NextDue() <= now_) {
      memory_.HandleDue(now_, completions_);
      HandleCompletions();
    } else if (!timers_.empty() && timers_.begin()->time <= now_) {
      const Timer timer = *timers_.begin();
      timers_.erase(timers_.begin());
      if (timer.cohort == Timer::kJobEnd) {
        HandleEndTimer(timer.job);
      } else if (timer.cohort == Timer::kRewired) {
        may_unblock_ = true;
      } else {
        active_[timer.job].run.value().OnTimer(Context(), timer.cohort);
        FollowRun(timer.job);
      }
    } else if (machine_state_.HandleDue(now_, engine(), outbox_)) {
      HitJobs();
      may_unblock_ = true;
    } else if (may_unblock_) {
      ApplyPending();
    } else {
      break;
    }
  }
  // The two clocks round differently, and a job that was added for now is due on the input's.
  while (NextSubmission() <= now_ || arrivals_.NextAddedTime() <= input_time()) Submit();
}

void JobLifecycle::HandleEndTimer(JobIndex index) {
  ActiveJob& job = active_[index];
  job.end_timer = kNever;
  const Job& spec = *RecordOf(index).job;
  bool done = SecondsLeft(index) <= spec.request.walltime + scenario_->settings.kill_grace_seconds;
  if (job.run) {
    job.run->FinishEarly(Context(), RoundingAt(now_));
    done = job.run->state() == ApplicationRun::State::kDone;
  }
  End(index, done ? JobOutcome::kCompleted : JobOutcome::kWalltimeReached);
}

void JobLifecycle::Submit() {
  const JobIndex index{static_cast<uint32_t>(history_.jobs.size())};
  const std::shared_ptr<const Job> job = arrivals_.Take();
  if (!job) return;
  history_.jobs.push_back({.job = job.get()});
  if (!job->request.dependencies.empty() && !dependencies_.in_use()) {
    dependencies_.Use();
    arrivals_.ForEach([this](const Job& later) { dependencies_.Expect(later.request.id); });
    for (const JobRecord& record : history_.jobs) {
      if (record.state != JobState::kEnded) dependencies_.Expect(record.job->request.id);
    }
  }
  outbox_.Add({input_time(),
               JobSubmitted{index, {job, &job->request}, dependencies_.Hold(index, job->request)}});
}

void JobLifecycle::LogNodes(JobIndex job, NodeChange::Kind kind, const NodeSet& nodes) {
  if (nodes.empty() || !logs_nodes()) return;
  history_.node_changes.push_back({now_, job, kind, nodes});
}

void JobLifecycle::LogReservation(ActiveJob& job) {
  if (!logs_nodes() || (!job.pending && job.logged_reservation.empty())) return;
  NodeSet reserved = MovesBetween(job.held.nodes, job.promised().nodes).gained;
  LogNodes(job.job, NodeChange::Kind::kUnreserve, job.logged_reservation.Without(reserved));
  LogNodes(job.job, NodeChange::Kind::kReserve, reserved.Without(job.logged_reservation));
  job.logged_reservation = std::move(reserved);
}

void JobLifecycle::Observe(double end) {
  if (machine_->has_power())
    meter_.MeterUntil(end, {*machine_, machine_state_, engine(), memory_, ledger_, active_},
                      history_);
  const Settings& settings = scenario_->settings;
  if (settings.usage_interval == 0 || !fault_.ok()) return;
  const Sampler::Subject subject{*machine_, engine(), active_, gpu_queues_, memory_};
  if (settings.sensing_interval > 0)
    fault_.Update(sampler_.SampleUntil(end, settings.sensing_interval, subject, history_));
  fault_.Update(
      sampler_.SampleUsageUntil(end, settings.usage_interval, meter_.watts(), subject, history_));
}

}  // namespace batchloop
