#include "simcore/policy/policies.h"
#include "simcore/policy/policy.h"

namespace batchloop {

namespace {

class Fcfs final : public Policy {
  void Schedule(const StepReply& reply, ClusterView& view) override {
    ScheduleFirstComeFirstServed(reply, view);
  }
};

}  // namespace

std::unique_ptr<Scheduler> MakeFcfs() { return std::make_unique<Fcfs>(); }

}  // namespace batchloop
