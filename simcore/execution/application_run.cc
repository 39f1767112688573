#include "simcore/execution/application_run.h"

#include <algorithm>
#include <cmath>

#include "simcore/base/limits.h"
#include "simcore/execution/job_check.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

// The last position up to `reached` that follows an iteration of a phase with checkpoints.
Position LastCheckpoint(const Application& application, Position reached) {
  const std::vector<Phase>& phases = application.phases;
  if (reached.iteration > 0 && phases[reached.phase].checkpoint) return reached;
  uint32_t phase = reached.phase;
  while (phase > 0 && !phases[phase - 1].checkpoint) --phase;
  return {phase, 0};
}

// A step can only be interrupted between instants, so an instant must end.
bool CountOperation(Runtime& runtime, const Job& job) {
  if (++runtime.operations <= limits::kOperationsPerInstant) return true;
  runtime.fault = PastLimit(fmt::format("job {}: its tasks take no time, and are", job.request.id),
                            "{} operations at one instant", limits::kOperationsPerInstant);
  return false;
}

}  // namespace

Position ApplicationRun::Reached(double now) const {
  if (state_ == State::kAtPoint || state_ == State::kRequesting || cursors_.empty())
    return position_;
  Position reached{phases(), 0};
  for (const Cursor& cursor : cursors_)
    reached = std::min(reached, cursor.Reached(*program_, phases(), OwnTime(now)));
  return reached;
}

Milestones ApplicationRun::MilestonesAt(double time) const {
  Milestones latest{saved_at_, saved_at_};
  std::optional<Position> least;
  for (const Cursor& cursor : cursors_) {
    const Position reached = cursor.Reached(*program_, phases(), time);
    Milestones passed = cursor.passed;
    if (cursor.skips_to != 0 && cursor.SkippedLoop(*program_).is_phase &&
        reached.iteration > cursor.frames.back().iteration) {
      const Cursor::Frame& frame = cursor.frames.back();
      passed.Pass(cursor.SkippedLoop(*program_).Boundary(
                      cursor.cohort, frame.anchor, reached.iteration - frame.anchor_iteration),
                  job_->application->phases[reached.phase]);
    }
    if (!least || reached < *least || (reached == *least && passed.iteration > latest.iteration)) {
      least = reached;
      latest = passed;
    }
  }
  return latest;
}

double ApplicationRun::ProgressAt(Position position) const {
  double all = 0;
  auto done = static_cast<double>(position.iteration);
  for (size_t phase = 0; phase < phase_counts_.size(); ++phase) {
    all += static_cast<double>(phase_counts_[phase]);
    if (phase < position.phase) done += static_cast<double>(phase_counts_[phase]);
  }
  if (const double each = job_->hidden->progress_per_iteration; each >= 0)
    return std::min(1.0, done * each);
  return all > 0 ? std::min(1.0, done / all) : 0;
}

Checkpoint ApplicationRun::SaveCheckpoint(double now) const {
  Position position = std::max(saved_, LastCheckpoint(*job_->application, Reached(now)));
  if (const std::optional<double> time = checkpoints_.LastUpTo(OwnTime(now)))
    position = std::max(position, Reached(*time));
  return {.position = position, .progress = ProgressAt(position)};
}

double ApplicationRun::UnsavedSeconds(double now) const {
  const double own_now = OwnTime(now);
  double kept_until = std::max(saved_at_, MilestonesAt(own_now).checkpoint);
  if (const std::optional<double> time = checkpoints_.LastUpTo(own_now))
    kept_until = std::max(kept_until, MilestonesAt(*time).iteration);
  return own_now - kept_until;
}

FormulaScope ApplicationRun::ScopeOf(const Allocation& held) const {
  return {*job_, arguments_, held.size(), held.gpus_per_node,
          held.shares.empty() ? 0 : held.shares.front().share.cores};
}

