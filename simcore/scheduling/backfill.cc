#include "simcore/scheduling/backfill.h"

namespace batchloop {

bool HasOvertakenForGood(JobIndex running, JobIndex blocked, const ClusterView& view) {
  return running > blocked && view.job(running).limit == kNever;
}

Reservation::Reservation(JobIndex blocked, const ClusterView& view) : shadow_time_(view.now()) {
  const ClusterView::Job& head = view.job(blocked);
  const uint32_t gpus = head.request->gpus_per_node.min;
  const uint32_t need = head.request->nodes.min;
  const bool all_count = gpus == 0 && view.out_of_service().empty();
  uint64_t free = view.FreeNodes(gpus);
  uint64_t spare_in_use = 0;
  for (const auto& [key, nodes] : view.running()) {
    const auto [limit, job] = key;
    if (free >= need && ComesBefore(shadow_time_, limit)) break;
    const uint32_t returned = all_count ? nodes : view.NodesOf(job, gpus);
    free += returned;
    if (HasOvertakenForGood(job, blocked, view)) spare_in_use += returned;
    shadow_time_ = std::max(limit, view.now());
  }
  if (free < need) {
    // It waits for a repair, which may come at any time or never.
    shadow_time_ = kNever;
    free = need;
  }
  spare_nodes_ = free - std::min(free, need + spare_in_use);
  for (const Outage& window : view.maintenance()) {
    if (!ComesBefore(view.now(), window.start)) {
      if (shadow_time_ == kNever) shadow_time_ = window.end;
    } else if (head.seconds != kNever && ComesBefore(window.start, shadow_time_ + head.seconds) &&
               ComesBefore(shadow_time_, window.end)) {
      const uint32_t lost = window.nodes.size();
      if (lost > spare_nodes_) shadow_time_ = window.end;
      spare_nodes_ -= std::min<uint64_t>(lost, spare_nodes_);
    }
  }
}

bool Reservation::Backfill(JobIndex job, ClusterView& view) {
  const uint32_t size = view.job(job).request->nodes.min;
  const double seconds = view.job(job).seconds;
  if (!Admits({size, seconds}, view) || view.FreeFor(job) < size) return false;
  if (!EndsInTime(seconds, view)) spare_nodes_ -= size;
  view.Start(job, size);
  return true;
}

void BackfillAround(JobIndex blocked, ClusterView& view) {
  if (view.queue().Least().nodes > view.FreeNodes()) return;
  Reservation reservation(blocked, view);
  const auto suits = [&](JobQueue::Need need) { return reservation.Admits(need, view); };
  for (auto next = view.queue().Head(); next; next = view.queue().FirstAfter(*next, suits)) {
    if (*next != blocked) reservation.Backfill(*next, view);
  }
}

void BackfillInOrder(ClusterView& view) {
  if (const std::optional<JobIndex> head = view.queue().Head()) BackfillAround(*head, view);
}

}  // namespace batchloop
