// The methods of JobLifecycle that throttle bandwidth.

#include "simcore/batch/job_lifecycle.h"

namespace batchloop {

Throttle JobLifecycle::ThrottleOf(JobIndex job) const {
  const auto decided = job_shares_.find(job);
  return {decided != job_shares_.end() ? decided->second
                                       : history_.jobs[Raw(job)].job->request.bandwidth_share,
          link_shares_};
}

void JobLifecycle::SetThrottle(const ThrottleJob& to) {
  job_shares_[to.job] = to.share;
  PassOnThrottle(to.job);
}

void JobLifecycle::SetThrottle(const ThrottleLinks& to) {
  link_shares_[to.links] = to.share;
  for (const JobIndex job : active_.Indices()) PassOnThrottle(job);
}

void JobLifecycle::PassOnThrottle(JobIndex job) {
  if (RecordOf(job).state != JobState::kRunning) return;
  if (auto& run = active_[job].run) run->SetThrottle(Context(), ThrottleOf(job));
}

}  // namespace batchloop
