#include "simcore/scheduling/preemption.h"

#include <algorithm>
#include <tuple>

#include "simcore/model/instants.h"
#include "simcore/scheduling/room_trial.h"

namespace batchloop {

namespace {

struct Contender {
  double urgency = 0;
  bool is_suspended = false;
  double key = 0;
  JobIndex job{};
  bool is_new_victim = false;

  // Whether it comes after the other.
  bool operator<(const Contender& other) const {
    return std::tie(urgency, is_suspended, other.key, other.job) <
           std::tie(other.urgency, other.is_suspended, key, job);
  }
};

class Pass {
 public:
  Pass(Preemption preemption, PreemptionRules& rules, ClusterView& view)
      : suspends_(preemption == Preemption::kSuspend), rules_(rules), view_(view) {}

  NodeSet Run() {
    Survey();
    while (!contenders_.empty()) {
      std::pop_heap(contenders_.begin(), contenders_.end());
      const Contender next = contenders_.back();
      contenders_.pop_back();
      SpareThoseAsUrgentAs(next.urgency);
      next.is_suspended ? ServeSuspended(next) : ServeWaiting(next.job);
    }
    Withhold();
    return std::move(withheld_);
  }

 private:
  double UrgencyOf(JobIndex job) const { return rules_.UrgencyOf(view_.job(job), view_.now()); }

  void Survey() {
    if (view_.suspended().empty() && !view_.queue().Head()) return;
    double lowest = kNever;
    const auto note = [&](JobIndex job) {
      const double urgency = UrgencyOf(job);
      lowest = std::min(lowest, urgency);
      return urgency;
    };
    for (const auto& [key, nodes] : view_.running())
      running_.emplace_back(note(key.second), key.second);
    for (const auto& [job, kept] : view_.suspended())
      contenders_.push_back({note(job), true, 0, job});
    for (const JobIndex job : view_.queue().First(SIZE_MAX))
      contenders_.push_back({note(job), false, 0, job});
    std::erase_if(contenders_, [lowest](const Contender& one) {
      return !one.is_suspended && !ComesBefore(lowest, one.urgency);
    });
    if (contenders_.empty()) return;
    for (Contender& one : contenders_) {
      if (!one.is_suspended) one.key = rules_.KeyOf(view_.job(one.job), view_.now());
    }
    std::make_heap(contenders_.begin(), contenders_.end());
    std::sort(running_.begin(), running_.end(), [](const auto& a, const auto& b) {
      return std::tie(a.first, b.second) < std::tie(b.first, a.second);
    });
  }

  void SpareThoseAsUrgentAs(double urgency) {
    for (; !running_.empty() && !ComesBefore(running_.back().first, urgency); running_.pop_back()) {
      const ClusterView::Job& job = view_.job(running_.back().second);
      if (job.shares.empty()) spared_.Add(NodeSet(job.nodes));
    }
  }

  void ServeSuspended(const Contender& contender) {
    const JobIndex job = contender.job;
    const NodeSet nodes(view_.suspended().at(job).nodes);
    if (!contender.is_new_victim && !spared_.Overlaps(nodes) &&
        ((view_.CanResume(job) && rules_.CanRunWithout(job, {}, view_)) ||
         MakeRoom(job, nodes.size()))) {
      return view_.Resume(job);
    }
    // Others would else take its nodes one by one, and it would never have them all.
    to_withhold_.Add(nodes);
  }

  void ServeWaiting(JobIndex job) {
    const NodeSet& nodes = view_.is_mixed() ? view_.job(job).demand->nodes : view_.NodesWith(0);
    if (blocked_.Overlaps(nodes)) return;
    Withhold();
    if ((view_.Fits(job) && rules_.CanRunWithout(job, {}, view_)) ||
        MakeRoom(job, view_.job(job).request->nodes.min)) {
      return rules_.StartUrgent(job, view_);
    }
    blocked_.Add(nodes);
  }

  void Withhold() {
    if (!to_withhold_.empty()) withheld_.Add(view_.Withhold(std::exchange(to_withhold_, {})));
  }

  // Preempts the least urgent jobs, and of equal ones the newest, if that gives the job its nodes.
  bool MakeRoom(JobIndex job, uint32_t size) {
    if (running_.empty()) return false;
    for (const auto& [urgency, other] : running_) {
      if (suspends_) view_.PrepareToSuspend(other);
    }
    RoomTrial trial(job, view_);
    const NodeShare kept = suspends_ ? RoomTrial::kMemory : NodeShare{};
    std::vector<JobIndex> victims;
    const auto is_enough = [&] {
      return trial.fitting() >= size && rules_.CanRunWithout(job, victims, view_) &&
             view_.HasPowerWithout(job, victims);
    };
    for (auto other = running_.begin(); victims.empty() || !is_enough(); ++other) {
      if (other == running_.end()) return false;
      const ClusterView::Job& its = view_.job(other->second);
      if (its.nodes.empty() || (suspends_ && !view_.IsSettled(other->second))) continue;
      victims.push_back(other->second);
      trial.Vacate(other->second, NodeSet(its.nodes), kept);
    }
    // The last one was needed, and may have made earlier ones needless.
    for (size_t i = victims.size() - 1; i-- > 0;) {
      const JobIndex victim = victims[i];
      const NodeSet nodes(view_.job(victim).nodes);
      trial.Restore(victim, nodes, kept);
      victims.erase(victims.begin() + static_cast<ptrdiff_t>(i));
      if (is_enough()) continue;
      trial.Vacate(victim, nodes, kept);
      victims.insert(victims.begin() + static_cast<ptrdiff_t>(i), victim);
    }
    for (const JobIndex victim : victims) Evict(victim);
    return true;
  }

  void Evict(JobIndex victim) {
    std::erase_if(running_, [victim](const auto& entry) { return entry.second == victim; });
    if (!suspends_) return view_.Requeue(victim);
    view_.Suspend(victim);
    contenders_.push_back({UrgencyOf(victim), true, 0, victim, true});
    std::push_heap(contenders_.begin(), contenders_.end());
  }

  bool suspends_;
  PreemptionRules& rules_;
  ClusterView& view_;
  std::vector<Contender> contenders_;  // a heap
  // The running jobs that the present contender may preempt, in that order, with their urgency.
  std::vector<std::pair<double, JobIndex>> running_;
  NodeSet spared_;   // The whole nodes of the others.
  NodeSet blocked_;  // The nodes of the waiting jobs for which no room could be made.
  NodeSet to_withhold_;
  NodeSet withheld_;
};

}  // namespace

NodeSet Preempt(Preemption preemption, PreemptionRules& rules, ClusterView& view) {
  return Pass(preemption, rules, view).Run();
}

}  // namespace batchloop
