#pragma once

#include <absl/container/btree_map.h>
#include <absl/functional/function_ref.h>

#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "simcore/model/reservation_book.h"
#include "simcore/model/simulation.h"
#include "simcore/scheduling/demands.h"
#include "simcore/scheduling/job_queue.h"
#include "simcore/scheduling/job_watts.h"
#include "simcore/scheduling/live_jobs.h"
#include "simcore/scheduling/node_pool.h"
#include "simcore/scheduling/pending_resizes.h"
#include "simcore/scheduling/power_plan.h"

namespace batchloop {

// The jobs and nodes of a simulation, as they will be once all decisions have taken effect. It
// follows the events and decides nothing; ClusterView adds the actions.
//
// While any whole node will do for any job, it only keeps sets of nodes. It becomes *mixed*, and
// keeps the room of each node too, once it matters which nodes a job gets.
//
// Python's Mirror obeys the same rules, and tests/data/mirror/stream.txt holds both to them.
class ClusterMirror {
 public:
  // The simulation reports a start only if it had to wait, so the mirror keeps what it knows.
  enum class StartStatus : uint8_t { kUnsent, kSent, kKnownToRun };

  struct Job {
    std::shared_ptr<const JobRequest> request;  // Null once it has ended, or been killed.
    NodeList nodes;  // As promised; empty while it waits or is suspended.
    uint32_t gpus_per_node = 0;
    StartStatus start = StartStatus::kUnsent;
    bool resumed = false;  // Its last start was a resumption.
    // Its launch delay and its planned run time, less what a checkpoint has saved.
    double seconds = kNever;
    double limit = kNever;   // Its planned end, once it has nodes.
    double seconds_run = 0;  // The part of `seconds` that had passed when it was last suspended.
    NodeShares shares;       // Of `nodes`; empty for whole nodes.
    const JobDemand* demand = nullptr;  // Never null in a mixed mirror.
    double started_at = 0;              // when it last started or resumed
    double sized_at = 0;                // when it got what it holds
    std::optional<JobDraw> draw;        // With the subscription `power_draw`, once it is measured.
    double trusted_watts = kNever;      // A power cap counts it as drawing no more than this.
    bool kept_small = false;            // It may not grow.
  };

  // Nodes, and the share of each.
  struct Holding {
    NodeList nodes;
    NodeShares shares;
  };

  // What a job holds in all.
  struct Amounts {
    double nodes = 0;  // A share counts as its largest part of any resource of its node.
    double cores = 0;  // It is 0 unless the mirror is mixed.
    double gpus = 0;
    double memory = 0;
  };

  double now() const { return now_; }
  double launch_delay() const { return launch_delay_; }
  const Job& job(JobIndex index) const { return jobs_[index]; }
  uint32_t jobs_submitted() const { return jobs_.submitted(); }
  // The series of carbon, prices and the power cap, on the clock of now().
  const Grid& grid() const { return *grid_; }
  // With the subscription `power_draw`: what all nodes have drawn up to now.
  std::optional<double> watts() const { return watts_; }
  // The jobs that may be started. One that waits for its dependencies is not among them.
  const JobQueue& queue() const { return queue_; }
  // The number of nodes of each running or starting job, in the order of their planned ends.
  const absl::btree_map<std::pair<double, JobIndex>, uint32_t>& running() const { return running_; }
  // What each suspended job had. It keeps the memory of that.
  const absl::btree_map<JobIndex, Holding>& suspended() const { return suspended_; }
  const ReservationBook& reservations() const { return reservations_; }
  Amounts HeldBy(JobIndex index) const;

  // NodePool describes these. A free node is wholly idle.
  const NodeSet& free() const { return pool_.free(); }
  NodeSet Unpromised() const { return pool_.Unpromised(); }
  const NodeSet& out_of_service() const { return pool_.out_of_service(); }
  const NodeSet& unusable() const { return pool_.unusable(); }
  const NodeSet& gone() const { return pool_.gone(); }
  const std::vector<Outage>& maintenance() const { return pool_.maintenance(); }
  const NodeSet& NodesWith(uint32_t gpus) const { return pool_.NodesWith(gpus); }
  // The nodes of which jobs hold more than they are promised, until their shrinks take effect.
  const NodeSet& leaving() const { return resizes_.Leaving(); }

