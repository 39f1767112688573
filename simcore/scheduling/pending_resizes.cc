#include "simcore/scheduling/pending_resizes.h"

#include <algorithm>
#include <vector>

namespace batchloop {

const NodeSet* PendingResizes::LeavingOf(JobIndex job) const {
  const auto found = jobs_.find(job);
  return found == jobs_.end() || found->second.leaving.empty() ? nullptr : &found->second.leaving;
}

bool PendingResizes::AnyStillInUse(const NodeSet& nodes) const {
  return std::any_of(jobs_.begin(), jobs_.end(), [&nodes](const auto& job) {
    return job.second.running && job.second.leaving.Overlaps(nodes);
  });
}

void PendingResizes::Track(JobIndex job, const NodeList& nodes, bool running) {
  jobs_[job] = {.held = nodes, .running = running};
}

void PendingResizes::OnPromised(JobIndex job, const NodeList& promised) {
  const auto found = jobs_.find(job);
  if (found == jobs_.end()) return;
  NodeSet leaving = MovesBetween(found->second.held, promised).lost;
  if (leaving != found->second.leaving) leaving_.reset();
  found->second.leaving = std::move(leaving);
}

void PendingResizes::OnOutdatedResize(JobIndex job, const NodeList& held,
                                      const NodeList& promised) {
  jobs_[job].held = held;
  OnPromised(job, promised);
}

void PendingResizes::Forget(JobIndex job) {
  const auto found = jobs_.find(job);
  if (found == jobs_.end()) return;
  if (!found->second.leaving.empty()) leaving_.reset();
  jobs_.erase(found);
}

const NodeSet& PendingResizes::CollectLeaving() const {
  std::vector<NodeRange> ranges;
  for (const auto& [job, entry] : jobs_)
    ranges.insert(ranges.end(), entry.leaving.ranges().begin(), entry.leaving.ranges().end());
  return leaving_.emplace(ranges);
}

}  // namespace batchloop
