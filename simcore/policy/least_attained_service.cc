// Least attained service in queues, after Tiresias (Gu et al., NSDI 2019). docs/policies.md has the
// rules.

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "simcore/base/limits.h"
#include "simcore/model/instants.h"
#include "simcore/policy/policies.h"
#include "simcore/scheduling/room_finder.h"

namespace batchloop {

namespace {

// Cores, or nodes where those are not shared, and GPUs, wherever they are.
struct Totals {
  double units = 0;
  double gpus = 0;

  bool Covers(const Totals& other) const { return units >= other.units && gpus >= other.gpus; }
  void Take(const Totals& other) {
    units -= other.units;
    gpus -= other.gpus;
  }
};

struct Attainment {
  double service = 0;
  uint32_t queue = 0;
  double entered = 0;  // when it came into that queue, since the workload's start
  // These are for a job that holds `nodes`.
  uint64_t nodes = 0;
  double rate = 0;  // its service in each second
  Totals held;
};

struct ServedJob {
  uint32_t queue = 0;
  double entered = 0;
  JobIndex job{};
  Totals need;
  bool fits_in_totals = false;  // beside the jobs before it that do

  bool operator<(const ServedJob& other) const {
    return std::tie(queue, entered, job) < std::tie(other.queue, other.entered, other.job);
  }
};

class LeastAttainedService final : public Policy {
 public:
  explicit LeastAttainedService(Parameters& parameters) {
    double threshold = parameters.Seconds("threshold", 1, limits::kSeconds).value_or(3600);
    const double factor = parameters.Number("factor", 1.1, 1e6).value_or(10);
    for (uint32_t queues = parameters.Count("queues", 1, 64).value_or(8); queues > 1; --queues)
      thresholds_.push_back(std::exchange(threshold, threshold * factor));
    interval_ = parameters.Seconds("interval", 0, 1e9).value_or(0);
    spreading_ = static_cast<Spreading>(
        parameters.Choice("spread", {"no", "if-needed", "always"}, Raw(Spreading::kIfNeeded)));
    // It chooses its victims itself, so the base class must not.
    eviction_ = ReadPreemption(parameters, Preemption::kSuspend);
  }

 private:
  bool keeps_power_cap() const override { return false; }

  void Prepare(const SimulationInfo& info, Subscriptions& /*unchanged*/) override {
    origin_ = info.workload_start;
    counts_cores_ = info.allocates_shares;
    for (const NodeGroup& group : info.machine.groups) {
      machine_.units += 1.0 * group.nodes.size() * (counts_cores_ ? group.cores : 1);
      machine_.gpus += 1.0 * group.nodes.size() * group.gpus;
    }
  }

  void Schedule(const StepReply& reply, ClusterView& view) override {
    Charge(view.now());
    for (const Event& event : reply.events) Follow(event, view);
    due_ = std::min(due_, TickFrom(view.now()));
    const bool is_due = interval_ == 0 || !ComesBefore(view.now(), due_);
    if (is_due) {
      due_ = kNever;
      Pass(eviction_, view);
    }
    AmidRequests(reply, view, [&](ClusterView& same) {
      // A job that has just been let shrink cannot be suspended, but what it frees can be used.
      if (is_due && HasRequest(reply)) Pass(Preemption::kNone, same);
    });
    NoteRates(view);
    AskForNextCall(view);
  }

  static bool HasRequest(const StepReply& reply) {
    return std::ranges::any_of(reply.events, [](const Event& event) {
      return std::holds_alternative<ResizeRequested>(event.what);
    });
  }

  // The first time from `time` on at which it may decide.
  double TickFrom(double time) const {
    return interval_ == 0 ? time : std::ceil((time - kLateCall) / interval_) * interval_;
  }

  void Charge(double now) {
    const double seconds = SecondsBetween(std::exchange(charged_until_, now), now);
    for (const JobIndex job : served_) Add(attained_.at(job), seconds, now);
  }