void ApplicationRun::Begin(const RunContext& context, const Allocation& held) {
  const FormulaScope scope = ScopeOf(held);
  for (const Phase& phase : job_->application->phases) {
    phase_counts_.push_back(static_cast<uint64_t>(scope.Evaluate(phase.iterations)));
  }
  checkpoints_.Start(context.now());
  saved_at_ = context.now();
  EnterProgram(context, held, Entry::kStart, false);
}

void ApplicationRun::Resume(const RunContext& context, const Allocation& held,
                            bool resize_pending) {
  SaveIfDue(context.now());
  state_ = State::kRunning;
  halted_ = 0;
  stop_wanted_ = resize_pending;
  requested_nodes_ = 0;
  const Placement& before = nodes();
  const bool reshaped = held.nodes != before.team(TeamId::kAll).nodes ||
                        held.gpus_per_node != program_->gpus_per_node;
  const bool moved = reshaped || held.links != before.layout;
  const bool resized = reshaped || ScopeOf(held).cores_per_node() != program_->cores_per_node;
  if (moved || resized || needs_recompiling_ || held.shares.empty() == program_->on_shares) {
    EnterProgram(context, held, resized ? Entry::kResize : Entry::kContinue,
                 moved && !held.links.empty());
    return;
  }
  for (uint32_t cohort = cursors_.size(); cohort-- > 0;) {
    ++cursors_[cohort].at;
    ready_.push_back(cohort);
  }
  RunReady(context);
}

void ApplicationRun::EnterProgram(const RunContext& context, const Allocation& held, Entry entry,
                                  bool rewires) {
  const FormulaScope scope = ScopeOf(held);
  NodeSet added;
  if (entry != Entry::kStart) {
    added = MovesBetween(nodes().team(TeamId::kAll).nodes, held.nodes).gained;
    // Each decision was checked, but not what several add up to.
    const absl::Status status = CheckSize(scope, added.size());
    context.runtime.fault.Update(status.ok() ? status
                                             : WithContext("job " + job_->request.id, status));
    if (!status.ok()) return;
    if (!job_->application->on_expansion) added = {};
  }
  const bool shares_nodes = context.settings.options.allow_oversubscription;
  auto placement = std::make_shared<Placement>(
      Place(context.machine, job_->application->traits, held.nodes, added,
            {.shares_nodes = shares_nodes,
             .has_neighbours = !held.shares.empty(),
             .own_cores = !held.shares.empty() || job_->request.resources->names_cores(),
             .separate_ranks = !context.engine().groups_ranks(),
             .ranks_per_node = scope.ranks_per_node()}));
  placement->throttle = throttle_;
  placement->layout = held.links;
  context.trees.Release(index_);
  const auto take_tree = [&](bool streaming) {
    return context.trees.Take(index_, context.machine, held.nodes, streaming);
  };
  const std::span<const uint64_t> phase_counts(phase_counts_.data(), phase_counts_.size());
  auto program = Compile(scope, std::move(placement),
                         {.entry = entry,
                          .position = position_,
                          .phase_counts = phase_counts,
                          .shares_nodes = shares_nodes,
                          .logs_tasks = context.recorder.recording().task_times,
                          .machine = &context.machine,
                          .rewiring_seconds = rewires ? context.machine.info().rewiring_seconds : 0,
                          .take_tree = take_tree},
                         context.engine());
  context.runtime.fault.Update(program.status());
  if (!program.ok()) return;

  Cursor fresh{.passed = MilestonesAt(context.now())};
  traffic_.ChangeProgram(program_.get(), **program);
  for (const Cursor& cursor : cursors_) ranks_.EndStep(context, cursor.cohort);
  ClearMeterTimers(context);
  program_ = *std::move(program);
  relocation_ = nullptr;
  if (program_->gpu_queue == GpuQueue::kOwn) own_gpus_free_at_.assign(held.size(), 0);
  needs_recompiling_ = false;
  pause_at_.reset();
  ranks_.Reset(*program_, FirstStepOf(phase_counts, position_.phase) + position_.iteration);
  ranks_.TakeSockets(context, index_, *program_->nodes, program_->on_shares);
  if (entry == Entry::kResize) {
    resizing_since_ = context.now();
    cohorts_resizing_ = program_->cohorts();
  }
  fresh.pending.resize(program_->scopes);
  cursors_.assign(program_->cohorts(), fresh);
  for (uint32_t cohort = cursors_.size(); cohort-- > 0;) {
    cursors_[cohort].cohort = cohort;
    ready_.push_back(cohort);
  }
  RunReady(context);
}