  bool is_mixed() const { return rooms_.size() > 0; }
  // Makes it mixed if the job would keep memory while it is suspended.
  void PrepareToSuspend(JobIndex index);
  // These two are empty unless it is mixed.
  const NodeRooms& rooms() const { return rooms_; }
  const Demands& demands() const { return demands_; }

  // These two count only nodes in service with at least `gpus` GPUs.
  uint32_t FreeNodes(uint32_t gpus = 0) const { return pool_.CountFreeWith(gpus); }
  uint32_t NodesOf(JobIndex index, uint32_t gpus) const;
  // No job can get more nodes than this now.
  uint32_t MostNodes() const {
    return allocates_shares_ ? rooms_.nodes_with_free_cores() : free().size();
  }

  // Whether a waiting job can start now, at its least size.
  bool Fits(JobIndex index) const {
    return is_mixed() ? FitsInRooms(index) && HasPowerFor(index)
                      : FreeFor(index) >= job(index).request->nodes.min;
  }
  // The nodes that are open to a waiting job to start on, or to a running job to grow into.
  NodeSet OpenTo(JobIndex index) const;
  // The number of those for a waiting job, and for a running one. Both are faster than OpenTo(),
  // and may stop counting at the job's maximum size. Neither is above MostNewNodes().
  uint32_t FreeFor(JobIndex index) const;
  uint32_t RoomToGrow(JobIndex index) const;
  // The nodes that would be open to a job if no other job ran, and whether they are enough.
  NodeSet InServiceFor(JobIndex index) const;
  bool HasNodesFor(JobIndex index) const;
  // Whether a suspended job can go on where it is.
  bool CanResume(JobIndex index) const;
  // For a job with shares: the largest share in its ranges that all its nodes have room for.
  NodeShare WidestShare(JobIndex index) const;
  // The share of a job that has so many cores and GPUs on a node.
  NodeShare ShareWith(JobIndex index, uint32_t cores, uint32_t gpus) const;

  // The nodes that could ever suit a job.
  const NodeSet& EligibleFor(JobIndex index) const;

  // Under the scenario's power cap, Fits(), FreeFor(), RoomToGrow(), CanResume() and WidestShare()
  // keep to it. The following are for a policy that finds room in other ways.

  bool is_capped() const { return cap_.has_value(); }
  // How many nodes a job may start on or gain, if they are open.
  uint32_t MostNewNodes(JobIndex index) const;
  // For a waiting job at its least size, or a suspended one: as things are, and without some
  // running jobs.
  bool HasPowerFor(JobIndex index) const;
  bool HasPowerWithout(JobIndex index, std::span<const JobIndex> without);
  // Whether a waiting job lacks power, and would lack more later in its run than now.
  bool MeetsLowerCap(JobIndex index) const;
  // No more of the free nodes can be used now, or once the pending shrinks have taken effect.
  uint32_t FreeNodesWithPower() const;
  // Whether a job that needs so much might have power. If one does, so does any smaller.
  bool MayHavePowerFor(JobQueue::Need need) const;
  // Until the next reply, keeps the job's power from others, at the first time from `from` on at
  // which there is enough. PowerPromisedAt() gives that time, and for any other job the present.
  void PromisePower(JobIndex index, double from);
  double PowerPromisedAt(JobIndex index) const;

  // The rest is for a mixed mirror.