  void Add(Attainment& its, double seconds, double now) {
    its.service += its.rate * seconds;
    for (; its.queue < thresholds_.size(); ++its.queue) {
      const double since = (its.service - thresholds_[its.queue]) / its.rate;
      if (!(since > -kInstantSeconds)) return;
      its.entered = SecondsBetween(origin_, TickFrom(now - since));
    }
  }

  void Follow(const Event& event, const ClusterView& view) {
    if (const auto* ended = std::get_if<JobEnded>(&event.what)) attained_.erase(ended->job);
    const auto* submitted = std::get_if<JobSubmitted>(&event.what);
    if (submitted == nullptr || !submitted->running || view.job(submitted->job).nodes.empty())
      return;
    Add(Measured(submitted->job, view), SecondsBetween(submitted->running->time, view.now()),
        view.now());
  }

  // The record of a job that has nodes, with what it holds.
  Attainment& Measured(JobIndex job, const ClusterView& view) {
    Attainment& its = attained_[job];
    if (its.nodes == view.job(job).nodes.size()) return its;
    its.nodes = view.job(job).nodes.size();
    const ClusterView::Amounts held = view.HeldBy(job);
    its.rate = held.gpus > 0 ? held.gpus : held.nodes;
    its.held = {counts_cores_ ? held.cores : static_cast<double>(its.nodes), held.gpus};
    return its;
  }

  void NoteRates(const ClusterView& view) {
    served_.clear();
    for (const auto& [key, size] : view.running()) {
      Measured(key.second, view);
      served_.push_back(key.second);
    }
  }

  // The least that a job without nodes would take.
  Totals NeedOf(const ClusterView::Job& job) const {
    const JobRequest& request = *job.request;
    const uint32_t total = request.resources->num_gpus;
    return {counts_cores_ ? job.demand->cores : request.nodes.min,
            total > 0 && request.gpus_per_node.min > 0
                ? total
                : 1.0 * request.nodes.min * request.gpus_per_node.min};
  }

  std::vector<ServedJob> Order(const ClusterView& view) {
    std::vector<ServedJob> order;
    for (const auto& [key, size] : view.running()) {
      const Attainment& its = Measured(key.second, view);
      order.push_back({its.queue, its.entered, key.second, its.held});
    }
    for (const auto& [job, kept] : view.suspended()) {
      const Attainment& its = attained_[job];
      order.push_back({its.queue, its.entered, job, its.held});
    }
    for (const JobIndex job : view.queue().First(SIZE_MAX)) {
      ServedJob& waiting = order.emplace_back(ServedJob{.job = job, .need = NeedOf(view.job(job))});
      if (const auto its = attained_.find(job); its != attained_.end())
        std::tie(waiting.queue, waiting.entered) = std::tie(its->second.queue, its->second.entered);
    }
    std::sort(order.begin(), order.end());
    Totals left = machine_;
    for (ServedJob& one : order) {
      one.fits_in_totals = left.Covers(one.need);
      if (one.fits_in_totals) left.Take(one.need);
    }
    return order;
  }

  static bool AnyWaits(const ClusterView& view) {
    return view.queue().size() > 0 || !view.suspended().empty();
  }

  // Whether the job has room just where any other with its demand has.
  static bool NeedsOnlyItsDemand(JobIndex index, const ClusterView& view) {
    if (!view.is_mixed() || !view.maintenance().empty() || !view.reservations().empty())
      return false;
    const ClusterView::Job& job = view.job(index);
    return view.queue().Contains(index) ||
           (job.request->type == JobType::kRigid && job.demand->claim.share.memory == 0);
  }

