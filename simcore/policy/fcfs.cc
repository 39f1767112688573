#include "simcore/policy/policies.h"
#include "simcore/scheduling/policy.h"

namespace batchloop {

namespace {

class Fcfs final : public Policy {
  void Schedule(const StepReply& reply, ClusterView& view) override {
    AmidRequests(reply, view, StartInOrder);
  }
};

}  // namespace

std::unique_ptr<Policy> MakeFcfs(Parameters& /*none*/) { return std::make_unique<Fcfs>(); }

}  // namespace batchloop
