#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include <memory>
#include <vector>

#include "simcore/model/simulation.h"
#include "simcore/scheduling/job_queue.h"
#include "simcore/scheduling/node_choice.h"
#include "simcore/scheduling/power_manager.h"

namespace batchloop {

// What any policy can be combined with.
struct ViewOptions {
  PlacementRule placement = PlacementRule::kLowest;
  PowerOptions power;
};

// A policy's picture of the simulation, kept up from the events. Each action changes the picture
// and adds the decisions that bring it about.
class ClusterView {
 public:
  struct Job {
    std::shared_ptr<const JobRequest> request;  // null once it has ended
    NodeList nodes;                             // as promised; empty while it waits
    uint32_t gpus_per_node = 0;
    double seconds = kNever;  // to expect, less what a checkpoint has saved
    double limit = kNever;    // when those are over
  };

  // Nodes and global links that a policy has chosen by itself.
  struct Assignment {
    NodeList nodes;
    LinkLayout links;
  };

  // Adds the first step's decisions.
  ClusterView(const SimulationInfo& info, const ViewOptions& options,
              std::vector<Decision>& decisions);

  // Takes in a reply, and rejects the waiting jobs that can never fit, or never again. Until
  // Finish(), actions add to `decisions`.
  void Update(const StepReply& reply, std::vector<Decision>& decisions);
  void Finish();

  double now() const { return now_; }
  const Job& job(JobIndex index) const { return jobs_[Raw(index)]; }
  const JobQueue& queue() const { return queue_; }
  // The number of nodes of each running job, by its limit.
  const absl::btree_map<std::pair<double, JobIndex>, uint32_t>& running() const { return running_; }
  // Now or to come, in the order of their starts.
  const std::vector<Outage>& maintenance() const { return maintenance_; }
  // The nodes with at least `gpus` GPUs, whatever their state.
  const NodeSet& NodesWith(uint32_t gpus) const { return nodes_by_gpus_.lower_bound(gpus)->second; }
  const NodeSet& out_of_service() const { return out_of_service_; }

  // These count only nodes in service with at least `gpus` GPUs.
  uint32_t FreeNodes(uint32_t gpus = 0) const;
  uint32_t NodesOf(JobIndex index, uint32_t gpus) const;
  // The free nodes that a waiting job could start on now. It must end before their maintenance.
  uint32_t FreeFor(JobIndex index) const;
  // The same as a set, also for a running job.
  NodeSet OpenTo(JobIndex index) const;
  const NodeSet& free() const { return free_; }
  // Whether it would fit if no other job ran.
  bool HasNodesFor(JobIndex index) const;
  // The nodes that a running job could gain.
  uint32_t RoomToGrow(JobIndex index) const;

  // The job gets as many GPUs as it can use and all those nodes have.
  void Start(JobIndex index, uint32_t num_nodes);
  void StartOn(JobIndex index, Assignment assignment);
  // For a stopped job: a resize, or the answer to its request.
  void MoveTo(JobIndex index, Assignment assignment, bool answers);
  // The last ranks leave, and new ones follow the old. These two are for a stopped job.
  void Resize(JobIndex index, uint32_t num_nodes);
  void Grant(const ResizeRequested& request);
  // It takes effect at the job's next scheduling point.
  void ResizeAhead(JobIndex index, uint32_t num_nodes);
  void CallAt(double time);

  // Hides those of `nodes` that are free, and returns them. They must be offered again before
  // Finish().
  NodeSet Withhold(const NodeSet& nodes);
  void Offer(const NodeSet& withheld) { free_.Add(withheld); }

 private:
  // An action of the last step, in case it lapses.
  struct Action {
    size_t decision = 0;
    JobIndex job{};
    NodeList nodes_before;
  };

  // Of a job with a start or resize that may be pending.
  struct Held {
    NodeList nodes;
    NodeSet leaving;  // those that are not promised to it
  };

  void Handle(const Event& event);
  void NoteHeld(JobIndex index);
  void ForgetHeld(JobIndex index);
  void OnSubmitted(const JobSubmitted& submitted);
  void OnNodesChanged(const NodesChanged& change);
  void OnNodesGone(const NodeSet& nodes);
  bool CanEverFit(const JobRequest& request) const;
  void RejectIfHopeless(JobIndex index);
  void Enqueue(JobIndex index);
  void Vacate(JobIndex index);
  void Release(const NodeSet& nodes);
  void Undo(const Action& action);
  void SetLimit(JobIndex index, double limit);

  NodeSet SafeUntil(double until, NodeSet nodes) const;
  NodeSet Candidates(uint32_t gpus, double until) const;
  const NodeSet& Leaving() const;
  bool MayGrowAnywhere(JobIndex index) const;
  NodeSet CandidatesToGrow(JobIndex index) const;
  NodeList Take(const NodeSet& candidates, uint32_t count);
  void Launch(JobIndex index, Assignment assignment);
  void SetSize(JobIndex index, uint32_t num_nodes);

  NodeChoice choice_;
  PowerManager power_;
  // For each count of GPUs in the machine, the nodes with at least that many.
  absl::btree_map<uint32_t, NodeSet> nodes_by_gpus_;
  std::vector<Outage> maintenance_;
  NodeSet out_of_service_;
  NodeSet gone_;    // out of service for good
  NodeSet free_;    // promised to no job, and in service
  NodeSet parked_;  // promised to no job, but out of service or ruled out by the power cap
  absl::flat_hash_map<JobIndex, Held> held_;
  mutable std::optional<NodeSet> leaving_;  // of them all; made when it is asked for
  double now_ = 0;
  std::vector<Job> jobs_;
  JobQueue queue_;
  absl::btree_map<std::pair<double, JobIndex>, uint32_t> running_;
  std::vector<Decision>* decisions_ = nullptr;
  std::vector<Action> actions_;
};

}  // namespace batchloop
