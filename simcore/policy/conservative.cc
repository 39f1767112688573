#include "simcore/model/instants.h"
#include "simcore/policy/policies.h"
#include "simcore/scheduling/capacity_plan.h"

namespace batchloop {

namespace {

bool KeepsPlan(const Event& event) {
  return std::holds_alternative<JobSubmitted>(event.what) ||
         std::holds_alternative<WakeUp>(event.what);
}

int64_t NodesLostIn(const Outage& window, const ClusterView& view) {
  return window.nodes.Intersection(view.NodesWith(0)).size();
}

// Each job is promised the first time that delays no promise made before. When anything but an
// arrival happens, each in turn moves up while the others stay.
//
// A job that waits for a repair, or for a job without a planned end, can be promised no time. It
// keeps its place all the same: once it has a time, the jobs behind it are planned around that.
class Conservative final : public Policy {
 public:
  explicit Conservative(size_t depth) : depth_(depth) {}

 private:
  void Schedule(const StepReply& reply, ClusterView& view) override {
    const bool moves = !std::all_of(reply.events.begin(), reply.events.end(), KeepsPlan);
    AmidRequests(reply, view, [&](ClusterView& /*same*/) { Plan(moves, view); });
  }

  static CapacityPlan PlanRunningJobs(const ClusterView& view) {
    CapacityPlan plan(view.now(), view.FreeNodes());
    for (const auto& [key, nodes] : view.running()) {
      const auto [limit, job] = key;
      const int64_t back = view.out_of_service().empty() ? nodes : view.NodesOf(job, 0);
      plan.Take(std::max(limit, CapacityPlan::EndOf(view.now(), 0)), kNever, -back);
    }
    for (const Outage& window : view.maintenance()) {
      const int64_t nodes = NodesLostIn(window, view);
      if (ComesBefore(view.now(), window.start)) {
        plan.Take(window.start, window.end, nodes);
      } else {
        plan.Take(window.end, kNever, -nodes);
      }
    }
    return plan;
  }

  static void Book(const ClusterView::Job& job, double start, int64_t sign, CapacityPlan& plan) {
    plan.Take(start, CapacityPlan::EndOf(start, job.seconds), sign * job.request->nodes.min);
  }

  static double FirstFit(const ClusterView::Job& job, const CapacityPlan& plan,
                         const ClusterView& view) {
    if (job.seconds != kNever || view.maintenance().empty())
      return plan.FirstFit(job.request->nodes.min, job.seconds);
    // A job without a planned end would fit only after the last maintenance, so it takes its
    // chance.
    CapacityPlan undisturbed = plan;
    for (const Outage& window : view.maintenance()) {
      if (ComesBefore(view.now(), window.start))
        undisturbed.Take(window.start, window.end, -NodesLostIn(window, view));
    }
    return undisturbed.FirstFit(job.request->nodes.min, kNever);
  }

  // A promise is broken when a job outlasts its estimate, for one. Placed anew among the others,
  // its job would fall behind them all. So all are placed anew, in the order that they had.
  void StartOverIfAPromiseIsBroken(double now, std::vector<JobIndex>& waiting) {
    const auto is_broken = [now](const auto& promise) { return ComesBefore(promise.second, now); };
    if (std::none_of(promised_.begin(), promised_.end(), is_broken)) return;
    // Until a job has a time, the promises to those behind it do not count.
    promised_.erase(std::find_if(promised_.begin(), promised_.end(),
                                 [](const auto& promise) { return promise.second == kNever; }),
                    promised_.end());
    const auto time_of = [this, now](JobIndex job) {
      const auto promise = promised_.find(job);
      return promise != promised_.end() ? SecondsBetween(now, promise->second) : kNever;
    };
    std::stable_sort(waiting.begin(), waiting.end(),
                     [&](JobIndex a, JobIndex b) { return time_of(a) < time_of(b); });
    promised_.clear();
  }

  void WithdrawPromisesBehind(JobIndex job, const ClusterView& view, CapacityPlan& plan) {
    const auto first = promised_.upper_bound(job);
    for (auto later = first; later != promised_.end(); ++later)
      Book(view.job(later->first), later->second, -1, plan);
    promised_.erase(first, promised_.end());
  }

  void MakePromises(const std::vector<JobIndex>& waiting, bool moves, const ClusterView& view) {
    CapacityPlan plan = PlanRunningJobs(view);
    for (const auto& [index, start] : promised_) Book(view.job(index), start, 1, plan);
    bool one_has_no_time = false;
    for (const JobIndex index : waiting) {
      const ClusterView::Job& job = view.job(index);
      const auto [promise, added] = promised_.try_emplace(index, kNever);
      double start = promise->second;
      if (added || moves) {
        const bool had_no_time = !added && start == kNever;
        Book(job, start, -1, plan);
        // It might keep the nodes for ever that the job without a time waits for.
        start = one_has_no_time && job.seconds == kNever ? kNever : FirstFit(job, plan, view);
        if (had_no_time && start != kNever) {
          WithdrawPromisesBehind(index, view, plan);
          start = FirstFit(job, plan, view);
        }
        Book(job, start, 1, plan);
        promised_[index] = start;
      }
      one_has_no_time |= start == kNever;
    }
  }

  void Plan(bool moves, ClusterView& view) {
    absl::erase_if(promised_,
                   [&](const auto& promise) { return !view.queue().Contains(promise.first); });
    std::vector<JobIndex> waiting = view.queue().First(depth_);
    StartOverIfAPromiseIsBroken(view.now(), waiting);
    MakePromises(waiting, moves, view);
    const auto start = [&view](JobIndex job) {
      const uint32_t size = view.job(job).request->nodes.min;
      if (view.FreeFor(job) >= size) view.Start(job, size);
    };
    for (const JobIndex job : waiting) {
      if (!ComesBefore(view.now(), promised_[job])) start(job);
    }
    // The plan counts nodes, and knows nothing of GPUs. With nothing to wait for, any start is
    // safe.
    for (const JobIndex job : waiting) {
      if (view.running().empty() && view.maintenance().empty()) start(job);
    }
    WakeForNextPromise(view);
  }

  // A promise can outlast its cause: the job that it waited for may have moved up since.
  void WakeForNextPromise(ClusterView& view) {
    double next = kNever;
    for (const auto& [job, start] : promised_) {
      if (ComesBefore(view.now(), start)) next = std::min(next, start);
    }
    const bool end_comes_first =
        !view.running().empty() && !ComesBefore(next, view.running().begin()->first.first);
    if (next != kNever && !end_comes_first && std::exchange(wake_up_, next) != next)
      view.CallAt(next);
  }

  size_t depth_;
  double wake_up_ = kNever;
  absl::btree_map<JobIndex, double> promised_;
};

}  // namespace

std::unique_ptr<Policy> MakeConservative(Parameters& parameters) {
  return std::make_unique<Conservative>(
      static_cast<size_t>(parameters.Number("depth", 1, 1e9).value_or(1000)));
}

}  // namespace batchloop