  // What a job would take on a further node.
  Claim ClaimOf(JobIndex index) const;
  // The lowest nodes, `most` at most, that are open to the job if it plans to end at `end`, and
  // that `accept` takes. Unlike OpenTo(), it includes leaving nodes.
  NodeSet Find(JobIndex index, const Claim& claim, double end, uint32_t most,
               absl::FunctionRef<bool(uint32_t)> accept = AnyNode) const;
  // The same for any job with the demand, maintenance and reservations aside. It only counts.
  uint32_t Count(const JobDemand& demand, absl::FunctionRef<bool(uint32_t)> accept = AnyNode) const;
  // No more nodes than this have room for the demands of a family. It takes no search.
  uint64_t MostFitting(const Demands::Family& family) const {
    return family.fitting.Get(rooms_.eased(), [this, demand = family.first](uint32_t node) {
      return rooms_.Fits(demand->claim, node) && HasNode(demand->nodes, node);
    });
  }
  bool Fits(const JobDemand& demand) const;
  // The room of a node, less what the reservations of others keep from the job.
  NodeShare RoomFor(JobIndex index, uint32_t node) const;

  // A job's planned end if the next decision starts or resumes it.
  double EndIfStarted(JobIndex index) const {
    return now_ + delay_ + (job(index).seconds - job(index).seconds_run);
  }

 protected:
  ClusterMirror(const SimulationInfo& info, const NodeSet& allowed_nodes);

  struct Cap {
    JobWatts watts;
    PowerPlan plan;
    double lacked_by_head = 0;    // The watts that the head lacked when it got its promise.
    size_t endless_in_queue = 0;  // the waiting jobs without a planned end
    // While this job is the head, none grows, since others are shrinking to leave it their watts.
    std::optional<JobIndex> shrunk_for;
    // Whether the cap has kept anything from a job since the last reply.
    mutable bool has_refused = false;
    // A cache: when each waiting job would first fit under the cap, if no other job ran.
    mutable absl::flat_hash_map<JobIndex, double> windows;
  };

  // Call it before the first reply. Decisions take effect after `lead_seconds`.
  void KeepToCap(TimeSeries cap, const JobWatts& watts, double lead_seconds);
  const Cap& cap() const { return cap_.value(); }
  void NoteShrinksFor(std::optional<JobIndex> head) { cap_.value().shrunk_for = head; }
  // What a job can add to the machine's power with what it holds, or at its least size.
  double MostWattsOf(JobIndex index) const;
  // It is 0 if the queue is empty.
  double WattsThatHeadLacks() const;
  // For how long a job must fit under the cap to start. It is 0 for one that cannot do without a
  // suspension, and for one without a planned end.
  double SecondsThatMustFit(JobIndex index) const;
  // Holds until the job gets other nodes or shares.
  void TrustWatts(JobIndex index, double watts);
  void TakeReadings(const PowerDraw& draw);
  // The last time at which any job got other nodes or shares.
  double last_sized_at() const { return last_sized_at_; }
  void KeepSmall(JobIndex index, bool kept) { jobs_[index].kept_small = kept; }
  void Enqueue(JobIndex index);
  void Dequeue(JobIndex index);

  NodePool& pool() { return pool_; }
  const PendingResizes& resizes() const { return resizes_; }
  bool oversubscribes() const { return oversubscribes_; }
  // Whether all free nodes are open to a running job. This usual case needs no copy of them.
  bool MayGrowAnywhere(JobIndex index) const {
    return job(index).gpus_per_node == 0 && maintenance().empty() && leaving().empty() &&
           !is_mixed();
  }
  // Whether the nodes that are not gone are enough for the job's least size.
  bool CanEverHold(JobIndex index) const;

  // Call BeginReply(), and then Follow() for each of the reply's events.
  void BeginReply(const StepReply& reply);
  void Follow(const Event& event);

