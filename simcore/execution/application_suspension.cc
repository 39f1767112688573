// How an ApplicationRun stops at any point of its program, and goes on there later.

#include <algorithm>
#include <functional>
#include <utility>

#include "simcore/execution/application_run.h"

namespace batchloop {

void ApplicationRun::Suspend(const RunContext& context) {
  if (!program_) return;  // Its start has failed, and so has the simulation.
  SaveIfDue(context.now());
  Engine& engine = context.engine();
  for (Cursor& cursor : cursors_) {
    // Its `wake` stays, to be shifted.
    context.runtime.timers.erase({cursor.wake, index_, cursor.cohort});
    if (cursor.skips_to != 0 && context.recorder.recording().task_times)
      RecordSkippedTasks(context, cursor, context.now());
    if (program_->gpu_queue == GpuQueue::kShared && job_->application->traits.gpus)
      engine.LeaveGpuQueues(index_, CohortAt(cursor.cohort));
  }
  ClearMeterTimers(context);
  context.trees.Release(index_);
  ranks_.LeaveSockets(context, index_);
  Suspension suspension{.since = context.now()};
  if (!program_->engine_work.empty()) suspension.activities = engine.Interrupt(index_);
  if (job_->application->traits.memory)
    suspension.accesses = engine.InterruptMemoryAccesses(index_);
  suspension_ = std::make_shared<const Suspension>(std::move(suspension));
}

void ApplicationRun::Unsuspend(const RunContext& context, const Allocation& held) {
  if (!suspension_) return;
  Suspension rest = *suspension_;
  const NodeList& before = nodes().team(TeamId::kAll).nodes;
  // A job can be suspended at the stop at which it was resized. Its program is then for another
  // size, and cannot be moved; going on from the stop compiles a new one.
  const bool moves =
      held.size() == before.size() && (held.nodes != before || held.links != nodes().layout);
  if (moves && !Relocate(context, held, rest)) return;
  const bool outdated =
      moves && (!relocation_->keeps_hardware() || job_->application->traits.links);
  if (!RetakeTrees(context, held) || outdated) PauseToRecompile(context);
  // The scheduler may have subscribed meanwhile.
  if (context.runtime.points_watched) StopAtNextPoint(context);
  suspension_ = nullptr;

  const TimeShift shift{rest.since, context.now()};
  traffic_.Shift(shift);
  checkpoints_.Shift(shift);
  saved_at_ = shift(saved_at_);
  resizing_since_ = shift(resizing_since_);
  for (double& free_at : own_gpus_free_at_) free_at = shift(free_at);
  for (Cursor& cursor : cursors_) cursor.Shift(*program_, shift);
  if (program_->gpu_queue == GpuQueue::kShared) RejoinSharedGpuQueues(context);
  for (const Cursor& cursor : cursors_) {
    Timers& timers = context.runtime.timers;
    if (cursor.wake != kNever) timers.insert({cursor.wake, index_, cursor.cohort});
    for (const Cursor::Timed& timed : cursor.timed) {
      if (program_->meters_gpus && timed.end > shift.now && timed.end != kNever)
        timers.insert(MeterTimer(cursor, timed));
    }
    const Cursor::Pending& own = cursor.pending[kOwnScope];
    const bool works = own.activities > 0 || own.timers_until > shift.now;
    ranks_.Shift(cursor.cohort, shift, works ? std::optional(own.timers_until) : std::nullopt);
  }

  ranks_.TakeSockets(context, index_, nodes(), program_->on_shares);
  for (const UnfinishedWork& activity : rest.activities) context.engine().Continue(activity);
  for (const MemorySharing::Unfinished& access : rest.accesses) {
    const Cohort& rank = CohortAt(access.waiter.cohort);
    context.engine().ContinueMemoryAccess(ranks_.SocketOf(access.waiter.cohort), rank.kind->memory,
                                          ResourceId{Raw(rank.host)}, access);
  }
}

// Returns false if that has failed the simulation.
bool ApplicationRun::Relocate(const RunContext& context, const Allocation& held,
                              Suspension& suspension) {
  absl::StatusOr<std::shared_ptr<const Relocation>> next =
      Relocation::Make(*program_, held, context.machine, context.engine());
  context.runtime.fault.Update(next.status());
  if (!next.ok()) return false;
  for (UnfinishedWork activity : std::exchange(suspension.activities, {})) {
    const std::vector<WorkHandle> parts =
        relocation_ ? std::vector{(*next)->InPlaceOf(activity.work, *relocation_)}
                    : (*next)->InPlaceOf(activity.work);
    cursors_[activity.waiter.cohort].pending[activity.waiter.scope].activities += parts.size() - 1;
    for (const WorkHandle& part : parts) {
      activity.work = part;
      suspension.activities.push_back(activity);
    }
  }
  relocation_ = *std::move(next);
  return true;
}

// Returns whether it has all the trees again that its program counts on.
bool ApplicationRun::RetakeTrees(const RunContext& context, const Allocation& held) const {
  bool has_all = true;
  for (const bool streaming : {false, true}) {
    if (program_->has_tree[streaming ? 1 : 0])
      has_all &= context.trees.Take(index_, context.machine, held.nodes, streaming).has_value();
  }
  return has_all;
}

void ApplicationRun::RejoinSharedGpuQueues(const RunContext& context) {
  const double now = context.now();
  std::vector<std::pair<Cursor*, Cursor::Timed>> turns;
  for (Cursor& cursor : cursors_) {
    const auto is_to_come = [now](const Cursor::Timed& timed) {
      return timed.in_shared_queue && timed.end > now;
    };
    const auto first =
        std::stable_partition(cursor.timed.begin(), cursor.timed.end(), std::not_fn(is_to_come));
    if (first == cursor.timed.end()) continue;
    for (auto timed = first; timed != cursor.timed.end(); ++timed)
      turns.emplace_back(&cursor, *timed);
    cursor.timed.erase(first, cursor.timed.end());
    // A task on GPUs has no other timers. The queue may be shorter now, so its end may be earlier.
    Cursor::Pending& own = cursor.pending[kOwnScope];
    if (cursor.wake == own.timers_until) cursor.wake = now;
    own.timers_until = now;
  }
  std::stable_sort(turns.begin(), turns.end(),
                   [](const auto& a, const auto& b) { return a.second.start < b.second.start; });
  for (const auto& [cursor, timed] : turns) {
    const double end =
        StartTimed(context, *cursor, *timed.action, timed.end - std::max(now, timed.start));
    double& until = cursor->pending[kOwnScope].timers_until;
    until = std::max(until, end);
  }
}

}  // namespace batchloop
