#include "simcore/policy/capacity_plan.h"
#include "simcore/policy/policies.h"

namespace batchloop {

namespace {

bool KeepsPlan(const Event& event) {
  return std::holds_alternative<JobSubmitted>(event.what) ||
         std::holds_alternative<WakeUp>(event.what);
}

// Each job is promised the first time that delays no promise made before. When anything but an
// arrival happens, each in turn moves up while the others stay.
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
      const int64_t nodes = window.nodes.Intersection(view.NodesWith(0)).size();
      if (window.start > view.now()) {
        plan.Take(window.start, window.end, nodes);
      } else {
        plan.Take(window.end, kNever, -nodes);
      }
    }
    return plan;
  }

  void Plan(bool moves, ClusterView& view) {
    CapacityPlan plan = PlanRunningJobs(view);
    const auto book = [&](JobIndex job, double start, int64_t sign) {
      plan.Take(start, CapacityPlan::EndOf(start, view.job(job).seconds),
                sign * view.job(job).request->nodes.min);
    };
    absl::erase_if(promised_, [&](const auto& promise) {
      return !view.queue().Contains(promise.first) || promise.second < view.now();
    });
    for (const auto& [job, start] : promised_) book(job, start, 1);

    const std::vector<JobIndex> waiting = view.queue().First(depth_);
    for (const JobIndex job : waiting) {
      const auto [promise, added] = promised_.try_emplace(job, kNever);
      if (!added && !moves) continue;
      book(job, promise->second, -1);
      promise->second = plan.FirstFit(view.job(job).request->nodes.min, view.job(job).seconds);
      book(job, promise->second, 1);
    }
    const auto start = [&view](JobIndex job) {
      const uint32_t size = view.job(job).request->nodes.min;
      if (view.FreeFor(job) >= size) view.Start(job, size);
    };
    for (const JobIndex job : waiting) {
      if (promised_[job] == view.now()) start(job);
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
      if (start > view.now()) next = std::min(next, start);
    }
    const bool end_comes_first =
        !view.running().empty() && view.running().begin()->first.first <= next;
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
