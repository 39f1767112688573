#include "simcore/model/instants.h"
#include "simcore/policy/policies.h"
#include "simcore/scheduling/calendar.h"

namespace batchloop {

namespace {

bool KeepsPlan(const Event& event) {
  return std::holds_alternative<JobSubmitted>(event.what) ||
         std::holds_alternative<WakeUp>(event.what);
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
  // Its calendar knows nothing of power, so its promises would not hold.
  bool keeps_power_cap() const override { return false; }

  void Schedule(const StepReply& reply, ClusterView& view) override {
    const bool moves = preemption() != Preemption::kNone ||
                       !std::all_of(reply.events.begin(), reply.events.end(), KeepsPlan);
    AmidRequests(reply, view, [&](ClusterView& /*same*/) { Plan(moves, view); });
  }

  // A promise is broken when a job outlasts its estimate, for one. Placed anew among the others,
  // its job would fall behind them all. So all are placed anew, in the order that they had.
  void StartOver(double now, std::vector<JobIndex>& waiting) {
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
    calendar_->Open(promised_);
  }

  void WithdrawPromisesBehind(JobIndex job) {
    const auto first = promised_.upper_bound(job);
    for (auto later = first; later != promised_.end(); ++later)
      calendar_->Withdraw(later->first, later->second);
    promised_.erase(first, promised_.end());
  }

  void MakePromises(const std::vector<JobIndex>& waiting, bool moves, const ClusterView& view) {
    bool one_has_no_time = false;
    for (const JobIndex job : waiting) {
      const auto [promise, added] = promised_.try_emplace(job, kNever);
      double start = promise->second;
      // It might keep the nodes for ever that the job without a time waits for.
      const bool gets_no_time = one_has_no_time && view.job(job).seconds == kNever;
      if (added || (moves && (gets_no_time || calendar_->MayMoveUp(job, start)))) {
        const bool had_no_time = !added && start == kNever;
        calendar_->Withdraw(job, start);
        start = gets_no_time ? kNever : calendar_->FirstFit(job);
        if (had_no_time && start != kNever) {
          WithdrawPromisesBehind(job);
          start = calendar_->FirstFit(job);
        }
        calendar_->Book(job, start);
        promised_[job] = start;
      }
      one_has_no_time |= start == kNever;
    }
  }

  // Returns false if the promises so far cannot be kept.
  bool OpenCalendar(ClusterView& view) {
    if (!calendar_ || is_mixed_ != view.is_mixed()) {
      is_mixed_ = view.is_mixed();
      calendar_ = is_mixed_ ? RoomCalendar::OfNodes(view) : RoomCalendar::OfCounts(view);
      return false;
    }
    const auto is_late = [&](const auto& promise) {
      return ComesBefore(promise.second, view.now());
    };
    return std::none_of(promised_.begin(), promised_.end(), is_late) && calendar_->Open(promised_);
  }

  void Plan(bool moves, ClusterView& view) {
    absl::erase_if(promised_,
                   [&](const auto& promise) { return !view.queue().Contains(promise.first); });
    std::vector<JobIndex> waiting = view.queue().First(depth_);
    if (!OpenCalendar(view)) StartOver(view.now(), waiting);
    MakePromises(waiting, moves, view);
    for (const JobIndex job : waiting) {
      if (!ComesBefore(view.now(), promised_[job])) calendar_->Start(job);
    }
    // A job can be without a time for the sake of one that waits for a repair. With nothing else to
    // wait for, any start is safe.
    for (const JobIndex job : waiting) {
      if (!view.running().empty() || !view.maintenance().empty()) break;
      if (view.Fits(job)) view.Start(job, view.job(job).request->nodes.min);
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
    // The end of a window is an event too. A wake-up for it would keep a run from stalling, if its
    // job fits between no two windows of an endless series.
    const bool window_ends = std::ranges::any_of(view.maintenance(), [&](const Outage& window) {
      return window.end == next && !view.gone().Contains(window.nodes);
    });
    if (next != kNever && !end_comes_first && !window_ends && std::exchange(wake_up_, next) != next)
      view.CallAt(next);
  }

  size_t depth_;
  double wake_up_ = kNever;
  RoomCalendar::Starts promised_;
  std::unique_ptr<RoomCalendar> calendar_;
  bool is_mixed_ = false;  // as the view was when the calendar was made
};

}  // namespace

std::unique_ptr<Policy> MakeConservative(Parameters& parameters) {
  return std::make_unique<Conservative>(
      static_cast<size_t>(parameters.Number("depth", 1, 1e9).value_or(1000)));
}

}  // namespace batchloop
