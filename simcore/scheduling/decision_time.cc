#include "simcore/scheduling/decision_time.h"

namespace batchloop {

namespace {

class SlowScheduler final : public Scheduler {
 public:
  SlowScheduler(std::unique_ptr<Scheduler> scheduler, double seconds)
      : scheduler_(std::move(scheduler)), seconds_(seconds) {
    scheduler_->NoteDecisionTime(seconds);
  }

  absl::Status Suits(const SimulationInfo& info) const override { return scheduler_->Suits(info); }

  void Begin(const SimulationInfo& info, std::vector<Decision>& decisions) override {
    scheduler_->Begin(info, decisions);
  }

  void Decide(const StepReply& reply, std::vector<Decision>& decisions) override {
    if (reply.lapsed_decisions.empty()) {
      scheduler_->Decide(reply, decisions);
    } else {
      StepReply as_decided = reply;
      for (uint32_t& place : as_decided.lapsed_decisions) --place;
      scheduler_->Decide(as_decided, decisions);
    }
    if (!decisions.empty()) decisions.insert(decisions.begin(), TakeTime{seconds_});
  }

  std::vector<std::string> TakeWarnings() override { return scheduler_->TakeWarnings(); }

 private:
  std::unique_ptr<Scheduler> scheduler_;
  double seconds_;
};

}  // namespace

std::unique_ptr<Scheduler> WithDecisionTime(std::unique_ptr<Scheduler> scheduler, double seconds) {
  if (seconds == 0) return scheduler;
  return std::make_unique<SlowScheduler>(std::move(scheduler), seconds);
}

}  // namespace batchloop
