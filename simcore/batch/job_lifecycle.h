#pragma once

#include <absl/container/flat_hash_set.h>

#include <memory>
#include <vector>

#include "absl/container/btree_map.h"
#include "simcore/batch/active_jobs.h"
#include "simcore/batch/arrivals.h"
#include "simcore/batch/dependencies.h"
#include "simcore/batch/energy_meter.h"
#include "simcore/batch/sampler.h"
#include "simcore/execution/checkpoint.h"
#include "simcore/history/history.h"
#include "simcore/model/scenario.h"
#include "simcore/resources/node_ledger.h"
#include "simcore/resources/outbox.h"

namespace batchloop {

// Takes jobs from submission to their end. It carries out decisions that have been checked, and
// turns what happens into events and history. Its clock counts from `history().origin`.
class JobLifecycle {
 public:
  // `jobs` are a part of the scenario's.
  JobLifecycle(std::shared_ptr<const Scenario> scenario, std::span<const Job> jobs,
               std::shared_ptr<const Machine> machine, std::unique_ptr<Engine> engine,
               uint64_t seed);

  double now() const { return now_; }
  double input_time() const { return history_.origin + now_; }
  const Scenario& scenario() const { return *scenario_; }
  const Machine& machine() const { return *machine_; }
  const History& history() const { return history_; }
  const NodeLedger& ledger() const { return ledger_; }
  const ActiveJobs& active() const { return active_; }
  const absl::Status& fault() const { return fault_; }
  const Named<double>& RuntimeArguments(JobIndex job) const;
  const MachineState& machine_state() const { return machine_state_; }
  bool IsHeld(JobIndex job) const { return dependencies_.IsHeld(job); }
  // The part of its iterations that a running application has done, or a queued job's checkpoint.
  double ProgressOf(JobIndex job) const;
  NodeSet FreeNodes() const { return ledger_.Free().Without(machine_state_.Offline()); }
  Counts counts() const;
  bool finished() const { return counts_.ended() == history_.num_jobs; }
  // As in the summary, but without a pass over the history.
  double Utilization() const;
  // The active jobs that have had, or been promised, nodes in several groups that can be rewired.
  const absl::btree_set<JobIndex>& wired() const { return wired_; }
  const TreeSlots& trees() const { return trees_; }
  TreeSlots& trees() { return trees_; }
  RankRecord& rank_record() { return history_.ranks; }
  const LinkShares& link_shares() const { return link_shares_; }
  Throttle ThrottleOf(JobIndex job) const;
  Outbox& outbox() { return outbox_; }
  Engine& engine() { return *engine_.owned; }

  // Decisions. Starts and resizes only promise nodes; TakeEffect() follows the last of a step.
  void Start(const StartJob& start);
  void Resize(JobIndex index, const NodeList& nodes, std::optional<uint32_t> gpus_per_node,
              const LinkLayout& links);
  void End(JobIndex job, JobOutcome outcome);
  void Requeue(JobIndex job);
  void SetArguments(JobIndex job, const Named<double>& changes);
  void WatchPoints(bool watched);
  void Add(Job job);
  void SetPowerState(const NodeList& nodes, uint32_t state);
  void SetThrottle(const ThrottleJob& to);
  void SetThrottle(const ThrottleLinks& to);
  void TakeEffect();

  // Jobs that reach a scheduling point or make a request wait to the end of the instant.
  bool has_stopped_jobs() const { return !stopped_.empty(); }
  bool HasUnannouncedStop() const;
  void AnnounceStops();
  enum class Stops : uint8_t {
    kUnwatched,  // those that the scheduler is not to hear of
    kSettled,    // also those that it has heard of
    kAll
  };
  // Returns whether there were any.
  bool ResumeStopped(Stops which);

  // The next submission or timer. The engine may have something sooner.
  double NextDue() const;
  // As Engine::Advance. Returns false if nothing will ever happen.
  bool Advance(double limit);
  // Handles all that is due now.
  void HandleDue();

 private:
  // A copy has an engine of its own.
  struct OwnEngine {
    explicit OwnEngine(std::unique_ptr<Engine> engine) : owned(std::move(engine)) {}
    OwnEngine(const OwnEngine& other) : owned(other.owned->Clone()) {}
    OwnEngine& operator=(const OwnEngine&) = delete;
    std::unique_ptr<Engine> owned;
  };

  RunContext Context();
  JobRecord& RecordOf(JobIndex job) { return history_.jobs[Raw(job)]; }
  double NextSubmission() const { return arrivals_.NextTime() - history_.origin; }
  bool IsNews(const ActiveJob& job) const;
  void Submit();
  void Queue(JobQueued event);
  void HitJobs();
  void SaveCheckpoint(JobIndex index);
  Checkpoint CheckpointOf(JobIndex job) const;
  double SecondsLeft(JobIndex job) const;
  bool CanTakePromised(const ActiveJob& job) const;
  bool PortsAreClear(const ActiveJob& job) const;
  // For a job that could start. The first call sets the rewiring off.
  bool IsRewired(ActiveJob& job);
  void CancelRewiring(ActiveJob& job);
  void LogLayout(const ActiveJob& job);
  void LogNetworkUse(const ActiveJob& job);
  void PassOnThrottle(JobIndex job);
  void HandleCompletions();
  void HandleEndTimer(JobIndex index);
  void FollowRun(JobIndex index);
  void Launch(JobIndex index);
  void HoldPending(ActiveJob& job);
  bool TryResize(ActiveJob& job);
  void ApplyPending();
  NodeList Deactivate(JobIndex index);
  bool logs_nodes() const { return !scenario_->settings.outputs.node_utilization.empty(); }
  void LogNodes(JobIndex job, NodeChange::Kind kind, const NodeSet& nodes);
  void LogReservation(ActiveJob& job);
  void Observe(double end);

  std::shared_ptr<const Scenario> scenario_;
  std::shared_ptr<const Machine> machine_;
  OwnEngine engine_;
  Arrivals arrivals_;
  uint64_t seed_;
  double now_ = 0;
  uint64_t operations_ = 0;
  bool points_watched_ = false;
  // No stopped job has gone on yet at this instant, so a scheduling point now is still to come.
  bool fresh_instant_ = true;
  absl::Status fault_;

  History history_;
  Counts counts_;
  uint64_t job_nodes_ = 0;  // summed over the running jobs
  double node_seconds_ = 0;
  double busy_until_ = 0;
  NodeLedger ledger_;
  ActiveJobs active_;
  absl::btree_map<JobIndex, Named<double>> waiting_arguments_;  // of jobs that are not running
  absl::btree_map<JobIndex, Checkpoint> checkpoints_;
  Dependencies dependencies_;
  absl::flat_hash_set<JobIndex> just_queued_;  // at this instant
  MachineState machine_state_;
  EnergyMeter meter_;
  Timers timers_;
  GpuQueues gpu_queues_;
  MemorySharing memory_;
  LinkShares link_shares_ = scenario_->settings.link_shares;
  absl::btree_map<JobIndex, double> job_shares_;  // as decided
  TreeSlots trees_{machine_->info()};
  absl::btree_set<JobIndex> wired_;
  Outbox outbox_;
  std::vector<Completion> completions_;
  std::vector<JobIndex> stopped_;
  std::vector<JobIndex> resuming_;  // scratch
  std::vector<JobIndex> starting_;
  std::vector<JobIndex> launched_;  // and done or stopped at once
  std::vector<JobIndex> decided_;   // started or resized in this step
  bool may_unblock_ = false;        // nodes that a start or resize waits for may have come free
  Sampler sampler_;
};

}  // namespace batchloop
