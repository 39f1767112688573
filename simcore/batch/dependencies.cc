#include "simcore/batch/dependencies.h"

#include <utility>

namespace batchloop {

void Dependencies::Hold(JobIndex job, JobTable& jobs, const Arrivals& arrivals) {
  BatchJob& record = jobs[job];
  const std::vector<std::string>& ids = record.spec->request.dependencies;
  if (!ids.empty() && !std::exchange(in_use_, true)) {
    arrivals.ForEach([this](const Job& later) { Expect(later); });
    jobs.ForEachJob([this](const BatchJob& live) { Expect(*live.spec); });
  }
  for (const std::string& id : ids) {
    const auto entry = by_id_.find(id);
    if (entry == by_id_.end()) continue;
    entry->second.waiters.push_back(job);
    ++record.unmet_dependencies;
  }
}

std::vector<JobIndex> Dependencies::Release(const Job& ended, JobTable& jobs) {
  std::vector<JobIndex> released;
  if (!in_use_) return released;
  const auto entry = by_id_.find(ended.request.id);
  if (--entry->second.unended > 0) return released;
  for (const JobIndex waiter : entry->second.waiters) {
    if (jobs.StateOf(waiter) != JobState::kEnded && --jobs[waiter].unmet_dependencies == 0)
      released.push_back(waiter);
  }
  by_id_.erase(entry);
  return released;
}

}  // namespace batchloop
