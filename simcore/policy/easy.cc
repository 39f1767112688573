#include "simcore/policy/policies.h"
#include "simcore/scheduling/backfill.h"

namespace batchloop {

namespace {

class Easy final : public Policy {
  void Schedule(const StepReply& reply, ClusterView& view) override {
    AmidRequests(reply, view, StartInOrder);
    BackfillInOrder(view);
  }
};

}  // namespace

std::unique_ptr<Policy> MakeEasy(Parameters& /*none*/) { return std::make_unique<Easy>(); }

}  // namespace batchloop
