#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "simcore/execution/checkpoint_clock.h"
#include "simcore/execution/compiler.h"
#include "simcore/execution/cursor.h"
#include "simcore/execution/execution.h"
#include "simcore/execution/rank_tracker.h"
#include "simcore/execution/relocation.h"
#include "simcore/execution/traffic_tally.h"

namespace batchloop {

// A job that runs an application. The application is compiled into a program for each allocation,
// and each cohort runs that program with a cursor of its own until it has to wait: for a timer, for
// the engine, for other cohorts, or at a gate for the scheduler.
class ApplicationRun final : public Execution {
 public:
  // It saves a checkpoint each `checkpoint_every` seconds of its work; with 0, only those that the
  // application asks for.
  ApplicationRun(const ExecutionStart& start, double checkpoint_every)
      : index_(start.index),
        job_(&start.job),
        arguments_(start.arguments),
        throttle_(start.throttle),
        saved_(start.checkpoint.position),
        checkpoints_(checkpoint_every),
        position_(saved_),
        ranks_(start.job, start.seed) {}

  std::unique_ptr<Execution> Clone() const override {
    return std::make_unique<ApplicationRun>(*this);
  }

  State state() const override { return state_; }
  uint32_t requested_nodes() const override {
    return state_ == State::kRequesting ? requested_nodes_ : 0;
  }
  double Progress(double now) const override { return ProgressAt(Reached(now)); }
  Checkpoint SaveCheckpoint(double now) const override;
  double UnsavedSeconds(double now) const override;

  void Begin(const RunContext& context, const Allocation& held) override;
  void Resume(const RunContext& context, const Allocation& held, bool resize_pending) override;
  void OnTimer(const RunContext& context, uint32_t cohort) override;
  void OnCompletion(const RunContext& context, Waiter waiter) override;
  void Suspend(const RunContext& context) override;
  // On other nodes, the program goes on through a Relocation until it can be compiled again.
  void Unsuspend(const RunContext& context, const Allocation& held) override;
  bool FinishInTime(const RunContext& context, double allowed_seconds) override;
  NetworkUse Abandon(const RunContext& context) override;

  void StopAtNextPoint(const RunContext& context) override;
  void SetArguments(const RunContext& context, const Named<double>& arguments) override;
  // A throttle holds from the first iteration that no rank has begun. All ranks pause before that.
  void SetThrottle(const RunContext& context, const Throttle& throttle) override;

  void AddLoad(double time, Load& load) const override;

 private:
  // What a suspended job had under way in the engine.
  struct Suspension {
    double since = 0;
    std::vector<UnfinishedWork> activities;
    std::vector<MemorySharing::Unfinished> accesses;
  };

  // The time of the job's own clock, which stands still while it is suspended.
  double OwnTime(double now) const { return suspension_ ? suspension_->since : now; }
  // Where the job is now. After a move, that is not where its program was compiled for.
  const Placement& nodes() const { return relocation_ ? relocation_->nodes() : *program_->nodes; }
  const Cohort& CohortAt(uint32_t index) const {
    return relocation_ ? relocation_->cohort(index) : program_->placement->cohorts[index];
  }
  FormulaScope ScopeOf(const Allocation& held) const;

  uint32_t phases() const { return static_cast<uint32_t>(phase_counts_.size()); }
  // The first iteration that some rank has yet to finish.
  Position Reached(double now) const;
  // Those of the rank that is furthest behind. `time` is on the job's own clock.
  Milestones MilestonesAt(double time) const;
  // The part of all iterations that come before `position`, unless the job hides that.
  double ProgressAt(Position position) const;
  // It must come before the cohorts move on, so that a checkpoint needs no timer of its own.
  void SaveIfDue(double now) {
    if (const std::optional<double> time = checkpoints_.TakeLastBefore(now)) {
      saved_ = Reached(*time);
      saved_at_ = MilestonesAt(*time).iteration;
    }
  }
  // Records the time that the phases of a resize have taken, if it is in those.
  void EndResizePhases(const RunContext& context);

  // Compiles the application for `held`, and runs it from `position_`.
  void EnterProgram(const RunContext& context, const Allocation& held, Entry entry, bool rewires);
  void RunReady(const RunContext& context);

