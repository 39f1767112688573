#include <algorithm>

#include "simcore/policy/policies.h"
#include "simcore/policy/policy.h"

namespace batchloop {

namespace {

bool OpensQueue(const Event& event) {
  return event.trigger && !std::holds_alternative<SchedulingPoint>(event.what) &&
         !std::holds_alternative<ResizeRequested>(event.what) &&
         !std::holds_alternative<JobResized>(event.what) &&
         !std::holds_alternative<JobStarted>(event.what);
}

void Grow(JobIndex index, ClusterView& view) {
  const ClusterView::Job& job = view.job(index);
  const auto size = static_cast<uint32_t>(
      std::min<uint64_t>(job.request->nodes.max, job.nodes.size() + view.RoomToGrow(index)));
  if (size > job.nodes.size()) view.Resize(index, size);
}

// The policy of ElastiSim's example project.
class FcfsGrow final : public Policy {
  bool resizes_at_points() const override { return true; }

  void Schedule(const StepReply& reply, ClusterView& view) override {
    if (std::any_of(reply.events.begin(), reply.events.end(), OpensQueue)) StartInOrder(view);
    for (const Event& event : reply.events) {
      if (const auto* point = std::get_if<SchedulingPoint>(&event.what)) Grow(point->job, view);
      if (const auto* request = std::get_if<ResizeRequested>(&event.what)) {
        GrantIfPossible(*request, view);
      }
    }
  }
};

}  // namespace

std::unique_ptr<Policy> MakeFcfsGrow(Parameters& /*none*/) { return std::make_unique<FcfsGrow>(); }

}  // namespace batchloop
