#include "simcore/scheduling/size_plan.h"

#include <algorithm>
#include <cmath>

namespace batchloop {

std::vector<Sizing::Entry> Sizing::ResizableJobs(const ClusterView& view) {
  std::vector<Entry> entries;
  for (const auto& [key, nodes] : view.running()) {
    const ClusterView::Job& job = view.job(key.second);
    if (HasSchedulingPoints(job.request->type) && view.CanResize(key.second) && !job.kept_small)
      entries.push_back(EntryOf(key.second, view));
  }
  std::sort(entries.begin(), entries.end(),
            [](const Entry& a, const Entry& b) { return a.job < b.job; });
  return entries;
}

Sizing::Entry Sizing::EntryOf(JobIndex job, const ClusterView& view) {
  const JobRequest& request = *view.job(job).request;
  const auto size = static_cast<int64_t>(view.job(job).nodes.size());
  return {job,
          request.nodes.min,
          std::max(request.nodes.min, request.preferred_nodes),
          request.nodes.max,
          size,
          size == 0};
}

SizePlan::SizePlan(const ClusterView& view, Fairness fairness)
    : fairness_(fairness), entries_(ResizableJobs(view)), free_(view.FreeNodesWithPower()) {}

int64_t SizePlan::Held() const {
  int64_t held = 0;
  for (const Entry& entry : entries_) held += entry.size;
  return held;
}

int64_t SizePlan::FreeAbove(Bound floor) const {
  int64_t nodes = free_;
  for (const Entry& entry : entries_) nodes += std::max<int64_t>(0, entry.size - entry.*floor);
  return nodes;
}

bool SizePlan::Admit(Entry newcomer, int64_t size, Bound floor) {
  if (size > free_) {
    if (size > FreeAbove(floor)) return false;
    std::vector<Range> ranges;
    ranges.reserve(entries_.size());
    for (const Entry& entry : entries_)
      ranges.push_back({std::min(entry.size, entry.*floor), entry.size});
    Level(ranges, Held() - (size - free_));
  }
  newcomer.size = size;
  free_ -= size;
  entries_.push_back(newcomer);
  return true;
}

void SizePlan::Grow(Bound ceiling) {
  if (free_ == 0) return;
  std::vector<Range> ranges;
  ranges.reserve(entries_.size());
  for (const Entry& entry : entries_)
    ranges.push_back({entry.size, std::max(entry.size, entry.*ceiling)});
  Level(ranges, Held() + free_);
}

void SizePlan::DealAfresh() {
  for (Entry& entry : entries_) free_ += std::exchange(entry.size, entry.min) - entry.min;
  Grow(&Entry::max);
}

// Finds the highest level at which the sizes fit in `total`. Ties for the rest go to the older
// jobs.
void SizePlan::Level(const std::vector<Range>& ranges, int64_t total) {
  const auto steps_at = [](double level) { return static_cast<int64_t>(std::floor(level)); };
  const auto size_after = [&](size_t i, int64_t steps) {
    return std::clamp(entries_[i].*fairness_.base + steps, ranges[i].low, ranges[i].high);
  };
  const auto size_at = [&](size_t i, double level) {
    const int64_t weight = fairness_.by_range ? entries_[i].max - entries_[i].min : 1;
    return size_after(i, steps_at(level * static_cast<double>(weight)));
  };
  const auto total_at = [&](double level) {
    const int64_t steps = steps_at(level);
    int64_t sum = 0;
    for (size_t i = 0; i < entries_.size(); ++i)
      sum += fairness_.by_range ? size_at(i, level) : size_after(i, steps);
    return sum;
  };
  // No size changes at a level further from 0.
  int64_t widest = 1;
  for (const Entry& entry : entries_)
    widest = std::max(widest, std::max(entry.max, entry.preferred) - entry.min);
  double high = fairness_.by_range ? 1 : static_cast<double>(widest);
  double low = total_at(high) <= total ? high : -high;
  // Two levels that differ are a node apart, over the square of the largest weight at worst.
  for (const double finest = fairness_.by_range ? 1e-14 : 0.5; high - low > finest;) {
    const double middle = (low + high) / 2;
    (total_at(middle) <= total ? low : high) = middle;
  }
  free_ += Held();
  int64_t rest = total - total_at(low);
  for (size_t i = 0; i < entries_.size(); ++i) {
    const int64_t more = std::min(rest, size_at(i, high) - size_at(i, low));
    entries_[i].size = size_at(i, low) + more;
    rest -= more;
  }
  free_ -= Held();
}

bool SizePlan::IsMetBy(const ClusterView& view) const {
  return std::all_of(entries_.begin(), entries_.end(), [&view](const Entry& entry) {
    return entry.size == static_cast<int64_t>(view.job(entry.job).nodes.size());
  });
}

// Counts know nothing of maintenance, so a job may get less than was planned.
void SizePlan::Apply(ClusterView& view) const {
  const auto size_of = [&view](const Entry& entry) {
    return static_cast<int64_t>(view.job(entry.job).nodes.size());
  };
  for (const Entry& entry : entries_) {
    if (entry.size < size_of(entry)) view.ResizeAhead(entry.job, entry.size);
  }
  for (const Entry& entry : entries_) {
    const int64_t size =
        entry.newcomer ? std::min<int64_t>(entry.size, view.FreeFor(entry.job)) : 0;
    if (size >= entry.min) view.Start(entry.job, size);
  }
  for (const Entry& entry : entries_) {
    if (entry.newcomer || entry.size <= size_of(entry)) continue;
    const int64_t size = std::min(entry.size, size_of(entry) + view.RoomToGrow(entry.job));
    if (size > size_of(entry)) view.ResizeAhead(entry.job, size);
  }
}

}  // namespace batchloop
