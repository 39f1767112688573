#include "simcore/results/useful_work.h"

#include <algorithm>

namespace batchloop {

UsefulWork::UsefulWork(const RunRecord& run) : run_(run) {
  const History& history = run.history;
  if (history.lost_work.empty()) return;
  std::vector<LostWork> losses = history.lost_work;
  std::ranges::sort(losses, {}, &LostWork::last_period);
  // A loss reaches back from the end of its attempt, so one pass from the last period places all.
  absl::flat_hash_map<JobIndex, LostWork> unplaced;
  for (auto index = static_cast<uint32_t>(history.periods.size()); index-- > 0;) {
    const Period& period = history.periods[index];
    if (!losses.empty() && losses.back().last_period == index) {
      unplaced[period.job] = losses.back();
      losses.pop_back();
    }
    const auto found = unplaced.find(period.job);
    if (found == unplaced.end()) continue;
    LostWork& loss = found->second;
    loss.seconds -= lost_[index] = std::min(loss.seconds, WorkIn(period).seconds());
    if (loss.seconds <= 0 || index == loss.first_period) unplaced.erase(found);
  }
}

TimeSpan UsefulWork::WorkIn(const Period& period) const {
  return {period.start + period.overhead_seconds, std::min(period.end, run_.now)};
}

double UsefulWork::SecondsLostIn(uint32_t period) const {
  const auto found = lost_.find(period);
  return found != lost_.end() ? found->second : 0;
}

TimeSpan UsefulWork::KeptIn(uint32_t period) const {
  TimeSpan work = WorkIn(run_.history.periods[period]);
  work.end -= SecondsLostIn(period);
  return work;
}

}  // namespace batchloop
