#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "simcore/formats/text/job_complaints.h"
#include "simcore/scheduling/cluster_view.h"
#include "simcore/slurm_model/admission.h"
#include "simcore/slurm_model/occupancy.h"
#include "simcore/slurm_model/pass_clock.h"
#include "simcore/slurm_model/queue.h"

namespace batchloop::slurm_model {

// The state of the model's slurmctld, and what its passes can do with it. Each action goes through
// the view, and the state then follows the view, just as it does after an event.
class Controller {
 public:
  enum class Outcome : uint8_t { kStarted, kNodesBusy, kLimited };

  // `info` must outlive it.
  Controller(const SimulationInfo& info, std::unique_ptr<Site> site);

  // Moves to the time of the view's last reply. Call it first, and then Follow() for the reply.
  void AdvanceTo(ClusterView& view);
  void Follow(const StepReply& reply);

  double now() const { return clock_.now(); }
  const Site& site() const { return *site_; }
  ClusterView& view() { return *view_; }
  Queue& queue() { return queue_; }
  Occupancy& occupancy() { return occupancy_; }
  Selector& selector() { return selector_; }
  PassClock& passes() { return passes_; }
  const UsageClock& clock() const { return clock_; }
  JobComplaints& complaints() { return complaints_; }
  const NodeBits& nodes_in_service() const { return in_service_; }
  Job* FindOrNull(JobIndex index);
  const std::set<JobIndex>& malleable_jobs() const { return malleable_; }  // that have nodes

  // It grows with each change after which a pass might decide otherwise.
  uint64_t version() const { return version_; }
  void NoteChange() { ++version_; }
  // The next time at which a job may start although no event tells of it, or kNever.
  double NextChange();

  // Whether anything but nodes and limits holds the job back, such as a licence.
  bool IsHeldBack(const Job& job) const;
  bool IsWithinLimits(const Choice& choice, const Amounts& amounts,
                      std::span<const Seat> seats = {});
  // Takes out the nodes that are reserved for others at any time that the job would need them, from
  // `start` on. Returns when the first of those reservations ends, or kNever.
  double KeepUnreserved(const Job& job, const Choice& choice, double start, NodeBits& nodes) const;
  bool has_reservations() const { return !reservations_.empty(); }
  bool has_suspended_jobs() const { return !suspended_.empty(); }
  // Whether any waiting job has room now, whatever is promised to others.
  bool HasRoomForAny();

  // `nodes` are those of the demand that it may have. It preempts if it may and must.
  Outcome TryToStart(Job& job, const Choice& choice, const NodeBits& nodes);
  // For the waiting parts of a heterogeneous job, each with the nodes that it may have. It starts
  // all or none, and preempts nothing.
  bool TryToStartTogether(const std::vector<std::pair<Job*, NodeBits>>& parts);
  // For a job that has stopped at a scheduling point, or with a request that this `answers`.
  void Resize(Job& job, NodeList ids, bool answers);
  std::vector<Seat> SeatsOf(const Demand& demand, const Offers& nodes) const;
  // Whether its limits let a running job grow by these.
  bool MayAlsoHold(const Job& job, std::vector<Seat> seats);
  void ResumeWherePossible();
  void RejectAllWaiting();

 private:
  struct Reservation {
    AdvanceReservation terms;
    NodeBits nodes;
  };

  void Submit(const JobSubmitted& submitted);
  void Release(const JobQueued& queued);
  void Requeue(Job& job);
  void Reconcile(JobIndex index);
  void Acted(JobIndex index);
  Amounts AmountsOf(const Choice& choice, std::span<const Seat> seats) const;
  void Leave(Job& job);
  void Occupy(Job& job, const NodeList& ids, const NodeShares& shares, Job::State state);
  bool Evict(const std::vector<Job*>& victims);
  void Start(Job& job, const Choice& choice, const Offers& nodes);

  const SimulationInfo& info_;
  std::unique_ptr<Site> site_;
  ClusterView* view_ = nullptr;
  JobComplaints complaints_;
  UsageClock clock_;
  PassClock passes_;
  FairShare fair_share_;
  Standings standings_;
  Admission admission_;
  Queue queue_;
  Occupancy occupancy_;
  Selector selector_;

  absl::node_hash_map<JobIndex, Job> jobs_;
  std::map<std::string, std::weak_ptr<std::vector<JobIndex>>> parts_;  // by the whole job's id
  std::set<JobIndex> suspended_;
  std::set<JobIndex> malleable_;
  std::vector<JobIndex> acted_on_;  // in the last step, whose decisions may lapse
  NodeSet unusable_ids_;
  NodeBits in_service_;
  std::vector<Reservation> reservations_;  // that have not ended, in the order of their starts
  std::set<double> releases_;              // the times at which something lets go of a job
  uint64_t version_ = 0;
};

}  // namespace batchloop::slurm_model