void ApplicationRun::EndResizePhases(const RunContext& context) {
  if (resizing_since_ == kNever) return;
  context.recorder.LostToResize(index_,
                                OwnTime(context.now()) - std::exchange(resizing_since_, kNever),
                                nodes().team(TeamId::kAll).size());
}

void ApplicationRun::OnTimer(const RunContext& context, uint32_t cohort) {
  SaveIfDue(context.now());
  if (cohort >= cursors_.size()) return;  // It is a MeterTimer().
  Cursor& cursor = cursors_[cohort];
  cursor.wake = kNever;
  if (cursor.skips_to != 0) EndSkip(context, cursor);
  ready_.push_back(cohort);
  RunReady(context);
}

void ApplicationRun::OnCompletion(const RunContext& context, Waiter waiter) {
  SaveIfDue(context.now());
  Cursor& cursor = cursors_[waiter.cohort];
  if (waiter.scope == kOwnScope && !ranks_.empty()) ranks_.EndWork(cursor.cohort, context.now());
  if (waiter.scope == kMessageScope) {
    const double end = std::max(context.now(), cursor.pending[kMessageScope].timers_until);
    traffic_.NoteMessages(cursor.cohort, end - ranks_.SendingSince(cursor.cohort));
  }
  if (--cursor.pending[waiter.scope].activities > 0 || !cursor.waits_for_engine) return;
  cursor.waits_for_engine = false;
  ready_.push_back(waiter.cohort);
  RunReady(context);
}

bool ApplicationRun::FinishInTime(const RunContext& context, double /*allowed_seconds*/) {
  // What is due within the rounding ends now, so that rounding does not turn an end into a kill.
  const double seconds = RoundingOfEndAt(context.now());
  std::vector<Completion> completions;
  context.engine().FinishEarly(index_, seconds, completions);
  for (const Completion& completion : completions) OnCompletion(context, completion.waiter);
  for (Cursor& cursor : cursors_) {
    if (cursor.wake > context.now() + seconds) continue;
    for (Cursor::Pending& pending : cursor.pending) {
      if (pending.timers_until <= context.now() + seconds) pending.timers_until = 0;
    }
    ClearTimer(context, cursor);
    OnTimer(context, cursor.cohort);
  }
  return state_ == State::kDone;
}

void ApplicationRun::SetArguments(const RunContext& context, const Named<double>& arguments) {
  arguments_ = arguments;
  needs_recompiling_ = true;
  StopAtNextPoint(context);
}

void ApplicationRun::SetThrottle(const RunContext& context, const Throttle& throttle) {
  if (std::exchange(throttle_, throttle) == throttle || !job_->application->traits.links) return;
  PauseToRecompile(context);
}

void ApplicationRun::PauseToRecompile(const RunContext& context) {
  needs_recompiling_ = true;
  if (state_ != State::kRunning) return;
  const double now = OwnTime(context.now());
  Position target;
  for (const Cursor& cursor : cursors_)
    target = std::max(target, cursor.NextToBegin(*program_, phases(), now));
  pause_at_ = target;
  for (Cursor& cursor : cursors_) {
    if (cursor.skips_to <= target.iteration) continue;
    const Loop& loop = cursor.SkippedLoop(*program_);
    if (!loop.is_phase || loop.phase != target.phase) continue;
    cursor.skips_to = target.iteration;
    RetimeSkip(context, cursor);
  }
}

