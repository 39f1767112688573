#pragma once

#include <absl/container/btree_set.h>

#include <string>
#include <vector>

#include "simcore/scheduling/cluster_view.h"
#include "simcore/scheduling/grid_options.h"

namespace batchloop {

// Keeps a machine under a power cap, around the passes of a policy. The view lets no job start or
// grow past the cap; this class follows the meters, and acts when the cap is broken all the same.
class CapKeeper {
 public:
  // Whether the cap leaves any room.
  static absl::Status Check(const SimulationInfo& info, const PowerOptions& power,
                            const TimeSeries& cap);

  CapKeeper(const GridOptions& options, ClusterView& view, const JobWatts& watts,
            double decision_seconds);

  // Call these in their order for each reply. The first suspends and rejects jobs.
  void Enforce(const StepReply& reply, ClusterView& view);
  // For a policy that does not preempt, and so resumes no job. Returns the nodes that it has
  // withheld for the jobs that stay suspended.
  static NodeSet Resume(ClusterView& view);
  void PromiseToSuspended(ClusterView& view);
  // After the pass, for a policy whose jobs grow again: shrinks them if the head lacks only power.
  static void ShrinkForHead(ClusterView& view);
  void AskForNextCall(ClusterView& view);

  std::vector<std::string> Warnings() const;

 private:
  void FollowMeters(const StepReply& reply, ClusterView& view);
  void SuspendDownToCap(ClusterView& view);
  void RejectHopeless(const StepReply& reply, ClusterView& view);
  bool RejectIfHopeless(JobIndex job, ClusterView& view);

  double watch_seconds_;
  double poll_seconds_;
  double decision_seconds_;
  absl::btree_set<JobIndex> frugal_;     // the running jobs whose peak is below their most
  absl::btree_set<JobIndex> suspended_;  // for the cap
  double spared_watts_ = 0;              // by which the frugal jobs are counted below their most
  double next_trusted_ = kNever;         // when the next of them has been watched long enough
  double most_room_ = kNever;            // as of the last reply
  double asked_ = -kNever;
  uint64_t rejections_ = 0;
  std::string first_rejection_;
};

}  // namespace batchloop
