#pragma once

#include <functional>

#include "clients/cli/interrupts.h"
#include "simcore/local/local_simulation.h"
#include "simcore/model/status.h"

namespace batchloop {

// A simulation as `batchloop run` hands it to a scheduler. It notes how far the run has come, and
// if it is in this process, it gives up a long step at Ctrl-C.
class WatchedSimulation final : public Simulation {
 public:
  explicit WatchedSimulation(Simulation& simulation)
      : simulation_(simulation), local_(dynamic_cast<LocalSimulation*>(&simulation)) {}

  bool has_begun() const { return has_begun_; }
  // Whether the last step has waited for its server in vain.
  bool has_lost_server() const { return has_lost_server_; }
  // Only for a simulation in this process.
  void ShowRepliesTo(std::function<void(const StepReply&)> observer) {
    observer_ = std::move(observer);
  }

  absl::Status Step(std::span<const Decision> decisions, double until, StepReply& reply) override {
    has_begun_ = true;
    if (local_ == nullptr) {
      absl::Status status = simulation_.Step(decisions, until, reply);
      has_lost_server_ = absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status);
      return status;
    }
    RETURN_IF_ERROR(local_->Begin(decisions, until));
    ASSIGN_OR_RETURN(const bool ended, local_->Continue({IsInterrupted}, reply));
    if (!ended) return CheckInterrupt();
    if (observer_) observer_(reply);
    return absl::OkStatus();
  }

  const SimulationInfo& info() const override { return simulation_.info(); }
  absl::StatusOr<SimulationState> GetState() override { return simulation_.GetState(); }
  absl::StatusOr<WaitReason> WhyWaiting(JobIndex job) override {
    return simulation_.WhyWaiting(job);
  }
  absl::StatusOr<Summary> WriteResults(ResultSink& sink) override {
    return simulation_.WriteResults(sink);
  }
  void WriteEarlyTo(ResultSink& sink) override { simulation_.WriteEarlyTo(sink); }
  absl::Status Reset(const Episode& episode) override { return simulation_.Reset(episode); }
  absl::StatusOr<std::unique_ptr<Simulation>> Fork() override { return simulation_.Fork(); }

 private:
  Simulation& simulation_;
  LocalSimulation* local_;  // null on a server
  std::function<void(const StepReply&)> observer_;
  bool has_begun_ = false;
  bool has_lost_server_ = false;
};

}  // namespace batchloop
