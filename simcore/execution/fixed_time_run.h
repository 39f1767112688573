#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "simcore/execution/execution.h"

namespace batchloop {

// A job that holds its nodes for a given time, as those of a log do. It has no scheduling points.
class FixedTimeRun final : public Execution {
 public:
  // It saves a checkpoint each `checkpoint_every` seconds of its work; with 0, never.
  FixedTimeRun(const ExecutionStart& start, double checkpoint_every)
      : job_(&start.job), from_(start.checkpoint), checkpoint_every_(checkpoint_every) {}

  std::unique_ptr<Execution> Clone() const override {
    return std::make_unique<FixedTimeRun>(*this);
  }

  double PlannedSeconds() const override { return job_->run_time - from_.seconds; }
  // Its true progress would tell a scheduler the run time, which no real one knows.
  double Progress(double /*now*/) const override { return from_.progress; }
  Checkpoint SaveCheckpoint(double now) const override;
  double UnsavedSeconds(double now) const override;

  void Begin(const RunContext& context, const Allocation& /*held*/) override {
    began_ = context.now();
  }
  void Suspend(const RunContext& context) override { suspended_at_ = context.now(); }
  void Unsuspend(const RunContext& context, const Allocation& /*held*/) override {
    began_ += context.now() - std::exchange(suspended_at_, kNever);
  }
  bool FinishInTime(const RunContext& /*context*/, double allowed_seconds) override {
    return PlannedSeconds() <= allowed_seconds;
  }

  std::optional<double> ConstantCpuLoad() const override { return job_->busy ? 1 : 0; }

 private:
  const Job* job_;
  Checkpoint from_;
  double checkpoint_every_;
  double began_ = 0;  // Each suspension makes it later by its length.
  double suspended_at_ = kNever;
};

}  // namespace batchloop
