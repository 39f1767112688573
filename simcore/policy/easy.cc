#include "simcore/policy/backfill.h"
#include "simcore/policy/policies.h"

namespace batchloop {

void BackfillInOrder(ClusterView& view) {
  const std::optional<JobIndex> head = view.queue().Head();
  const auto fits_now = [&view](JobQueue::Need need) { return need.nodes <= view.FreeNodes(); };
  if (!head || !view.queue().FirstAfter(*head, fits_now)) return;
  Reservation reservation(*head, view);
  const auto suits = [&](JobQueue::Need need) { return reservation.Admits(need, view); };
  for (auto next = view.queue().FirstAfter(*head, suits); next;
       next = view.queue().FirstAfter(*next, suits))
    reservation.Backfill(*next, view);
}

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
