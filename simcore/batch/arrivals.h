#pragma once

#include <absl/container/btree_map.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "simcore/batch/follow_ups.h"
#include "simcore/model/scenario.h"

namespace batchloop {

// The time of the input from which a simulation of `jobs` counts. It is a whole number, so that
// taking it off a submission time and adding it again is exact.
inline double OriginOf(const Scenario& scenario, std::span<const Job> jobs) {
  const double first = jobs.empty() ? 0 : std::floor(jobs.front().request.submit_time);
  if (const std::optional<WarmStart>& warm = scenario.warm_start)
    return std::max(warm->time, first);
  return scenario.options.start_at_zero ? 0 : first;
}

// The jobs still to be submitted: the workload's, and those that the scheduler has added. At one
// instant the workload's come first. Times are on the clock of the input.
class Arrivals {
 public:
  Arrivals(std::shared_ptr<const Scenario> scenario, std::span<const Job> listed)
      : scenario_(std::move(scenario)), listed_(listed), follow_ups_(listed) {}

  template <typename Visitor>
  void ForEach(Visitor visit) const {
    for (const Job& job : listed_) visit(job);
    for (const auto& [time, index] : waiting_) visit(*added_[index]);
    follow_ups_.ForEach(visit);
  }

  const Job& Add(Job job) {
    if (job.request.id.empty()) job.request.id = "s" + std::to_string(added_.size());
    const double time = job.request.submit_time;
    waiting_.insert({time, added_.size()});
    return *added_.emplace_back(std::make_shared<const Job>(std::move(job)));
  }

  void NoteEnd(const std::string& id, double time) {
    for (Job& job : follow_ups_.NoteEnd(id, time)) Add(std::move(job));
  }

  // Makes a changed copy of a job live as long as those that were added.
  const Job& Keep(Job job) {
    return *kept_.emplace_back(std::make_shared<const Job>(std::move(job)));
  }

  double NextAddedTime() const { return waiting_.empty() ? kNever : waiting_.begin()->first; }
  double NextTime() const { return std::min(NextListedTime(), NextAddedTime()); }

  // There must be one. It lives as long as this object, or a copy of it. Returns null for a job
  // with a think time, which comes again when that is over.
  std::shared_ptr<const Job> Take() {
    if (NextListedTime() <= NextAddedTime()) {
      const Job& job = std::exchange(listed_, listed_.subspan(1)).front();
      if (job.think_seconds < 0) return {scenario_, &job};
      if (std::optional<Job> due = follow_ups_.Defer(job)) Add(*std::move(due));
      return nullptr;
    }
    const size_t first = waiting_.begin()->second;
    waiting_.erase(waiting_.begin());
    return added_[first];
  }

 private:
  double NextListedTime() const {
    return listed_.empty() ? kNever : listed_.front().request.submit_time;
  }

  std::shared_ptr<const Scenario> scenario_;
  std::span<const Job> listed_;
  FollowUps follow_ups_;
  std::vector<std::shared_ptr<const Job>> added_;
  std::vector<std::shared_ptr<const Job>> kept_;
  absl::btree_multimap<double, size_t> waiting_;
};

}  // namespace batchloop