  // These are in application_actions.cc.
  void StartAction(const RunContext& context, Cursor& cursor, const Op& op);
  // Returns how many completions will follow.
  uint32_t StartInEngine(const RunContext& context, const Action& action, Waiter waiter,
                         uint32_t copies, double scale) const;
  // Starts an action that the engine does not time, or queues it, and returns its end.
  double StartTimed(const RunContext& context, Cursor& cursor, const Action& action,
                    double seconds);
  // The ends of work on metered GPUs are timers that wake nobody.
  Timer MeterTimer(const Cursor& cursor, const Cursor::Timed& timed) const {
    return {timed.end, index_, Timer::kJobEnd - 1 - cursor.cohort};
  }
  void ClearMeterTimers(const RunContext& context) const;
  void NoteOwnWork(const RunContext& context, const Cursor& cursor, double end);

  // These return whether the cohort can go on to its next operation at once.
  bool Execute(const RunContext& context, Cursor& cursor);
  bool Wait(const RunContext& context, Cursor& cursor, uint32_t scope);
  bool SleepUntil(const RunContext& context, Cursor& cursor, double time);
  bool Meet(TeamId team);
  // Once all cohorts have halted, the run is in `state`.
  bool Halt(const RunContext& context, Cursor& cursor, Position position, State state);
  bool PassGate(const RunContext& context, Cursor& cursor, const Loop& loop);
  bool EnterBody(const RunContext& context, Cursor& cursor, const Loop& loop);

  // Whether the job asks for another size before the iteration at `position`.
  bool Requests(const RunContext& context, Position position);
  uint32_t SizeWantedAt(const RunContext& context, Position position) const;

  // All cohorts will wait for each other before the first iteration that none has begun, and the
  // application is then compiled again.
  void PauseToRecompile(const RunContext& context);

  // The steps of Unsuspend(), in application_suspension.cc.
  bool Relocate(const RunContext& context, const Allocation& held, Suspension& suspension);
  bool RetakeTrees(const RunContext& context, const Allocation& held) const;
  void RejoinSharedGpuQueues(const RunContext& context);

  void ClearTimer(const RunContext& context, Cursor& cursor);
  bool RecordTask(const RunContext& context, uint32_t cohort, const Task& task, double end,
                  double seconds) const;

  // The rest is in application_skips.cc.

  // Whether the rest of the loop can be skipped in one go, from this iteration on.
  bool NeedsNoStop(const RunContext& context, const Loop& loop, uint64_t iteration) const;
  void RetimeSkip(const RunContext& context, Cursor& cursor);
  void EndSkip(const RunContext& context, Cursor& cursor);
  // Tallies the skipped iterations before `iteration`, and records the tasks that end by `until`.
  void AccountForSkip(const RunContext& context, Cursor& cursor, uint64_t iteration, double until);
  void RecordSkippedTasks(const RunContext& context, Cursor& cursor, double until) const;

  JobIndex index_;
  const Job* job_;
  Named<double> arguments_;
  Throttle throttle_;
  absl::InlinedVector<uint64_t, 2> phase_counts_;  // iterations, fixed when the job starts
  Position saved_;       // where it began, or had got to at its last periodic checkpoint
  double saved_at_ = 0;  // when it came there
  CheckpointClock checkpoints_;
  Position position_;  // of the stop that cohorts are halting at, or of the last one
  State state_ = State::kRunning;

  bool needs_recompiling_ = false;    // Set when its arguments or throttle change, or it moves.
  bool stop_wanted_ = false;          // If true, no skip may pass a gate.
  std::optional<Position> pause_at_;  // Where the cohorts wait for each other to be recompiled.
  // From a resize until the last cohort has come to the main phases again.
  double resizing_since_ = kNever;
  uint32_t cohorts_resizing_ = 0;
  // The first cohort to reach an evolving request evaluates it for all.
  std::optional<Position> last_evaluated_;
  uint32_t requested_nodes_ = 0;

  std::shared_ptr<const Program> program_;
  absl::InlinedVector<Cursor, 1> cursors_;  // by cohort; most applications have one
  absl::InlinedVector<uint32_t, 4> ready_;  // the cohorts that can go on; the last goes first
  std::array<uint32_t, 2> arrived_{};       // the cohorts at the present meeting of each team
  uint32_t halted_ = 0;                     // the cohorts at the gate or at the end
  RankTracker ranks_;
  TrafficTally traffic_;
  std::vector<double> own_gpus_free_at_;          // by node, with GpuQueue::kOwn
  std::shared_ptr<const Relocation> relocation_;  // null unless it has moved since it was compiled
  std::shared_ptr<const Suspension> suspension_;  // null unless it is suspended
};

}  // namespace batchloop
