#include "simcore/scheduling/pending_resizes.h"

#include <algorithm>
#include <vector>

namespace batchloop {

const PendingResizes::Entry* PendingResizes::FindOrNull(JobIndex job) const {
  const auto found = jobs_.find(job);
  return found != jobs_.end() ? &found->second : nullptr;
}

const NodeSet* PendingResizes::LeavingOf(JobIndex job) const {
  const auto found = jobs_.find(job);
  return found == jobs_.end() || found->second.leaving.empty() ? nullptr : &found->second.leaving;
}

bool PendingResizes::AnyStillInUse(const NodeSet& nodes) const {
  return std::any_of(jobs_.begin(), jobs_.end(), [&nodes](const auto& job) {
    return job.second.running && job.second.leaving.Overlaps(nodes);
  });
}

void PendingResizes::Track(JobIndex job, const NodeList& nodes, const NodeShares& shares,
                           bool running) {
  jobs_[job] = {.held = nodes, .held_shares = shares, .running = running};
}

void PendingResizes::OnPromised(JobIndex job, const NodeList& promised, const NodeShares& shares) {
  const auto found = jobs_.find(job);
  if (found == jobs_.end()) return;
  const Entry& entry = found->second;
  const bool narrows = !shares.empty() && (entry.held_shares.empty() ||
                                           !LargestOf(shares).Covers(LargestOf(entry.held_shares)));
  NodeSet leaving = narrows ? NodeSet(entry.held) : MovesBetween(entry.held, promised).lost;
  if (leaving != found->second.leaving) leaving_.reset();
  found->second.leaving = std::move(leaving);
}

void PendingResizes::OnOutdatedResize(const JobResized& resized, const NodeList& promised,
                                      const NodeShares& shares) {
  Entry& entry = jobs_[resized.job];
  entry.held = resized.nodes;
  entry.held_shares = resized.shares;
  OnPromised(resized.job, promised, shares);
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
