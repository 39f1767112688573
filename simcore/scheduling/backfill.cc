#include "simcore/scheduling/backfill.h"

#include <queue>

namespace batchloop {

namespace {

// In a mixed view, a job that has ended by this time cannot delay the blocked one.
double MixedShadowTime(JobIndex blocked, ClusterView& view) {
  const double time = view.promise().shadow_time();
  return view.is_capped() ? std::max(time, view.PowerPromisedAt(blocked)) : time;
}

// Backfills a mixed view. It looks only at the jobs whose demand has room.
class DemandWalk {
 public:
  DemandWalk(JobIndex blocked, ClusterView& view) : blocked_(blocked), view_(view) {}

  void Run() {
    const Demands& demands = view_.demands();
    for (const uint32_t index : demands.waiting()) {
      const Demands::Family& family = demands.families()[index];
      for (const auto& [size, id] : family.waiting) {
        if (view_.MostFitting(family) < size) break;
        PushNext(demands.queue(id), demands.queue(id).jobs.begin(), kNever);
      }
    }
    Reservation reservation(blocked_, view_);
    while (!candidates_.empty()) {
      auto [job, too_long] = candidates_.top();
      candidates_.pop();
      const double seconds = view_.job(job).seconds;
      const Demands::Queue& queue = view_.demands().queue(view_.job(job).demand->id);
      // Where one job has failed, a longer one will too, unless a reservation is its own.
      if (!reservation.Backfill(job, view_) && view_.reservations().empty())
        too_long = std::min(too_long, seconds);
      PushNext(queue, queue.jobs.upper_bound(job), too_long);
    }
  }

 private:
  using Candidate = std::pair<JobIndex, double>;
  using Place = absl::btree_map<JobIndex, double>::const_iterator;

  void PushNext(const Demands::Queue& queue, Place from, double too_long) {
    if (from == queue.jobs.end()) return;
    const JobDemand& demand = *queue.demand;
    // While nothing fits, the promise need not be worked out.
    if (!has_promise_ && !view_.Fits(demand)) return;
    has_promise_ = true;
    NodePromise& promise = view_.promise();
    promise.Renew(blocked_, view_);
    const double shadow_time = MixedShadowTime(blocked_, view_);
    const auto is_short = [&](double seconds) { return EndsBy(shadow_time, seconds, view_); };
    const bool may_be_long = promise.AllowsLongJobOf(demand, view_);
    if (!may_be_long && !(is_short(queue.shortest) && view_.Fits(demand))) return;
    const auto next = std::find_if(from, queue.jobs.end(), [&](const auto& entry) {
      const auto [job, seconds] = entry;
      // A job without a planned end ignores maintenance, and so may start where others cannot.
      return job != blocked_ && (may_be_long || is_short(seconds)) &&
             (seconds < too_long || seconds == kNever);
    });
    if (next != queue.jobs.end()) candidates_.emplace(next->first, too_long);
  }

  JobIndex blocked_;
  ClusterView& view_;
  bool has_promise_ = false;
  // The next job of each demand, and the least planned time with which one has failed.
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates_;
};

}  // namespace

bool HasOvertakenForGood(JobIndex running, JobIndex blocked, const ClusterView& view) {
  return running > blocked && view.job(running).limit == kNever;
}

Reservation::Reservation(JobIndex blocked, const ClusterView& view)
    : blocked_(blocked), shadow_time_(view.PowerPromisedAt(blocked)) {
  if (view.is_mixed()) return;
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
    shadow_time_ = std::max({limit, view.now(), view.PowerPromisedAt(blocked)});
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

// A job that lasts past the shadow time gets the nodes where it does no harm, and then spare ones.
bool Reservation::BackfillOnMixedNodes(JobIndex job, ClusterView& view) const {
  if (!view.Fits(job)) return false;
  NodePromise& promise = view.promise();
  promise.Renew(blocked_, view);
  const JobDemand& demand = *view.job(job).demand;
  if (EndsBy(MixedShadowTime(blocked_, view), view.job(job).seconds, view)) {
    view.Start(job, demand.size);
    return true;
  }
  if (!promise.AllowsLongJobOf(demand, view)) return false;
  const auto choose = [&](uint32_t count, bool harmful) {
    const NodeSet open = view.Find(
        job, demand.claim, view.EndIfStarted(job), view.CandidatesFor(count), [&](uint32_t node) {
          return promise.IsHarmedBy(demand.claim, node, view.rooms()) == harmful;
        });
    return view.Choose(job, open, count);
  };
  NodeList nodes = choose(demand.size, false);
  const uint32_t missing = demand.size - nodes.size();
  if (missing > promise.spare_nodes()) return false;
  if (missing > 0) nodes.Append(choose(missing, true));
  view.StartOnChosen(job, std::move(nodes));
  return true;
}

bool Reservation::Backfill(JobIndex job, ClusterView& view) {
  if (view.is_mixed()) return BackfillOnMixedNodes(job, view);
  const uint32_t size = view.job(job).request->nodes.min;
  const double seconds = view.job(job).seconds;
  if (!Admits({size, seconds}, view) || view.FreeFor(job) < size) return false;
  if (!EndsBy(shadow_time_, seconds, view)) spare_nodes_ -= size;
  view.Start(job, size);
  return true;
}

void PromisePowerTo(JobIndex blocked, ClusterView& view) {
  if (!view.is_capped()) return;
  if (view.is_mixed()) view.promise().Renew(blocked, view);
  view.PromisePower(blocked, view.is_mixed() ? view.promise().shadow_time()
                                             : Reservation(blocked, view).shadow_time());
}

void BackfillAround(JobIndex blocked, ClusterView& view) {
  PromisePowerTo(blocked, view);
  if (view.queue().Least().nodes > view.MostNodes()) return;
  if (view.is_mixed()) return DemandWalk(blocked, view).Run();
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
