#include "simcore/execution/application_run.h"

#include <algorithm>
#include <cmath>

#include "simcore/base/limits.h"
#include "simcore/execution/job_check.h"
#include "simcore/execution/steady_loops.h"
#include "simcore/model/status.h"

namespace batchloop {

void ApplicationRun::Begin(const RunContext& context, const Allocation& held) {
  const FormulaScope scope{*job_, arguments_, held.size(), held.gpus_per_node};
  for (const Phase& phase : job_->application->phases) {
    phase_counts_.push_back(static_cast<uint64_t>(scope.Evaluate(phase.iterations)));
  }
  EnterProgram(context, held, Entry::kStart, false);
}

void ApplicationRun::Resume(const RunContext& context, const Allocation& held,
                            bool resize_pending) {
  state_ = State::kRunning;
  halted_ = 0;
  stop_wanted_ = resize_pending;
  requested_nodes_ = 0;
  const Placement& before = *program_->placement;
  const bool resized = held.nodes != before.team(TeamId::kAll).nodes ||
                       held.gpus_per_node != program_->gpus_per_node;
  const bool moved = resized || held.wiring.layout != before.layout;
  if (moved || outdated_) {
    EnterProgram(context, held, resized ? Entry::kResize : Entry::kContinue,
                 moved && !held.wiring.layout.empty());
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
  const FormulaScope scope{*job_, arguments_, held.size(), held.gpus_per_node};
  NodeSet added;
  if (entry != Entry::kStart) {
    added = MovesBetween(program_->placement->team(TeamId::kAll).nodes, held.nodes).gained;
    // Each decision was checked, but not what several add up to.
    const absl::Status status = CheckSize(scope, added.size());
    context.fault.Update(status.ok() ? status : WithContext("job " + job_->request.id, status));
    if (!status.ok()) return;
    if (!job_->application->on_expansion) added = {};
  }
  const bool shares_nodes = context.settings.allow_oversubscription;
  auto placement = std::make_shared<Placement>(
      Place(context.machine, job_->application->traits, held.nodes, added,
            {.shares_nodes = shares_nodes,
             .separate_ranks = !context.engine.groups_ranks(),
             .ranks_per_node = job_->ranks_per_node()}));
  placement->throttle = throttle_;
  placement->layout = held.wiring.layout;
  context.trees.Release(index_);
  const auto take_tree = [&](bool streaming) {
    return context.trees.Take(index_, context.machine, held.nodes, streaming);
  };
  auto program = Compile(scope, std::move(placement),
                         {.entry = entry,
                          .position = position_,
                          .phase_counts = {phase_counts_.data(), phase_counts_.size()},
                          .shares_nodes = shares_nodes,
                          .logs_tasks = !context.settings.outputs.task_times.empty(),
                          .machine = &context.machine,
                          .rewiring_seconds = rewires ? context.machine.info().rewiring_seconds : 0,
                          .take_tree = take_tree},
                         context.engine);
  context.fault.Update(program.status());
  if (!program.ok()) return;

  other_use_ = network_use();
  for (uint32_t rank = 0; rank < ranks_.size(); ++rank) EndStep(context, rank);
  program_ = *std::move(program);
  use_counts_.assign(program_->uses.size(), 0);
  outdated_ = false;
  gather_at_.reset();
  ResetRanks();
  Cursor fresh;
  fresh.pending.resize(program_->scopes);
  cursors_.assign(program_->cohorts(), fresh);
  for (uint32_t cohort = cursors_.size(); cohort-- > 0;) ready_.push_back(cohort);
  RunReady(context);
}

void ApplicationRun::OnTimer(const RunContext& context, uint32_t cohort) {
  Cursor& cursor = cursors_[cohort];
  cursor.wake = kNever;
  if (cursor.skips_to != 0) EndSkip(context, cohort);
  ready_.push_back(cohort);
  RunReady(context);
}

void ApplicationRun::OnCompletion(const RunContext& context, Waiter waiter) {
  if (!ranks_.empty()) NoteCompletion(context, waiter);
  Cursor& cursor = cursors_[waiter.cohort];
  if (--cursor.pending[waiter.scope].activities > 0 || !cursor.waits_for_engine) return;
  cursor.waits_for_engine = false;
  ready_.push_back(waiter.cohort);
  RunReady(context);
}

void ApplicationRun::FinishEarly(const RunContext& context, double seconds) {
  std::vector<Completion> completions;
  context.engine.FinishEarly(index_, seconds, completions);
  if (job_->application->traits.memory)
    context.memory.Finish(index_, context.now + seconds, context.now, completions);
  for (const Completion& completion : completions) OnCompletion(context, completion.waiter);
  for (uint32_t cohort = 0; cohort < cursors_.size(); ++cohort) {
    if (cursors_[cohort].wake > context.now + seconds) continue;
    for (Pending& pending : cursors_[cohort].pending) {
      if (pending.timers_until <= context.now + seconds) pending.timers_until = 0;
    }
    ClearTimer(context, cohort);
    OnTimer(context, cohort);
  }
}

void ApplicationRun::SetArguments(const Named<double>& changes) {
  Override(arguments_, changes);
  outdated_ = true;
}

void ApplicationRun::SetThrottle(const RunContext& context, const Throttle& throttle) {
  if (std::exchange(throttle_, throttle) == throttle || !job_->application->traits.links) return;
  outdated_ = true;
  if (state_ != State::kRunning) return;
  Position target;
  for (uint32_t cohort = 0; cohort < cursors_.size(); ++cohort)
    target = std::max(target, NextToBegin(cohort, context.now));
  gather_at_ = target;
  for (uint32_t cohort = 0; cohort < cursors_.size(); ++cohort) {
    Cursor& cursor = cursors_[cohort];
    if (cursor.skips_to <= target.iteration || !LoopAt(cursor).is_phase ||
        LoopAt(cursor).phase != target.phase)
      continue;
    cursor.skips_to = target.iteration;
    RetimeSkip(context, cohort);
  }
}

void ApplicationRun::RetimeSkip(const RunContext& context, uint32_t cohort) {
  ClearTimer(context, cohort);
  const double wake = cursors_[cohort].wake = std::max(context.now, SkipEnd(cohort));
  context.timers.insert({wake, index_, cohort});
}

void ApplicationRun::StopSkipping(const RunContext& context, bool including_now) {
  stop_wanted_ = true;
  for (uint32_t cohort = 0; cohort < cursors_.size(); ++cohort) {
    Cursor& cursor = cursors_[cohort];
    if (cursor.skips_to == 0 || LoopAt(cursor).gate == Gate::kNone) continue;
    const Frame& frame = cursor.frames.back();
    uint64_t low = frame.iteration + 1;
    while (low < cursor.skips_to) {
      const uint64_t middle = low + (cursor.skips_to - low) / 2;
      const double boundary =
          LoopAt(cursor).Boundary(cohort, frame.anchor, middle - frame.anchor_iteration);
      if (boundary > context.now || (including_now && boundary == context.now)) {
        cursor.skips_to = middle;
      } else {
        low = middle + 1;
      }
    }
    RetimeSkip(context, cohort);
  }
}

void ApplicationRun::Abandon(const RunContext& context) {
  context.trees.Release(index_);
  if (state_ == State::kDone) return;
  for (uint32_t cohort = 0; cohort < cursors_.size(); ++cohort) {
    if (const Cursor& cursor = cursors_[cohort]; cursor.skips_to != 0) {
      LogSkippedTasks(context, cohort, context.now);
      CountUse(cohort, LoopAt(cursor).team, LoopAt(cursor).use,
               IterationReached(cohort, context.now) - cursor.frames.back().iteration);
    }
    ClearTimer(context, cohort);
  }
  context.engine.Cancel(index_);
  std::vector<Completion> dropped;
  if (job_->application->traits.memory) context.memory.Finish(index_, kNever, context.now, dropped);
}

void ApplicationRun::AddLoad(double time, Load& load, std::vector<double>& busy_gpus) const {
  for (uint32_t cohort = 0; cohort < cursors_.size(); ++cohort) {
    const auto add = [&](const Action& action, double elapsed) {
      if (action.work) action.work->AddLoad(elapsed, load);
      if (action.kind != Action::Kind::kGpus) return;
      program_->placement->cohorts[cohort].ForEachMember(
          [&](ResourceId node) { busy_gpus[Raw(node)] += program_->gpus_per_node; });
    };
    const Cursor& cursor = cursors_[cohort];
    if (cursor.skips_to != 0) {
      ForEachActionAt(*program_, LoopAt(cursor), cohort, time - cursor.frames.back().anchor, add);
    }
    for (const auto& [action, start, end] : cursor.timed) {
      if (time < end) add(*action, time - start);
    }
  }
}

// A step can only be interrupted between instants, so an instant must end.
bool ApplicationRun::Spend(const RunContext& context, const Job& job) {
  if (++context.operations <= limits::kOperationsPerInstant) return true;
  context.fault = PastLimit(fmt::format("job {}: its tasks take no time, and are", job.request.id),
                            "{} operations at one instant", limits::kOperationsPerInstant);
  return false;
}

void ApplicationRun::RunReady(const RunContext& context) {
  while (!ready_.empty()) {
    const uint32_t cohort = ready_.back();
    ready_.pop_back();
    while (context.fault.ok() && Spend(context, *job_) && Execute(context, cohort))
      ++cursors_[cohort].at;
  }
}

bool ApplicationRun::Execute(const RunContext& context, uint32_t cohort) {
  Cursor& cursor = cursors_[cohort];
  const Op& op = program_->ops[cursor.at];
  switch (op.code) {
    case OpCode::kStart:
      StartAction(context, cohort, op);
      return true;
    case OpCode::kWait:
      if (!Wait(context, cohort, op.scope)) return false;
      if (op.use == kNoUse) return true;
      CountUse(cohort, op.team, op.use, 1);
      if (traffic_since_ != kNever && cohort == program_->placement->team(op.team).cohorts.front())
        other_use_.seconds += context.now - std::exchange(traffic_since_, kNever);
      return true;
    case OpCode::kMeet:
      return Meet(op.team);
    case OpCode::kPost:
      Post(cohort, op);
      return true;
    case OpCode::kAwait:
      return AwaitNeighbours(cohort, op);
    case OpCode::kDraw:
      ranks_[cohort].noise = job_->application->ranks.noise.DrawFactor(ranks_[cohort].random);
      return true;
    case OpCode::kStep:
      BeginStep(context, cohort,
                program_->loops[op.index].first_step + cursor.frames.back().iteration);
      return true;
    case OpCode::kOnlyAdded:
      if (!program_->placement->cohorts[cohort].added) cursor.at = op.index - 1;
      return true;
    case OpCode::kLoop:
      cursor.frames.push_back({.iteration = program_->loops[op.index].first});
      return true;
    case OpCode::kGate:
      return PassGate(context, cohort, program_->loops[op.index]);
    case OpCode::kBody:
      return EnterBody(context, cohort, program_->loops[op.index]);
    case OpCode::kEndLoop:
      if (++cursor.frames.back().iteration < program_->loops[op.index].count) {
        cursor.at = program_->loops[op.index].begin;
      } else {
        cursor.frames.pop_back();
      }
      return true;
    case OpCode::kBeginTask:
      cursor.task_starts.push_back(context.now);
      return true;
    case OpCode::kEndTask:
      LogTask(context, cohort, *op.task, context.now, context.now - cursor.task_starts.back());
      cursor.task_starts.pop_back();
      return true;
    case OpCode::kEnd:
      if (!ranks_.empty()) EndStep(context, cohort);
      if (++halted_ == cursors_.size()) state_ = State::kDone;
      break;
  }
  return false;
}

void ApplicationRun::StartAction(const RunContext& context, uint32_t cohort, const Op& op) {
  const Action& action = program_->ActionOf(op, cohort);
  if (action.kind == Action::Kind::kNothing) return;
  Cursor& cursor = cursors_[cohort];
  Pending& pending = cursor.pending[op.scope];
  if (op.scope == kTrafficScope)
    traffic_since_ = action.kind == Action::Kind::kEngine ? context.now : kNever;
  if (op.scope == kMessageScope) ranks_[cohort].sending_since = context.now;
  const bool noted = program_->recorded && op.scope == kOwnScope;
  const double scale = op.noisy ? ranks_[cohort].noise : 1;
  if (scale == 0) return;
  const double seconds = action.seconds * scale;
  const Cohort& ranks = program_->placement->cohorts[cohort];
  if (action.kind == Action::Kind::kEngine || action.kind == Action::Kind::kMemory) {
    if (noted) NoteWork(context, cohort, context.now);
    const Waiter waiter{index_, cohort, op.scope};
    if (action.kind == Action::Kind::kEngine) {
      pending.activities += context.engine.Start(action.work, waiter, op.copies, scale);
    } else {
      context.memory.Start(program_->sockets[cohort], ranks.kind->memory,
                           {waiter, ResourceId{Raw(ranks.host)}, action.bytes * scale, seconds},
                           context.now);
      ++pending.activities;
    }
    return;
  }
  double end = context.now + seconds;
  if (action.kind == Action::Kind::kGpus && program_->queues_for_gpus) {
    end = context.gpu_queues.Compute(ranks, program_->gpus_per_node, context.now, seconds);
  } else if (action.kind == Action::Kind::kGpuLinks && program_->queues_for_gpus) {
    end = context.gpu_queues.Transfer(ranks, context.now, seconds);
  } else if (context.settings.usage_interval > 0) {
    const auto over = [&](const Timed& timed) { return timed.end <= context.now; };
    cursor.timed.erase(std::remove_if(cursor.timed.begin(), cursor.timed.end(), over),
                       cursor.timed.end());
    cursor.timed.push_back({&action, context.now, end});
  }
  if (noted) NoteWork(context, cohort, end);
  pending.timers_until = std::max(pending.timers_until, end);
}

bool ApplicationRun::Wait(const RunContext& context, uint32_t cohort, uint32_t scope) {
  Cursor& cursor = cursors_[cohort];
  cursor.waits_for_engine = cursor.pending[scope].activities > 0;
  return !cursor.waits_for_engine &&
         SleepUntil(context, cohort, cursor.pending[scope].timers_until);
}

bool ApplicationRun::SleepUntil(const RunContext& context, uint32_t cohort, double time) {
  if (time <= context.now) return true;
  cursors_[cohort].wake = time;
  if (time != kNever) context.timers.insert({time, index_, cohort});
  return false;
}

void ApplicationRun::ClearTimer(const RunContext& context, uint32_t cohort) {
  context.timers.erase({std::exchange(cursors_[cohort].wake, kNever), index_, cohort});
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

bool ApplicationRun::PassGate(const RunContext& context, uint32_t cohort, const Loop& loop) {
  Cursor& cursor = cursors_[cohort];
  const Position position{loop.phase, cursor.frames.back().iteration};
  if (cursor.may_pass_gate) return true;
  if (loop.gate == Gate::kEvolvingRequest && !Requests(context, position)) return true;
  return Halt(context, cohort, position,
              loop.gate == Gate::kEvolvingRequest ? State::kRequesting : State::kAtPoint);
}

bool ApplicationRun::Halt(const RunContext& context, uint32_t cohort, Position position,
                          State state) {
  if (!Wait(context, cohort, kAsyncScope)) return false;
  position_ = position;
  if (++halted_ == cursors_.size()) state_ = state;
  return false;
}

bool ApplicationRun::Requests(const RunContext& context, Position position) {
  if (!last_evaluated_ || *last_evaluated_ < position) {
    last_evaluated_ = position;
    const uint32_t wanted = RequestAt(context, position);
    requested_nodes_ = wanted != program_->placement->team(TeamId::kAll).size() ? wanted : 0;
  }
  return last_evaluated_ == position && requested_nodes_ != 0;
}

uint32_t ApplicationRun::RequestAt(const RunContext& context, Position position) const {
  const Phase& phase = job_->application->phases[position.phase];
  const Formula& formula = phase.evolving_request.value();
  const uint32_t size = program_->placement->team(TeamId::kAll).size();
  const double wanted = std::trunc(
      FormulaScope{*job_, arguments_, size, program_->gpus_per_node, position.iteration}.Evaluate(
          formula));
  const CountRange range = job_->request.nodes;
  const double clipped = std::clamp<double>(wanted, range.min, range.max);
  if (clipped == wanted || (context.settings.clip_evolving_requests && !std::isnan(wanted))) {
    return static_cast<uint32_t>(clipped);
  }
  context.fault.Update(
      BadInput("job {}: {}.evolving_request: \"{}\" gives {} in iteration {}; expected {} to {}",
               job_->request.id, phase.origin, formula.text(), wanted, position.iteration,
               range.min, range.max));
  return size;
}

bool ApplicationRun::NeedsNoStop(const RunContext& context, const Loop& loop,
                                 uint64_t iteration) const {
  if (loop.gate == Gate::kNone) return true;
  if (loop.gate == Gate::kSchedulingPoint) {
    return !context.points_watched && !stop_wanted_;
  }
  // A request that ignores the iteration, and has just been found to ask for nothing, stays so.
  const auto variables = job_->application->phases[loop.phase].evolving_request.value().variables();
  return (loop.lockstep || cursors_.size() == 1) && !stop_wanted_ &&
         last_evaluated_ == Position{loop.phase, iteration} && last_evaluated_ != position_ &&
         std::find(variables.begin(), variables.end(), "phase_iteration") == variables.end();
}

bool ApplicationRun::EnterBody(const RunContext& context, uint32_t cohort, const Loop& loop) {
  Cursor& cursor = cursors_[cohort];
  Frame& frame = cursor.frames.back();
  uint64_t last = loop.count;
  if (loop.is_phase && gather_at_) {
    const Position here{loop.phase, frame.iteration};
    if (here >= *gather_at_) return Halt(context, cohort, here, State::kGathered);
    if (loop.phase == gather_at_->phase) last = gather_at_->iteration;
  }
  if (loop.is_phase) cursor.may_pass_gate = false;
  if (!loop.steady || (loop.starts_skewed && frame.iteration == loop.first)) return true;
  if (loop.Boundary(cohort, frame.anchor, frame.iteration - frame.anchor_iteration) !=
      context.now) {
    frame.anchor = context.now;
    frame.anchor_iteration = frame.iteration;
  }
  cursor.skips_to = NeedsNoStop(context, loop, frame.iteration) ? last : frame.iteration + 1;
  if (!SleepUntil(context, cohort, SkipEnd(cohort))) return false;
  EndSkip(context, cohort);
  --cursor.at;  // the caller moves on by one
  return true;
}

void ApplicationRun::EndSkip(const RunContext& context, uint32_t cohort) {
  Cursor& cursor = cursors_[cohort];
  LogSkippedTasks(context, cohort, kNever);
  CountUse(cohort, LoopAt(cursor).team, LoopAt(cursor).use,
           cursor.skips_to - cursor.frames.back().iteration);
  cursor.frames.back().iteration = std::exchange(cursor.skips_to, 0) - 1;
  cursor.at = LoopAt(cursor).end;
}

const Loop& ApplicationRun::LoopAt(const Cursor& cursor) const {
  return program_->loops[program_->ops[cursor.at].index];
}

double ApplicationRun::SkipEnd(uint32_t cohort) const {
  const Cursor& cursor = cursors_[cohort];
  const Frame& frame = cursor.frames.back();
  return LoopAt(cursor).Finish(cohort, frame.anchor, cursor.skips_to - frame.anchor_iteration);
}

void ApplicationRun::LogSkippedTasks(const RunContext& context, uint32_t cohort,
                                     double until) const {
  if (context.settings.outputs.task_times.empty()) return;
  const Cursor& cursor = cursors_[cohort];
  const Frame& frame = cursor.frames.back();
  ForEachTaskEnd(*program_, LoopAt(cursor), cohort, frame.anchor,
                 frame.iteration - frame.anchor_iteration, cursor.skips_to - frame.anchor_iteration,
                 [&](const Task& task, double end, double seconds) {
                   return end <= until && LogTask(context, cohort, task, end, seconds);
                 });
}

bool ApplicationRun::LogTask(const RunContext& context, uint32_t cohort, const Task& task,
                             double end, double seconds) const {
  if (context.task_times.size() >= limits::kTaskTimes) {
    context.fault.Update(PastLimit("log_task_times: the run is",
                                   "{} logged tasks; switch the log off", limits::kTaskTimes));
    return false;
  }
  const std::shared_ptr<const Placement>& placement = program_->placement;
  context.task_times.push_back(
      {end, seconds, index_, &task, {placement, &placement->cohorts[cohort]}});
  return true;
}

}  // namespace batchloop
