// The policies of Posner, Hupfeld and Finnerty (PECS 2023), and equipartition. Each waiting job, in
// order, starts if the running ones can give up all that it needs. What is left goes to growth.
#include "simcore/policy/policies.h"
#include "simcore/scheduling/node_trades.h"

namespace batchloop {

namespace {

using Entry = Sizing::Entry;

struct Rules {
  Sizing::Fairness fairness;
  void (*admit)(const Entry&, Sizing&);
  void (*spend)(Sizing&);
};

void AdmitAtMinimum(const Entry& job, Sizing& plan) { plan.Admit(job, job.min, &Entry::min); }

void AdmitAtPreferred(const Entry& job, Sizing& plan) {
  if (const int64_t free = plan.FreeFor(job); free >= job.min) {
    plan.Admit(job, std::min(job.preferred, free), &Entry::preferred);
  } else if (!plan.Admit(job, job.preferred, &Entry::preferred) &&
             !plan.Admit(job, job.min, &Entry::preferred)) {
    AdmitAtMinimum(job, plan);
  }
}

void GrowToMaximum(Sizing& plan) { plan.Grow(&Entry::max); }
void DealAfresh(Sizing& plan) { plan.DealAfresh(); }

void GrowToPreferredFirst(Sizing& plan) {
  plan.Grow(&Entry::preferred);
  plan.Grow(&Entry::max);
}

// Most replies only tell that a decision has taken effect, which is no news to a plan.
bool OnlyConfirms(const StepReply& reply) {
  return reply.lapsed_decisions.empty() &&
         std::all_of(reply.events.begin(), reply.events.end(), [](const Event& event) {
           return std::holds_alternative<JobResized>(event.what) ||
                  std::holds_alternative<JobStarted>(event.what);
         });
}

class Malleable final : public Policy {
 public:
  explicit Malleable(const Rules& rules) : rules_(rules) {}

 private:
  bool regrows_jobs() const override { return true; }

  void Prepare(const SimulationInfo& /*info*/, Subscriptions& subscriptions) override {
    subscriptions.resizes = true;
  }

  void Schedule(const StepReply& reply, ClusterView& view) override {
    view.is_mixed() ? TradeNodes(view) : PlanCounts(reply, view);
    AmidRequests(reply, view, [](ClusterView& /*started already*/) {});
  }

  void TradeNodes(ClusterView& view) const {
    NodeTrades trades(view, rules_.fairness);
    for (const JobIndex job : view.queue().First(SIZE_MAX))
      rules_.admit(Sizing::EntryOf(job, view), trades);
    rules_.spend(trades);
  }

  void PlanCounts(const StepReply& reply, ClusterView& view) {
    // Preemption can act on any reply.
    if (settled_ && OnlyConfirms(reply) && view.maintenance().empty() &&
        preemption() == Preemption::kNone && !view.is_capped()) {
      return;
    }
    SizePlan plan(view, rules_.fairness);
    int64_t room = plan.FreeAbove(&Entry::min);
    const auto might_fit = [&room](JobQueue::Need need) {
      return need.nodes <= static_cast<uint64_t>(room);
    };
    for (auto job = view.queue().Head(); job; job = view.queue().FirstAfter(*job, might_fit)) {
      // Shrinking others is no help against maintenance, nor against a fall of the power cap.
      if (!view.HasNodesFor(*job) || view.MeetsLowerCap(*job)) continue;
      rules_.admit(Sizing::EntryOf(*job, view), plan);
      room = plan.FreeAbove(&Entry::min);
    }
    rules_.spend(plan);
    settled_ = OnlyConfirms(reply) && plan.IsMetBy(view) && view.maintenance().empty();
    plan.Apply(view);
  }

  Rules rules_;
  bool settled_ = false;  // the last plan changed nothing, and so would the same plan again
};

}  // namespace

std::unique_ptr<Policy> MakeMalleableMin(Parameters& /*none*/) {
  return std::make_unique<Malleable>(Rules{{&Entry::min}, AdmitAtMinimum, GrowToMaximum});
}

std::unique_ptr<Policy> MakeMalleablePref(Parameters& /*none*/) {
  return std::make_unique<Malleable>(
      Rules{{&Entry::preferred}, AdmitAtPreferred, GrowToPreferredFirst});
}

std::unique_ptr<Policy> MakeMalleableAverage(Parameters& /*none*/) {
  return std::make_unique<Malleable>(Rules{{&Entry::min, true}, AdmitAtMinimum, DealAfresh});
}

std::unique_ptr<Policy> MakeEquipartition(Parameters& /*none*/) {
  return std::make_unique<Malleable>(Rules{{&Entry::min}, AdmitAtMinimum, DealAfresh});
}

}  // namespace batchloop