  // These record what a decision does to a job. The caller has taken its new nodes from the pool.
  void MarkStarted(JobIndex index, NodeList nodes, NodeShares shares, uint32_t gpus_per_node);
  // Returns what it was promised before.
  Holding MarkResized(JobIndex index, NodeList nodes, NodeShares shares);
  void MarkSuspended(JobIndex index);
  // Without `shares`, it gets those that it had.
  void MarkResumed(JobIndex index, NodeList nodes, NodeShares shares = {});
  void MarkQueued(JobIndex index);
  void MarkEnded(JobIndex index);
  void MarkDelay(double seconds) { delay_ += seconds; }
  void MarkReserved(const AdvanceReservation& reservation);
  void MarkUnreserved(std::string_view name) { reservations_.Remove(name); }
  // Only for nodes whose service has changed.
  void Touch(const NodeSet& nodes) {
    if (is_mixed()) rooms_.Touch(nodes);
  }
  void MoveLimit(JobIndex index, double limit);
  void SetGpus(JobIndex index, uint32_t gpus) {
    jobs_[index].gpus_per_node = gpus;
    Recount(index);
  }
  void SetStartStatus(JobIndex index, StartStatus status) { jobs_[index].start = status; }
  void SetSecondsRun(JobIndex index, double seconds) { jobs_[index].seconds_run = seconds; }
  // The job's next resize does not take effect at once.
  void AwaitResize(JobIndex index, bool running) {
    resizes_.Track(index, job(index).nodes, job(index).shares, running);
  }

  // Takes nodes that the policy has named for a job, which others may have as well.
  void TakeNamed(JobIndex index, const NodeSet& nodes);
  // Frees nodes that the job is no longer promised, unless it has shared them with another.
  void Release(JobIndex index, NodeSet nodes);

 private:
  static bool AnyNode(uint32_t /*node*/) { return true; }

  void OnSubmitted(const JobSubmitted& submitted);
  void TakeOver(JobIndex index, const EarlierStart& start);
  void OnQueued(const JobQueued& queued);
  void OnStarted(JobIndex index, double time);
  void OnResized(const JobResized& resized);
  void Vacate(JobIndex index);
  void DropSuspension(JobIndex index);

  void BecomeMixed();
  void ForEachShareOf(JobIndex index, const NodeList& nodes, const NodeShares& shares,
                      absl::FunctionRef<void(uint32_t, const NodeShare&)> visit) const;
  // These four keep the rooms and the reservations in step with a job.
  void HoldOn(uint32_t node, const NodeRooms::Holding& holding);
  void Hold(JobIndex index);
  void HoldMemory(JobIndex index, const Holding& kept);
  void ReleaseOn(JobIndex index, const NodeList& nodes);
  bool FitsInRooms(JobIndex index) const;
  NodeSet Usable(const JobDemand& demand, const Claim& claim) const;
  NodeSet FindGrowth(JobIndex index, uint32_t most) const;

  void NoteNewHolding(JobIndex index);
  // Keeps the plan of power in step with a job.
  void Recount(JobIndex index);
  Claim WidestClaimOf(JobIndex index) const;
  // The watts that a job may take: one without nodes in all, and a running one in addition.
  double RoomToStart(JobIndex index) const;
  double RoomToWiden(JobIndex index) const;
  uint32_t NodesUnderCap(JobIndex index) const;
  bool HasPowerToWiden(JobIndex index, const NodeShare& share) const;
  // How many of so many open nodes a job may have. Fewer than `wanted` are of no use to it anyway.
  uint32_t Allowed(JobIndex index, uint32_t open, uint32_t wanted) const {
    const bool is_limited = open >= wanted && (cap_ || job(index).kept_small);
    return is_limited ? std::min(open, MostNewNodes(index)) : open;
  }

  MachineInfo machine_;
  NodePool pool_;
  PendingResizes resizes_;
  bool allocates_shares_;
  bool oversubscribes_;              // The scenario allows it.
  bool has_oversubscribed_ = false;  // The policy has made use of that.
  double launch_delay_;
  double now_ = 0;
  double delay_ = 0;  // The seconds that the decisions since the last reply have taken.
  LiveJobs<Job> jobs_;
  JobQueue queue_;
  absl::btree_map<std::pair<double, JobIndex>, uint32_t> running_;
  absl::btree_map<JobIndex, Holding> suspended_;
  ReservationBook reservations_;
  NodeRooms rooms_;
  Demands demands_;
  std::shared_ptr<const Grid> grid_;  // Copies of a view share it.
  std::optional<double> watts_;
  std::optional<Cap> cap_;
  double last_sized_at_ = -kNever;
};

}  // namespace batchloop
