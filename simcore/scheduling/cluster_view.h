#pragma once

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include <optional>
#include <vector>

#include "simcore/scheduling/cluster_mirror.h"
#include "simcore/scheduling/node_choice.h"
#include "simcore/scheduling/node_promise.h"
#include "simcore/scheduling/power_manager.h"

namespace batchloop {

// The options that any policy can be combined with.
struct ViewOptions {
  PlacementRule placement = PlacementRule::kLowest;
  PowerOptions power;
  // Decisions take effect so much later. Plans ignore that, but events can come in between.
  double decision_seconds = 0;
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
    NodeShares shares;  // empty for whole nodes
  };

  // Adds the first step's decisions.
  ClusterView(const SimulationInfo& info, const ViewOptions& options,
              std::vector<Decision>& decisions)
      : ClusterView(info, options, PowerManager(options.power, info.machine, decisions)) {}

  // Takes in a reply, and rejects the waiting jobs that can never fit, or never again. Until
  // Finish(), actions add to `decisions`.
  void Update(const StepReply& reply, std::vector<Decision>& decisions);
  void Finish();

  // Whether the job's start waits for nodes that another job has yet to leave or that are waking,
  // or for its links. With shares it may be running already.
  bool IsStarting(JobIndex index) const;

  // Whether the job is known to run on the nodes that it is promised.
  bool IsSettled(JobIndex index) const;
  // Whether the job runs on other nodes or shares than it is promised.
  bool IsResizing(JobIndex index) const;
  // Whether the job has nodes, and no resumption that has yet to take effect.
  bool CanResize(JobIndex index) const;
  // For a job that the last reply shows at a scheduling point or a request: whether it still is.
  bool IsStillStopped(JobIndex index) const {
    return !job(index).nodes.empty() && job(index).start != StartStatus::kUnsent;
  }

  // Where shares are allocated, the job gets the least that it asks for. On whole nodes it gets as
  // many GPUs as it can use and all its nodes have. `gpus_per_node` overrides both. For a size
  // above FreeFor(), it also gets nodes whose maintenance begins before its planned end.
  void Start(JobIndex index, uint32_t num_nodes, std::optional<uint32_t> gpus_per_node = {});
  void StartOn(JobIndex index, Assignment assignment);
  // For a job that Fits(): with as many nodes as it can use, and then the widest share of those.
  void StartAtLargest(JobIndex index, uint32_t most_nodes = UINT32_MAX);

  // These are for a mixed view, and a policy that keeps some open nodes from a job. It finds the
  // lowest CandidatesFor(count) nodes, lets the placement choose from those, and starts the job
  // there with the least that it asks for.
  uint32_t CandidatesFor(uint32_t count) const;
  NodeList Choose(JobIndex index, const NodeSet& candidates, uint32_t count);
  void StartOnChosen(JobIndex index, NodeList nodes);
  // As Choose(), for any view and any claim.
  NodeList Pick(const NodeSet& candidates, uint32_t count, const Claim& claim);
  // The view keeps it from one pass to the next, since it is costly to work out.
  NodePromise& promise() { return promise_; }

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
  // Gives a malleable job that has shares so many cores and GPUs on each of its nodes, from its
  // next scheduling point on.
  void Reshare(JobIndex index, uint32_t cores, uint32_t gpus);
  // Lets a malleable job that IsResizing() stay as it is, unless what it was to give up has been
  // promised to another job or has left service.
  void TakeBackResize(JobIndex index);

  // For a running job that the policy knows to end sooner. Only the plans change.
  void AdvancePlannedEnd(JobIndex index, double seconds) {
    MoveLimit(index, job(index).limit - seconds);
  }

  // For a running job. It keeps its memory.
  void Suspend(JobIndex index);
  // On the nodes and links that it had, or on as many others. A job that spreads may also get other
  // shares, of any number of nodes.
  void Resume(JobIndex index);
  void ResumeOn(JobIndex index, NodeList nodes, LinkLayout links = {}, NodeShares shares = {});
  void Reserve(AdvanceReservation reservation);
  void Unreserve(const std::string& name);

  // After these two, job(index).request is null. Reject() is for a job without nodes.
  void Kill(JobIndex index);
  void Reject(JobIndex index);
  // Puts a starting, running or suspended job back in the queue, or rejects it if it can never fit
  // again. No event tells what a checkpoint has saved, so its planned run time stays as it was.
  void Requeue(JobIndex index);

  // Nodes that this puts to sleep are not free until it wakes them.
  void SetPower(const NodeSet& nodes, uint32_t state);
  // Wakes those that idle-shutdown has put to sleep. Call it before StartOn() or MoveTo().
  void Wake(const NodeSet& nodes) { power_.Wake(nodes, *decisions_); }
  void CallAt(double time);
  // Asks for a call at `time` unless `asked`, the last time that it has asked for in this way, is
  // still to come and no later.
  void CallBy(double time, double& asked);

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

  // Opens `nodes` to no job, and returns those that were not withheld already. They must be offered
  // again before Finish().
  NodeSet Withhold(const NodeSet& nodes);
  void Offer(const NodeSet& withheld);

 private:
  // These act between a policy's passes, and need more of the mirror than a policy does.
  friend class CapKeeper;
  friend class Deferral;
  friend class Shrinking;

  // What the last step has done to a job's nodes, kept in case its decision lapses.
  struct Action {
    enum class Kind : uint8_t { kStart, kResize, kSuspend, kResume };

    size_t decision = 0;
    JobIndex job{};
    Kind kind = Kind::kStart;
    uint32_t gpus_before = 0;
    Holding before;
  };

  ClusterView(const SimulationInfo& info, const ViewOptions& options, PowerManager power);

  template <typename Kind>
  void Decide(Kind&& decision) {
    decisions_->emplace_back(std::forward<Kind>(decision));
  }

  void FollowEvents(const StepReply& reply);
  void NoteStartBeforeResize(JobIndex index, double time);
  bool ForestallsRequeue(const Event& event, const std::vector<uint32_t>& lapsed);
  void Undo(const Action& action);
  void RejectThoseThatNoLongerFit(const StepReply& reply);
  void RejectIfHopeless(JobIndex index);

  NodeList Take(const NodeSet& candidates, uint32_t count, const Claim& claim = {});
  void TakeMoreIfShort(JobIndex index, NodeList& nodes, uint32_t count, const Claim& claim,
                       double end);
  void StartWithShares(JobIndex index, NodeList nodes, std::optional<uint32_t> gpus_per_node);
  void Launch(JobIndex index, Assignment assignment, std::optional<uint32_t> gpus_per_node);
  void ConfirmStartIfRunning(JobIndex index);
  void AwaitResizeIfItMustWait(JobIndex index, const NodeList& nodes);
  // These two return the job's new number of GPUs, if its new nodes have fewer than it uses.
  std::optional<uint32_t> SetSize(JobIndex index, uint32_t num_nodes);
  std::optional<uint32_t> SetNodes(JobIndex index, NodeList nodes, NodeShares shares);
  void AwaitNextPoint(JobIndex index);

  NodeChoice choice_;
  PowerManager power_;
  NodePromise promise_;
  bool rewiring_takes_time_;
  double decision_seconds_;
  absl::flat_hash_map<JobIndex, LinkLayout> links_;  // Of the jobs that have any.
  std::vector<Decision>* decisions_ = nullptr;
  std::vector<Action> actions_;
  std::vector<std::pair<size_t, JobIndex>> requeues_;     // Those of the last step, by decision.
  std::vector<std::pair<size_t, std::string>> reserved_;  // Likewise.
};

}  // namespace batchloop
