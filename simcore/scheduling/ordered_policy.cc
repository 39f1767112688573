#include "simcore/scheduling/ordered_policy.h"

#include <algorithm>

#include "simcore/scheduling/backfill.h"

namespace batchloop {

void OrderedPolicy::Schedule(const StepReply& reply, ClusterView& view) {
  AmidRequests(reply, view, [this](ClusterView& same) { StartByKey(same); });
  EndPass(view);
}

void OrderedPolicy::StartByKey(ClusterView& view) {
  BeginPass(view);
  if (held_ && view.queue().Contains(*held_)) {
    if (!StartIfItFits(*held_, view)) return backfills_ ? BackfillAround(*held_, view) : void();
    NoteStart(*held_, view);
  }
  held_.reset();
  if (!holds_ && view.queue().Least().nodes > view.MostNodes()) return;
  heap_.clear();
  for (const JobIndex job : view.queue().First(SIZE_MAX))
    heap_.emplace_back(KeyOf(view.job(job), view.now()), job);
  std::make_heap(heap_.begin(), heap_.end(), std::greater());
  std::optional<Reservation> reservation;
  while (!heap_.empty()) {
    std::pop_heap(heap_.begin(), heap_.end(), std::greater());
    const auto [key, job] = heap_.back();
    if (const double present = KeyOf(view.job(job), view.now()); present > key) {
      heap_.back().first = present;
      std::push_heap(heap_.begin(), heap_.end(), std::greater());
      continue;
    }
    heap_.pop_back();
    if (reservation ? reservation->Backfill(job, view) : StartIfItFits(job, view)) {
      NoteStart(job, view);
    } else if (holds_) {
      held_ = job;
      return backfills_ ? BackfillAround(job, view) : void();
    } else if (!backfills_) {
      return;
    } else if (!reservation) {
      PromisePowerTo(job, view);
      const Reservation& promise = reservation.emplace(job, view);
      std::erase_if(heap_, [&](const auto& entry) {
        return !promise.Admits(
            {view.job(entry.second).request->nodes.min, view.job(entry.second).seconds}, view);
      });
      std::make_heap(heap_.begin(), heap_.end(), std::greater());
    }
  }
}

}  // namespace batchloop
