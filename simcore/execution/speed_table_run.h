#pragma once

#include <memory>
#include <optional>

#include "simcore/execution/execution.h"

namespace batchloop {

// A job whose speed on each allocation comes from a table of measured times. It keeps the part of
// its work that is done, so no change of its allocation loses or gains any. It needs no engine, and
// has one timer: for its end, or for the scheduling point at which it is to stop.
class SpeedTableRun final : public Execution {
 public:
  // It saves a checkpoint each `checkpoint_every` seconds of its work; with 0, never.
  SpeedTableRun(const ExecutionStart& start, double checkpoint_every)
      : index_(start.index),
        job_(&start.job),
        checkpoint_every_(checkpoint_every),
        from_(start.checkpoint) {}

  std::unique_ptr<Execution> Clone() const override {
    return std::make_unique<SpeedTableRun>(*this);
  }

  State state() const override { return state_; }
  double Progress(double now) const override { return ProgressToTell(At(now).done); }
  Checkpoint SaveCheckpoint(double now) const override;
  double UnsavedSeconds(double now) const override;

  void Begin(const RunContext& context, const Allocation& held) override;
  void Resume(const RunContext& context, const Allocation& held, bool resize_pending) override;
  void OnTimer(const RunContext& context, uint32_t cohort) override;
  void Suspend(const RunContext& context) override;
  void Unsuspend(const RunContext& context, const Allocation& held) override;
  bool FinishInTime(const RunContext& context, double allowed_seconds) override;
  NetworkUse Abandon(const RunContext& context) override;
  void StopAtNextPoint(const RunContext& context) override;

  std::optional<double> ConstantCpuLoad() const override { return 1; }

 private:
  // How far the job is at some time.
  struct Advance {
    double time = 0;
    double worked = 0;  // seconds, in this attempt
    double done = 0;    // the part of its work, from 0 to 1
    double saved = 0;   // the part that its last checkpoint has
  };

  Advance At(double now) const;
  // In seconds of work, or 0 for none.
  double LastCheckpointBy(double worked, double now) const;
  double End() const { return since_.time + (1 - since_.done) * seconds_; }
  // The true part would tell a scheduler the run time, so this is the part of the job's estimate.
  double ProgressToTell(double done) const;
  // In seconds of work.
  double PointAfter(double worked) const;

  void TakeSpeedOf(const RunContext& context, const Allocation& held);
  void SetTimer(const RunContext& context, bool may_stop_now);
  void ClearTimer(const RunContext& context);

  JobIndex index_;
  const Job* job_;
  double checkpoint_every_;
  Checkpoint from_;  // Its `seconds` are those of the job's slowest size.
  double slowest_seconds_ = 0;

  Allocation held_;
  double seconds_ = 0;  // that all its work would take on `held_`
  // When it took up that speed, or was suspended. All times follow from it, so that stopping at a
  // scheduling point changes none.
  Advance since_;
  bool is_suspended_ = false;

  State state_ = State::kRunning;
  bool stop_wanted_ = false;
  double last_point_ = 0;       // in seconds of work
  double next_point_ = kNever;  // that its timer is for
  double timer_ = kNever;
};

}  // namespace batchloop