  void Pass(Preemption eviction, ClusterView& view) {
    if (!AnyWaits(view)) return;
    const std::vector<ServedJob> order = Order(view);
    // The running jobs that come after the present one, from the last on.
    std::vector<const ServedJob*> later;
    for (auto one = order.rbegin(); one != order.rend(); ++one) {
      if (!view.job(one->job).nodes.empty()) later.push_back(&*one);
    }
    Totals left = machine_;
    // A later job with the same demand has no more victims to choose from.
    absl::flat_hash_set<const JobDemand*> blocked;
    for (const ServedJob& one : order) {
      if (!later.empty() && later.back() == &one) later.pop_back();
      const ClusterView::Job& job = view.job(one.job);
      if (!job.request) continue;  // It was requeued, and can never fit again.
      if (job.nodes.empty()) {
        if (!left.Covers(one.need)) continue;
        const bool is_typical = NeedsOnlyItsDemand(one.job, view);
        if (is_typical && blocked.contains(job.demand)) {
          // A job may go on where no other can start, as on drained nodes.
          if (view.queue().Contains(one.job) || !view.CanResume(one.job)) continue;
          view.Resume(one.job);
        } else if (!RoomFinder(one.job, spreading_, view).Place() &&
                   !PlaceByEvicting(one.job, later, eviction, view)) {
          if (is_typical) blocked.insert(job.demand);
          continue;
        }
        attained_[one.job].nodes = 0;  // What it holds is to be measured anew.
      }
      left.Take(Measured(one.job, view).held);
    }
  }

  bool PlaceByEvicting(JobIndex job, std::span<const ServedJob* const> later, Preemption eviction,
                       ClusterView& view) const {
    if (eviction == Preemption::kNone) return false;
    const bool suspends = eviction == Preemption::kSuspend;
    // Those go first that would not fit in the machine anyway, once all before them run.
    std::vector<JobIndex> candidates;
    for (const bool fits : {false, true}) {
      for (const ServedJob* other : later) {
        if (other->fits_in_totals != fits || view.job(other->job).nodes.empty()) continue;
        if (suspends) view.PrepareToSuspend(other->job);
        if (!suspends || view.IsSettled(other->job)) candidates.push_back(other->job);
      }
    }
    RoomFinder finder(job, spreading_, view);
    const NodeShare kept = suspends ? RoomTrial::kMemory : NodeShare{};
    size_t count = 0;
    do {
      if (count == candidates.size()) return false;
      finder.Vacate(candidates[count++], kept);
    } while (!finder.WouldFit());
    // The last one was needed, and may have made earlier ones needless.
    std::vector<JobIndex> victims = {candidates[--count]};
    while (count-- > 0) {
      finder.Restore(candidates[count], kept);
      if (finder.WouldFit()) continue;
      finder.Vacate(candidates[count], kept);
      victims.push_back(candidates[count]);
    }
    for (const JobIndex victim : victims) suspends ? view.Suspend(victim) : view.Requeue(victim);
    return finder.Place();
  }

  // While jobs wait, it must look again when a running one drops to the next queue.
  void AskForNextCall(ClusterView& view) {
    if (!AnyWaits(view)) {
      due_ = kNever;
      return;
    }
    double next = due_;
    for (const JobIndex job : served_) {
      const Attainment& its = attained_.at(job);
      if (its.queue == thresholds_.size() || eviction_ == Preemption::kNone) continue;
      const double seconds = (thresholds_[its.queue] - its.service) / its.rate;
      next = std::min(next, TickFrom(view.now() + seconds));
    }
    next = WakeUpTimeFor(std::max(next, view.now() + kLateCall));
    if (next > limits::kSeconds || (ComesBefore(view.now(), next_call_) && next_call_ <= next))
      return;
    view.CallAt(next_call_ = next);
  }

  // A call may come so much after the time that it was asked for.
  static constexpr double kLateCall = 1.0 / 1024;

  std::vector<double> thresholds_;  // the service at which a job leaves each queue but the last
  double interval_ = 0;
  Spreading spreading_ = Spreading::kIfNeeded;
  Preemption eviction_ = Preemption::kSuspend;

  double origin_ = 0;
  bool counts_cores_ = false;
  Totals machine_;
  absl::flat_hash_map<JobIndex, Attainment> attained_;  // of the jobs that have had nodes
  std::vector<JobIndex> served_;                        // those that have since `charged_until_`
  double charged_until_ = 0;
  double due_ = kNever;  // the tick at which it is to decide on what has happened
  double next_call_ = -kNever;
};

}  // namespace

std::unique_ptr<Policy> MakeLeastAttainedService(Parameters& parameters) {
  return std::make_unique<LeastAttainedService>(parameters);
}

}  // namespace batchloop
