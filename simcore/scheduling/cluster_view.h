#pragma once

#include <absl/container/btree_set.h>

#include <optional>
#include <vector>

#include "simcore/scheduling/cluster_mirror.h"
#include "simcore/scheduling/node_choice.h"
#include "simcore/scheduling/power_manager.h"

namespace batchloop {

// The options that any policy can be combined with.
struct ViewOptions {
  PlacementRule placement = PlacementRule::kLowest;
  PowerOptions power;
};

// What a policy can decide. Each action changes the mirror at once, and adds the decisions that
// bring it about. It checks nothing: the simulation refuses a step that breaks a rule.
//
// An action invalidates iterators into running(). Python's Cluster has the same actions.
class ClusterView : public ClusterMirror {
 public:
  // Nodes and global links that a policy has chosen by itself.
  struct Assignment {
    NodeList nodes;
    LinkLayout links;
  };

  // Adds the first step's decisions.
  ClusterView(const SimulationInfo& info, const ViewOptions& options,
              std::vector<Decision>& decisions)
      : ClusterView(info, options.placement, PowerManager(options.power, info.machine, decisions)) {
  }

  // Takes in a reply, and rejects the waiting jobs that can never fit, or never again. Until
  // Finish(), actions add to `decisions`.
  void Update(const StepReply& reply, std::vector<Decision>& decisions);
  void Finish();

  // Whether the job's start waits for nodes that another job has yet to leave, or that are waking.
  bool IsStarting(JobIndex index) const;

  // The job gets as many GPUs as it can use and all its nodes have, unless `gpus_per_node` is
  // given. For a size above FreeFor(), it also gets nodes whose maintenance begins before its
  // planned end.
  void Start(JobIndex index, uint32_t num_nodes, std::optional<uint32_t> gpus_per_node = {});
  void StartOn(JobIndex index, Assignment assignment);

  // In these four, the last ranks leave, or new ones follow the old. A gain above RoomToGrow()
  // takes other free nodes too. Resize() is for a job that has stopped at a scheduling point.
  void Resize(JobIndex index, uint32_t num_nodes);
  // For any malleable job. It takes effect at the job's next scheduling point.
  void ResizeAhead(JobIndex index, uint32_t num_nodes);
  // Answers a job's request with a size from its present one to the one that it asks for.
  void Answer(JobIndex index, uint32_t num_nodes);
  void Grant(const ResizeRequested& request) { Answer(request.job, request.num_nodes); }
  // Gives a stopped job these nodes, as a resize or, if `answers`, as the answer to its request.
  void MoveTo(JobIndex index, Assignment assignment, bool answers);

  // After these two, job(index).request is null. Reject() is for a job without nodes.
  void Kill(JobIndex index);
  void Reject(JobIndex index);
  // Puts a starting or running job back in the queue, or rejects it if it can never fit again. No
  // event tells what a checkpoint has saved, so its planned run time stays as it was.
  void Requeue(JobIndex index);

  // Nodes that this puts to sleep are not free until it wakes them.
  void SetPower(const NodeSet& nodes, uint32_t state);
  void CallAt(double time);

  // These leave the mirror as it is; decisions.proto describes them.
  void Throttle(JobIndex index, double share) { Decide(ThrottleJob{index, share}); }
  void Throttle(LinkClass links, double share) { Decide(ThrottleLinks{links, share}); }
  void SetArgumentsOf(JobIndex index, Named<double> arguments) {
    Decide(SetArguments{index, std::move(arguments)});
  }
  void Submit(SubmitJob submission) { Decide(std::move(submission)); }
  void SubscribeTo(const Subscriptions& subscriptions) { Decide(Subscribe{subscriptions}); }

  // The decisions that follow take effect so much later, and are planned for then.
  void Delay(double seconds) {
    MarkDelay(seconds);
    Decide(TakeTime{seconds});
  }

  // Hides those of `nodes` that are free, and returns them. They must be offered again before
  // Finish().
  NodeSet Withhold(const NodeSet& nodes);
  void Offer(const NodeSet& withheld) { pool().Release(withheld); }

 private:
  // A start or resize of the last step, kept in case its decision lapses.
  struct Action {
    size_t decision = 0;
    JobIndex job{};
    NodeList nodes_before;  // Empty for a start.
    uint32_t gpus_before = 0;
  };

  ClusterView(const SimulationInfo& info, PlacementRule placement, PowerManager power);

  template <typename Kind>
  void Decide(Kind&& decision) {
    decisions_->emplace_back(std::forward<Kind>(decision));
  }

  void FollowEvents(const StepReply& reply);
  bool ForestallsRequeue(const Event& event, const std::vector<uint32_t>& lapsed);
  void Undo(const Action& action);
  void RejectThoseThatNoLongerFit(const StepReply& reply);
  void RejectIfHopeless(JobIndex index);

  NodeList Take(const NodeSet& candidates, uint32_t count);
  void TakeMoreIfShort(NodeList& nodes, uint32_t count, uint32_t gpus, double end);
  void Launch(JobIndex index, Assignment assignment, std::optional<uint32_t> gpus_per_node);
  void ConfirmStartIfRunning(JobIndex index);
  void AwaitResizeIfItMustWait(JobIndex index, const NodeList& nodes);
  // These two return the job's new number of GPUs, if its new nodes have fewer than it uses.
  std::optional<uint32_t> SetSize(JobIndex index, uint32_t num_nodes);
  std::optional<uint32_t> SetNodes(JobIndex index, NodeList nodes);

  NodeChoice choice_;
  PowerManager power_;
  std::vector<Decision>* decisions_ = nullptr;
  std::vector<Action> actions_;
  std::vector<std::pair<size_t, JobIndex>> requeues_;  // Those of the last step, by decision.
};

}  // namespace batchloop
