#include "clients/cpp/resumed_simulation.h"

#include "simcore/model/status.h"

namespace batchloop {

namespace {

class ResumedSimulation final : public RemoteSimulation {
 public:
  ResumedSimulation(Client client, std::unique_ptr<RemoteSimulation> real,
                    std::unique_ptr<RemoteSimulation> stand_in, uint64_t steps)
      : client_(std::move(client)),
        real_(std::move(real)),
        stand_in_(std::move(stand_in)),
        steps_left_(steps) {}
  ResumedSimulation(const ResumedSimulation&) = delete;
  ResumedSimulation& operator=(const ResumedSimulation&) = delete;
  ~ResumedSimulation() override { DropStandIn(); }

  const std::string& id() const override { return real_->id(); }
  bool journaled() const override { return real_->journaled(); }
  const SimulationInfo& info() const override { return real_->info(); }

  absl::Status Step(std::span<const Decision> decisions, double until, StepReply& reply) override {
    if (!stand_in_) return real_->Step(decisions, until, reply);
    if (steps_left_ == 0) return Astray();
    RETURN_IF_ERROR(stand_in_->Step(decisions, until, reply));
    if (--steps_left_ > 0) return absl::OkStatus();
    // The server answers a step again only if it is the same, and finishes one that had paused.
    StepReply told;
    const absl::Status repeated = real_->Step(decisions, until, told);
    if (ReasonOf(repeated) == Reason::kStepNumber) return Astray();
    RETURN_IF_ERROR(repeated);
    ASSIGN_OR_RETURN(const SimulationState reached, stand_in_->GetState());
    ASSIGN_OR_RETURN(const SimulationState stored, real_->GetState());
    if (told != reply || reached != stored) return Astray();
    DropStandIn();
    return absl::OkStatus();
  }

  absl::StatusOr<SimulationState> GetState() override { return Current().GetState(); }
  absl::StatusOr<WaitReason> WhyWaiting(JobIndex job) override { return Current().WhyWaiting(job); }
  absl::StatusOr<Summary> WriteResults(ResultSink& sink) override {
    if (stand_in_) return Astray();
    return real_->WriteResults(sink);
  }
  absl::Status Reset(const Episode& episode) override {
    DropStandIn();
    return real_->Reset(episode);
  }
  absl::StatusOr<std::unique_ptr<Simulation>> Fork() override { return Current().Fork(); }
  absl::StatusOr<std::unique_ptr<RemoteSimulation>> ForkAs(const CreateOptions& options) override {
    return Current().ForkAs(options);
  }

 private:
  RemoteSimulation& Current() { return stand_in_ ? *stand_in_ : *real_; }

  void DropStandIn() {
    if (stand_in_) client_.Delete(stand_in_->id()).IgnoreError();
    stand_in_.reset();
  }

  absl::Status Astray() const {
    return BadInput(
        "the scheduler does not repeat the steps that {} has taken; expected the one that began "
        "it, with the same flags",
        id());
  }

  Client client_;
  std::unique_ptr<RemoteSimulation> real_;
  std::unique_ptr<RemoteSimulation> stand_in_;
  uint64_t steps_left_;
};

}  // namespace

std::unique_ptr<RemoteSimulation> MakeResumedSimulation(Client client,
                                                        std::unique_ptr<RemoteSimulation> real,
                                                        std::unique_ptr<RemoteSimulation> stand_in,
                                                        uint64_t steps) {
  return std::make_unique<ResumedSimulation>(std::move(client), std::move(real),
                                             std::move(stand_in), steps);
}

}  // namespace batchloop
