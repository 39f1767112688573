#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>

#include "simcore/model/events.h"

namespace batchloop {

// The resizes that have been decided, and have not yet taken effect. A node is "leaving" while a
// job still holds more of it than it is promised.
class PendingResizes {
 public:
  struct Entry {
    NodeList held;
    NodeShares held_shares;
    NodeSet leaving;
    bool running = true;
  };

  bool Has(JobIndex job) const { return jobs_.contains(job); }
  const Entry* FindOrNull(JobIndex job) const;
  // The leaving nodes of all jobs.
  const NodeSet& Leaving() const { return leaving_ ? *leaving_ : CollectLeaving(); }
  // Null if the job leaves none.
  const NodeSet* LeavingOf(JobIndex job) const;
  // Whether a running job has yet to leave any of `nodes`.
  bool AnyStillInUse(const NodeSet& nodes) const;

  // Starts to track a job that has `nodes` until its resize takes effect. If it is not `running`,
  // those are the nodes of a start that waits.
  void Track(JobIndex job, const NodeList& nodes, const NodeShares& shares, bool running);
  // Does nothing for a job that is not tracked.
  void OnPromised(JobIndex job, const NodeList& promised, const NodeShares& shares);
  // An earlier resize has taken effect, and the job is now promised something else.
  void OnOutdatedResize(const JobResized& resized, const NodeList& promised,
                        const NodeShares& shares);
  void Forget(JobIndex job);

 private:
  const NodeSet& CollectLeaving() const;

  absl::flat_hash_map<JobIndex, Entry> jobs_;
  mutable std::optional<NodeSet> leaving_;  // A cache, which each change of the entries resets.
};

}  // namespace batchloop