NetworkUse ApplicationRun::Abandon(const RunContext& context) {
  EndResizePhases(context);
  context.trees.Release(index_);
  ranks_.LeaveSockets(context, index_);
  ClearMeterTimers(context);
  if (state_ != State::kDone) {
    const double now = OwnTime(context.now());
    for (Cursor& cursor : cursors_) {
      if (cursor.skips_to != 0)
        AccountForSkip(context, cursor, cursor.IterationAt(*program_, now), now);
      ClearTimer(context, cursor);
    }
    context.engine().Cancel(index_);
  }
  return program_ ? traffic_.Total(*program_) : NetworkUse{};
}

void ApplicationRun::RunReady(const RunContext& context) {
  Runtime& runtime = context.runtime;
  while (!ready_.empty()) {
    Cursor& cursor = cursors_[ready_.back()];
    ready_.pop_back();
    while (runtime.fault.ok() && CountOperation(runtime, *job_) && Execute(context, cursor))
      ++cursor.at;
  }
}

bool ApplicationRun::Execute(const RunContext& context, Cursor& cursor) {
  const uint32_t cohort = cursor.cohort;
  const Op& op = program_->ops[cursor.at];
  switch (op.code) {
    case OpCode::kStart:
      StartAction(context, cursor, op);
      return true;
    case OpCode::kWait:
      if (!Wait(context, cursor, op.scope)) return false;
      if (op.use != kNoUse) traffic_.EndTraffic(*program_, cohort, op, context.now());
      return true;
    case OpCode::kMeet:
      return Meet(op.team);
    case OpCode::kPost:
      ranks_.Post(*program_, cohort, op, ready_);
      return true;
    case OpCode::kAwait:
      return ranks_.AwaitNeighbours(*program_, cohort, op);
    case OpCode::kDraw:
      ranks_.DrawNoise(cohort);
      return true;
    case OpCode::kStep:
      if (const std::optional<double> delayed_until = ranks_.BeginStep(
              context, cohort,
              program_->loops[op.index].first_step + cursor.frames.back().iteration)) {
        NoteOwnWork(context, cursor, *delayed_until);
        cursor.pending[kOwnScope].timers_until = *delayed_until;
      }
      return true;
    case OpCode::kOnlyAdded:
      if (!program_->placement->cohorts[cohort].added) cursor.at = op.index - 1;
      return true;
    case OpCode::kLoop:
      cursor.frames.push_back({.iteration = program_->loops[op.index].first});
      if (resizing_since_ != kNever && program_->IsFirstPhase(op.index) && --cohorts_resizing_ == 0)
        EndResizePhases(context);
      return true;
    case OpCode::kGate:
      return PassGate(context, cursor, program_->loops[op.index]);
    case OpCode::kBody:
      return EnterBody(context, cursor, program_->loops[op.index]);
    case OpCode::kEndLoop:
      if (const Loop& loop = program_->loops[op.index]; loop.is_phase)
        cursor.passed.Pass(context.now(), job_->application->phases[loop.phase]);
      if (++cursor.frames.back().iteration < program_->loops[op.index].count) {
        cursor.at = program_->loops[op.index].begin;
      } else {
        cursor.frames.pop_back();
      }
      return true;
    case OpCode::kBeginTask:
      cursor.task_starts.push_back(context.now());
      return true;
    case OpCode::kEndTask:
      RecordTask(context, cohort, *op.task, context.now(),
                 context.now() - cursor.task_starts.back());
      cursor.task_starts.pop_back();
      return true;
    case OpCode::kEnd:
      ranks_.EndStep(context, cohort);
      if (++halted_ == cursors_.size()) state_ = State::kDone;
      break;
  }
  return false;
}

