#include "simcore/policy/policies.h"
#include "simcore/policy/policy.h"

namespace batchloop {

namespace {

// When the blocked head of the queue can start at the latest, and the nodes that it leaves over.
struct Reservation {
  double shadow_time = kNever;
  uint64_t spare_nodes = 0;
};

Reservation Reserve(const JobRequest& head, const ClusterView& view) {
  const uint32_t gpus = head.gpus_per_node.min;
  uint64_t free = view.FreeNodes(gpus);
  Reservation reservation;
  for (const auto& [key, nodes] : view.running()) {
    const auto [limit, job] = key;
    if (free >= head.nodes.min && limit > reservation.shadow_time) break;
    free += gpus == 0 ? nodes : view.NodesOf(job, gpus);
    reservation.shadow_time = limit;
  }
  reservation.spare_nodes = free - head.nodes.min;
  return reservation;
}

void Backfill(JobIndex head, ClusterView& view) {
  const auto fits_now = [&view](JobQueue::Need need) { return need.nodes <= view.FreeNodes(); };
  if (!view.queue().FirstAfter(head, fits_now)) return;

  Reservation reservation = Reserve(*view.job(head).request, view);
  const auto ends_in_time = [&](double walltime) {
    return walltime != kNever && view.now() + walltime <= reservation.shadow_time;
  };
  const auto suits = [&](JobQueue::Need need) {
    return fits_now(need) && (ends_in_time(need.walltime) || need.nodes <= reservation.spare_nodes);
  };
  for (auto next = view.queue().FirstAfter(head, suits); next;
       next = view.queue().FirstAfter(*next, suits)) {
    const JobRequest& request = *view.job(*next).request;
    if (view.FreeNodes(request.gpus_per_node.min) < request.nodes.min) continue;
    if (!ends_in_time(request.walltime)) reservation.spare_nodes -= request.nodes.min;
    view.Start(*next, request.nodes.min);
  }
}

class Easy final : public Policy {
  void Schedule(const StepReply& reply, ClusterView& view) override {
    ScheduleFirstComeFirstServed(reply, view);
    if (const std::optional<JobIndex> head = view.queue().Head()) Backfill(*head, view);
  }
};

}  // namespace

std::unique_ptr<Scheduler> MakeEasy() { return std::make_unique<Easy>(); }

}  // namespace batchloop
