#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "absl/container/btree_map.h"
#include "simcore/model/simulation.h"
#include "simcore/policy/job_queue.h"

namespace batchloop {

// A policy's picture of the simulation, kept up from the events. Each action changes the picture
// and adds the decision that brings it about. Actions give out the lowest free ids.
class ClusterView {
 public:
  struct Job {
    std::shared_ptr<const JobRequest> request;  // null once it has ended
    NodeList nodes;                             // empty while it waits
    uint32_t gpus_per_node = 0;
    double limit = kNever;  // when it reaches its walltime
  };

  explicit ClusterView(const MachineInfo& machine);

  // Takes in a reply, and rejects the new jobs that can never fit. Until the next call, actions add
  // to `decisions`.
  void Update(const StepReply& reply, std::vector<Decision>& decisions);

  double now() const { return now_; }
  const Job& job(JobIndex index) const { return jobs_[Raw(index)]; }
  const JobQueue& queue() const { return queue_; }
  // The number of nodes of each running job, by its limit.
  const absl::btree_map<std::pair<double, JobIndex>, uint32_t>& running() const { return running_; }

  // These count only nodes with at least `gpus` GPUs.
  uint32_t FreeNodes(uint32_t gpus = 0) const;
  uint32_t NodesOf(JobIndex index, uint32_t gpus) const;

  // The job gets as many GPUs as it can use and all those nodes have.
  void Start(JobIndex index, uint32_t num_nodes);
  // Of a stopped job. The last ranks leave, and new ones follow the old.
  void Resize(JobIndex index, uint32_t num_nodes);
  void Grant(const ResizeRequested& request);

 private:
  const NodeSet& NodesWith(uint32_t gpus) const;
  NodeList TakeLowest(uint32_t count, uint32_t gpus);
  void SetSize(JobIndex index, uint32_t num_nodes);
  void OnSubmitted(const JobSubmitted& submitted);
  void OnEnded(JobIndex index);

  // For each count of GPUs in the machine, the nodes with at least that many.
  absl::btree_map<uint32_t, NodeSet> nodes_by_gpus_;
  NodeSet free_;
  double now_ = 0;
  std::vector<Job> jobs_;
  JobQueue queue_;
  absl::btree_map<std::pair<double, JobIndex>, uint32_t> running_;
  std::vector<Decision>* decisions_ = nullptr;
};

}  // namespace batchloop