bool ApplicationRun::Wait(const RunContext& context, Cursor& cursor, uint32_t scope) {
  cursor.waits_for_engine = cursor.pending[scope].activities > 0;
  return !cursor.waits_for_engine &&
         SleepUntil(context, cursor, cursor.pending[scope].timers_until);
}

bool ApplicationRun::SleepUntil(const RunContext& context, Cursor& cursor, double time) {
  if (time <= context.now()) return true;
  cursor.wake = time;
  if (time != kNever) context.runtime.timers.insert({time, index_, cursor.cohort});
  return false;
}

void ApplicationRun::ClearTimer(const RunContext& context, Cursor& cursor) {
  context.runtime.timers.erase({std::exchange(cursor.wake, kNever), index_, cursor.cohort});
}

bool ApplicationRun::Meet(TeamId team) {
  const auto& cohorts = program_->placement->team(team).cohorts;
  if (++arrived_[Raw(team)] < cohorts.size()) return false;
  arrived_[Raw(team)] = 0;
  // The last to arrive waits its turn too, so that the order never depends on who that was.
  for (auto cohort = cohorts.rbegin(); cohort != cohorts.rend(); ++cohort) {
    ++cursors_[*cohort].at;
    ready_.push_back(*cohort);
  }
  return false;
}

bool ApplicationRun::PassGate(const RunContext& context, Cursor& cursor, const Loop& loop) {
  const Position position{loop.phase, cursor.frames.back().iteration};
  if (cursor.may_pass_gate) return true;
  if (loop.gate == Gate::kEvolvingRequest && !Requests(context, position)) return true;
  return Halt(context, cursor, position,
              loop.gate == Gate::kEvolvingRequest ? State::kRequesting : State::kAtPoint);
}

bool ApplicationRun::Halt(const RunContext& context, Cursor& cursor, Position position,
                          State state) {
  if (!Wait(context, cursor, kAsyncScope)) return false;
  position_ = position;
  if (++halted_ == cursors_.size()) state_ = state;
  return false;
}

bool ApplicationRun::Requests(const RunContext& context, Position position) {
  if (!last_evaluated_ || *last_evaluated_ < position) {
    last_evaluated_ = position;
    const uint32_t wanted = SizeWantedAt(context, position);
    requested_nodes_ = wanted != program_->placement->team(TeamId::kAll).size() ? wanted : 0;
  }
  return last_evaluated_ == position && requested_nodes_ != 0;
}

uint32_t ApplicationRun::SizeWantedAt(const RunContext& context, Position position) const {
  const Phase& phase = job_->application->phases[position.phase];
  const Formula& formula = phase.evolving_request.value();
  const uint32_t size = program_->placement->team(TeamId::kAll).size();
  const double wanted = std::trunc(FormulaScope{*job_, arguments_, size, program_->gpus_per_node,
                                                program_->cores_per_node, position.iteration}
                                       .Evaluate(formula));
  const CountRange range = job_->request.nodes;
  const double clipped = std::clamp<double>(wanted, range.min, range.max);
  if (clipped == wanted || (context.settings.clip_evolving_requests && !std::isnan(wanted))) {
    return static_cast<uint32_t>(clipped);
  }
  context.runtime.fault.Update(
      BadInput("job {}: {}.evolving_request: \"{}\" gives {} in iteration {}; expected {} to {}",
               job_->request.id, phase.origin, formula.text(), wanted, position.iteration,
               range.min, range.max));
  return size;
}

bool ApplicationRun::RecordTask(const RunContext& context, uint32_t cohort, const Task& task,
                                double end, double seconds) const {
  using CohortPtr = std::shared_ptr<const Cohort>;
  CohortPtr ranks = relocation_ ? CohortPtr(relocation_, &CohortAt(cohort))
                                : CohortPtr(program_->placement, &CohortAt(cohort));
  const absl::Status status =
      context.recorder.AddTaskTime({end, seconds, index_, &task, std::move(ranks)});
  context.runtime.fault.Update(status);
  return status.ok();
}

}  // namespace batchloop
