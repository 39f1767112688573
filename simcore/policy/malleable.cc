// The policies of Posner, Hupfeld and Finnerty (PECS 2023), and equipartition. Each waiting job, in
// order, starts if the running ones can give up all that it needs. What is left goes to growth.
#include "simcore/policy/policies.h"
#include "simcore/scheduling/size_plan.h"

namespace batchloop {

namespace {

using Entry = SizePlan::Entry;

struct Rules {
  SizePlan::Fairness fairness;
  void (*admit)(const Entry&, SizePlan&);
  void (*spend)(SizePlan&);
};

void AdmitAtMinimum(const Entry& job, SizePlan& plan) { plan.Admit(job, job.min, &Entry::min); }

void AdmitAtPreferred(const Entry& job, SizePlan& plan) {
  if (plan.free() >= job.min) {
    plan.Admit(job, std::min(job.preferred, plan.free()), &Entry::preferred);
  } else if (!plan.Admit(job, job.preferred, &Entry::preferred) &&
             !plan.Admit(job, job.min, &Entry::preferred)) {
    AdmitAtMinimum(job, plan);
  }
}

void GrowToMaximum(SizePlan& plan) { plan.Grow(&Entry::max); }
void DealAfresh(SizePlan& plan) { plan.DealAfresh(); }

void GrowToPreferredFirst(SizePlan& plan) {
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
  void Prepare(const SimulationInfo& /*info*/, Subscriptions& subscriptions) override {
    subscriptions.resizes = true;
  }

  void Schedule(const StepReply& reply, ClusterView& view) override {
    if (settled_ && OnlyConfirms(reply) && view.maintenance().empty()) return;
    SizePlan plan(view, rules_.fairness);
    int64_t room = plan.FreeAbove(&Entry::min);
    const auto might_fit = [&room](JobQueue::Need need) {
      return need.nodes <= static_cast<uint64_t>(room);
    };
    for (auto job = view.queue().Head(); job; job = view.queue().FirstAfter(*job, might_fit)) {
      // Shrinking others is no help against maintenance, or against a lack of GPUs.
      if (!view.HasNodesFor(*job)) continue;
      rules_.admit(SizePlan::EntryOf(*job, view), plan);
      room = plan.FreeAbove(&Entry::min);
    }
    rules_.spend(plan);
    settled_ = OnlyConfirms(reply) && plan.IsMetBy(view) && view.maintenance().empty();
    plan.Apply(view);
    AmidRequests(reply, view, [](ClusterView& /*started already*/) {});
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
