#include "simcore/policy/decision_time.h"

namespace batchloop {

namespace {

class SlowScheduler final : public Scheduler {
 public:
  SlowScheduler(std::unique_ptr<Scheduler> scheduler, double seconds)
      : scheduler_(std::move(scheduler)), seconds_(seconds) {}

  void Begin(const SimulationInfo& info, std::vector<Decision>& decisions) override {
    scheduler_->Begin(info, decisions);
  }

  void Decide(const StepReply& reply, std::vector<Decision>& decisions) override {
    const auto before = static_cast<ptrdiff_t>(decisions.size());
    scheduler_->Decide(reply, decisions);
    if (decisions.begin() + before != decisions.end())
      decisions.insert(decisions.begin() + before, TakeTime{seconds_});
  }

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
