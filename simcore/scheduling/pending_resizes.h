#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>

#include "simcore/model/ids.h"
#include "simcore/model/node_set.h"

namespace batchloop {

// The resizes that have been decided, and have not yet taken effect. A node is "leaving" while a
// job still holds it that is no longer promised it.
class PendingResizes {
 public:
  bool Has(JobIndex job) const { return jobs_.contains(job); }
  // The leaving nodes of all jobs.
  const NodeSet& Leaving() const { return leaving_ ? *leaving_ : CollectLeaving(); }
  // Null if the job leaves none.
  const NodeSet* LeavingOf(JobIndex job) const;
  // Whether a running job has yet to leave any of `nodes`.
  bool AnyStillInUse(const NodeSet& nodes) const;

  // Starts to track a job that has `nodes` until its resize takes effect. If it is not `running`,
  // those are the nodes of a start that waits.
  void Track(JobIndex job, const NodeList& nodes, bool running);
  // Does nothing for a job that is not tracked.
  void OnPromised(JobIndex job, const NodeList& promised);
  // An earlier resize has given the job `held`, and it is now promised other nodes.
  void OnOutdatedResize(JobIndex job, const NodeList& held, const NodeList& promised);
  void Forget(JobIndex job);

 private:
  struct Entry {
    NodeList held;
    NodeSet leaving;
    bool running = true;
  };

  const NodeSet& CollectLeaving() const;

  absl::flat_hash_map<JobIndex, Entry> jobs_;
  mutable std::optional<NodeSet> leaving_;  // A cache, which each change of the entries resets.
};

}  // namespace batchloop
