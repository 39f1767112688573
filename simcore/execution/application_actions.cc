// How an ApplicationRun starts a cohort's work, in the engine or on a timer, and the load of it.

#include <algorithm>
#include <utility>

#include "simcore/execution/application_run.h"
#include "simcore/execution/steady_loops.h"

namespace batchloop {

void ApplicationRun::StartAction(const RunContext& context, Cursor& cursor, const Op& op) {
  const uint32_t cohort = cursor.cohort;
  const Action& action = program_->ActionOf(op, cohort);
  if (action.kind == Action::Kind::kNothing) return;
  Cursor::Pending& pending = cursor.pending[op.scope];
  if (op.scope == kTrafficScope)
    traffic_.BeginTraffic(context.now(), action.kind == Action::Kind::kEngine);
  if (op.scope == kMessageScope) ranks_.BeginSending(cohort, context.now());
  const bool noted = program_->recorded && op.scope == kOwnScope;
  const double scale = op.noisy ? ranks_.NoiseOf(cohort) : 1;
  if (scale == 0) return;
  const double seconds = action.seconds * scale;
  if (action.kind == Action::Kind::kEngine || action.kind == Action::Kind::kMemory) {
    if (noted) NoteOwnWork(context, cursor, context.now());
    const Waiter waiter{index_, cohort, op.scope};
    if (action.kind == Action::Kind::kEngine) {
      pending.activities += StartInEngine(context, action, waiter, op.copies, scale);
    } else {
      const Cohort& ranks = CohortAt(cohort);
      context.engine().StartMemoryAccess(
          ranks_.SocketOf(cohort), ranks.kind->memory,
          {waiter, ResourceId{Raw(ranks.host)}, action.bytes * scale, seconds});
      ++pending.activities;
    }
    return;
  }
  const double end = StartTimed(context, cursor, action, seconds);
  if (noted) NoteOwnWork(context, cursor, end);
  pending.timers_until = std::max(pending.timers_until, end);
}

uint32_t ApplicationRun::StartInEngine(const RunContext& context, const Action& action,
                                       Waiter waiter, uint32_t copies, double scale) const {
  if (!relocation_) return context.engine().Start(action.work, waiter, copies, scale);
  uint32_t completions = 0;
  for (const WorkHandle& part : relocation_->InPlaceOf(action.work))
    completions += context.engine().Start(part, waiter, copies, scale);
  return completions;
}

double ApplicationRun::StartTimed(const RunContext& context, Cursor& cursor, const Action& action,
                                  double seconds) {
  const double now = context.now();
  const bool computes_on_gpus = action.kind == Action::Kind::kGpus;
  Cursor::Timed timed{&action, now, now + seconds};
  if (action.kind != Action::Kind::kTimer && program_->gpu_queue == GpuQueue::kShared) {
    Engine& engine = context.engine();
    const Cohort& rank = CohortAt(cursor.cohort);
    timed.end = computes_on_gpus
                    ? engine.QueueOnGpus(index_, rank, program_->gpus_per_node, seconds)
                    : engine.QueueOnGpuLinks(index_, rank, seconds);
    timed.start = timed.end - seconds;
    timed.in_shared_queue = true;
  } else if (computes_on_gpus && program_->gpu_queue == GpuQueue::kOwn) {
    double& free_at = own_gpus_free_at_[program_->NodeOf(cursor.cohort)];
    timed.start = std::max(now, free_at);
    timed.end = free_at = timed.start + seconds;
  }
  if (!timed.in_shared_queue && !program_->meters_gpus &&
      context.recorder.recording().usage_interval == 0)
    return timed.end;
  const auto over = [&](const Cursor::Timed& earlier) {
    if (earlier.end > now) return false;
    if (program_->meters_gpus) context.runtime.timers.erase(MeterTimer(cursor, earlier));
    return true;
  };
  cursor.timed.erase(std::remove_if(cursor.timed.begin(), cursor.timed.end(), over),
                     cursor.timed.end());
  cursor.timed.push_back(timed);
  if (program_->meters_gpus && computes_on_gpus && timed.end != kNever)
    context.runtime.timers.insert(MeterTimer(cursor, timed));
  return timed.end;
}

void ApplicationRun::ClearMeterTimers(const RunContext& context) const {
  if (!program_ || !program_->meters_gpus) return;
  for (const Cursor& cursor : cursors_) {
    for (const Cursor::Timed& timed : cursor.timed)
      context.runtime.timers.erase(MeterTimer(cursor, timed));
  }
}

void ApplicationRun::NoteOwnWork(const RunContext& context, const Cursor& cursor, double end) {
  const Cursor::Pending& own = cursor.pending[kOwnScope];
  ranks_.BeginWork(cursor.cohort, context.now(), end,
                   own.activities > 0 || own.timers_until > context.now());
}

void ApplicationRun::AddLoad(double time, Load& load) const {
  if (suspension_) return;
  // The work of its timers still names the nodes that it was prepared for.
  std::vector<double> of_others;
  if (relocation_) {
    ForEachNode(program_->nodes->team(TeamId::kAll).nodes, [&](uint32_t node) {
      of_others.push_back(std::exchange(load.busy_cores[node], 0));
    });
  }
  for (const Cursor& cursor : cursors_) {
    const auto add = [&](const Action& action, double elapsed) {
      if (action.work) action.work->AddLoad(elapsed, load);
      if (action.kind != Action::Kind::kGpus || load.busy_gpus.empty()) return;
      CohortAt(cursor.cohort).ForEachMember([&](ResourceId node) {
        load.busy_gpus[Raw(node)] += program_->gpus_per_node;
      });
    };
    if (cursor.skips_to != 0) {
      ForEachActionAt(*program_, cursor.SkippedLoop(*program_), cursor.cohort,
                      time - cursor.frames.back().anchor, add);
    }
    for (const auto& [action, start, end, in_shared_queue] : cursor.timed) {
      if (start <= time && time < end && !in_shared_queue) add(*action, time - start);
    }
  }
  if (!relocation_) return;
  auto cores = of_others.begin();
  ForEachNode(program_->nodes->team(TeamId::kAll).nodes,
              [&](uint32_t node) { std::swap(load.busy_cores[node], *cores++); });
  cores = of_others.begin();
  ForEachNode(nodes().team(TeamId::kAll).nodes,
              [&](uint32_t node) { load.busy_cores[node] += *cores++; });
}

}  // namespace batchloop
