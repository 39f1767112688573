#pragma once

#include <absl/container/btree_map.h>

#include <memory>
#include <utility>
#include <vector>

#include "simcore/model/simulation.h"
#include "simcore/scheduling/job_queue.h"
#include "simcore/scheduling/node_pool.h"
#include "simcore/scheduling/pending_resizes.h"

namespace batchloop {

// The jobs and nodes of a simulation, as they will be once all decisions have taken effect. It
// follows the events and decides nothing; ClusterView adds the actions.
//
// Python's Mirror obeys the same rules, and tests/data/mirror/stream.txt holds both to them.
class ClusterMirror {
 public:
  // The simulation reports a start only if it had to wait, so the mirror keeps what it knows.
  enum class StartStatus : uint8_t { kUnsent, kSent, kKnownToRun };

  struct Job {
    std::shared_ptr<const JobRequest> request;  // Null once it has ended, or been killed.
    NodeList nodes;                             // As promised; empty while it waits.
    uint32_t gpus_per_node = 0;
    StartStatus start = StartStatus::kUnsent;
    double seconds = kNever;  // Its planned run time, less what a checkpoint has saved.
    double limit = kNever;    // Its planned end, once it has nodes.
  };

  double now() const { return now_; }
  const Job& job(JobIndex index) const { return jobs_[Raw(index)]; }
  // The jobs that may be started. One that waits for its dependencies is not among them.
  const JobQueue& queue() const { return queue_; }
  // The number of nodes of each running or starting job, in the order of their planned ends.
  const absl::btree_map<std::pair<double, JobIndex>, uint32_t>& running() const { return running_; }

  // NodePool describes these.
  const NodeSet& free() const { return pool_.free(); }
  const NodeSet& out_of_service() const { return pool_.out_of_service(); }
  const NodeSet& gone() const { return pool_.gone(); }
  const std::vector<Outage>& maintenance() const { return pool_.maintenance(); }
  const NodeSet& NodesWith(uint32_t gpus) const { return pool_.NodesWith(gpus); }
  // The nodes that jobs still hold until their pending shrinks take effect.
  const NodeSet& leaving() const { return resizes_.Leaving(); }

  // These two count only nodes in service with at least `gpus` GPUs.
  uint32_t FreeNodes(uint32_t gpus = 0) const { return pool_.CountFreeWith(gpus); }
  uint32_t NodesOf(JobIndex index, uint32_t gpus) const;
  // The nodes that are eligible for a waiting job to start on, or for a running job to grow into.
  NodeSet OpenTo(JobIndex index) const;
  // The number of those for a waiting job, and for a running one. Both are faster than OpenTo().
  uint32_t FreeFor(JobIndex index) const;
  uint32_t RoomToGrow(JobIndex index) const;
  // Whether a waiting job would fit if no other job ran.
  bool HasNodesFor(JobIndex index) const;

 protected:
  ClusterMirror(const SimulationInfo& info, const NodeSet& allowed_nodes);

  NodePool& pool() { return pool_; }
  const PendingResizes& resizes() const { return resizes_; }
  bool shares_nodes() const { return shares_nodes_; }
  // Whether all free nodes are eligible for a running job. This usual case needs no copy of them.
  bool MayGrowAnywhere(JobIndex index) const {
    return job(index).gpus_per_node == 0 && maintenance().empty() && leaving().empty();
  }

  // A job's planned end if the next decision starts it.
  double EndIfStarted(JobIndex index) const { return now_ + delay_ + job(index).seconds; }

  // Call BeginReply(), and then Follow() for each of the reply's events.
  void BeginReply(const StepReply& reply);
  void Follow(const Event& event);

  // These record what a decision does to a job. The caller has taken its new nodes from the pool.
  void MarkStarted(JobIndex index, NodeList nodes, uint32_t gpus_per_node);
  // Returns the nodes that it was promised before.
  NodeList MarkResized(JobIndex index, NodeList nodes);
  void MarkQueued(JobIndex index);
  void MarkEnded(JobIndex index);
  void MarkDelay(double seconds) { delay_ += seconds; }
  void SetGpus(JobIndex index, uint32_t gpus) { jobs_[Raw(index)].gpus_per_node = gpus; }
  void SetStartStatus(JobIndex index, StartStatus status) { jobs_[Raw(index)].start = status; }
  // The job's next resize does not take effect at once.
  void AwaitResize(JobIndex index, bool running) {
    resizes_.Track(index, job(index).nodes, running);
  }

  // Takes nodes that the policy has named for a job, which others may have as well.
  void TakeNamed(JobIndex index, const NodeSet& nodes);
  // Frees nodes that the job is no longer promised, unless it has shared them with another.
  void Release(JobIndex index, NodeSet nodes);

 private:
  void OnSubmitted(const JobSubmitted& submitted);
  void OnQueued(const JobQueued& queued);
  void OnStarted(JobIndex index, double time);
  void OnResized(const JobResized& resized);
  void Enqueue(JobIndex index);
  void Vacate(JobIndex index);

  NodePool pool_;
  PendingResizes resizes_;
  bool shares_nodes_;              // The scenario allows oversubscription.
  bool has_shared_nodes_ = false;  // The policy has made use of that.
  double now_ = 0;
  double delay_ = 0;  // The seconds that the decisions since the last reply have taken.
  std::vector<Job> jobs_;
  JobQueue queue_;
  absl::btree_map<std::pair<double, JobIndex>, uint32_t> running_;
};

}  // namespace batchloop
