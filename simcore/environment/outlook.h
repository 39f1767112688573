#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <utility>
#include <vector>

#include "simcore/scheduling/cluster_mirror.h"

namespace batchloop {

// When waiting jobs will fit, by the walltimes, if no other job starts. It overlooks outages to
// come.
class Outlook {
 public:
  // `view` must outlive it, and must not change meanwhile.
  explicit Outlook(const ClusterMirror& view);

  // kNever if the planned ends do not make room for the job.
  double SecondsUntilItFits(JobIndex job);

 private:
  // A running job leaves a node.
  struct Departure {
    double end = 0;
    uint32_t node = 0;
    NodeShare room_before;
    NodeShare room_after;
  };

  void ListDepartures();
  double FirstFitOf(const JobDemand& demand) const;

  const ClusterMirror& view_;
  // While any node will do for any job: how many are free from when.
  absl::InlinedVector<std::pair<uint32_t, double>, 64> free_nodes_;
  // Otherwise, in the order of their ends, and the answers so far by demand.
  std::vector<Departure> departures_;
  absl::flat_hash_map<uint32_t, double> first_fits_;
};

}  // namespace batchloop
