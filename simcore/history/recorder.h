#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "simcore/history/history.h"
#include "simcore/model/allocation.h"

namespace batchloop {

// What the recorder must remember of a job from the decision to start it until it leaves its nodes.
// The caller keeps it with the job, and passes it to each call.
struct AttemptLog {
  JobIndex job{};
  uint32_t period = 0;           // the latest of its entries in History::periods
  NodeSet reserved;              // as History::node_changes last gave them
  uint32_t suspension = 0;       // the latest of its entries in History::suspensions
  double paused_since = kNever;  // from a suspension until its work goes on
  double decided_at = kNever;    // from the decision to start it until it has its nodes
};

// The only writer of a History. It is told what happens, and decides nothing.
class Recorder {
 public:
  // `num_jobs` are expected so far. The times that follow count from `origin`.
  Recorder(const Recording& recording, double origin, uint64_t num_jobs);

  const Recording& recording() const { return recording_; }
  const History& history() const { return history_; }
  // Sets the figures of the network.
  void FillCounts(Counts& counts) const;
  // As in the summary, but without a pass over the history.
  double Utilization(uint32_t num_nodes) const;

  // The life of a job, in its order.
  void ExpectOneMoreJob() { ++history_.num_jobs; }
  void Submitted(const Job& job) {
    history_.jobs.push_back({.job = &job});
    history_.names_resources |= NamesResources(job);
  }
  // The nodes that are `promised` to it and not yet `held` count as reserved.
  void Promised(double now, AttemptLog& log, const NodeList& held, const NodeList& promised);
  // These two give the allocation that it holds from now on, and the nodes that it changes for it.
  void Started(double now, AttemptLog& log, const Allocation& held, NodeMoves moves);
  void Resized(double now, AttemptLog& log, const Allocation& held, NodeMoves moves);
  // In place of Started(), for a job that has been running since `began`, on the input's clock.
  void TakenOver(double now, AttemptLog& log, const Allocation& held, NodeMoves moves,
                 double began);
  // In place of Started(), these two give a launch delay a period of its own.
  void Launched(double now, AttemptLog& log, const Allocation& held, NodeMoves moves) {
    BeginPeriod(now, log, held, std::move(moves));
    history_.periods.back().overhead_seconds = kNever;
  }
  void Began(double now, AttemptLog& log, const Allocation& held);
  // Its period ends, and Released() follows. `kept` are its nodes, with the memory that stays
  // there.
  void Suspended(double now, AttemptLog& log, const Allocation& kept);
  // A suspended job gives up that memory. It does no harm to say so twice.
  void LeftMemory(double now, const AttemptLog& log);
  // A suspended job holds nodes again. Its work goes on once its state has moved there.
  void Resumed(double now, AttemptLog& log, const Allocation& held, NodeMoves moves);
  void WentOn(double now, AttemptLog& log);
  // It has spent `seconds` on a resize and not on its work, while it held `nodes`.
  void LostToResize(JobIndex job, double seconds, uint32_t nodes) {
    JobRecord& record = history_.jobs[Raw(job)];
    record.resize_seconds += seconds;
    history_.periods[record.last_period].overhead_seconds += seconds;
    history_.resize_node_seconds += seconds * nodes;
  }
  // Only for a job that has got its nodes. It may be suspended.
  void StoppedRunning(double now, AttemptLog& log, const NetworkUse& use);
  // It follows that call if the work was not done. No checkpoint has its last `unsaved_seconds`,
  // which may be more than the attempt has had.
  void CutShort(double now, JobIndex job, double unsaved_seconds);
  // It gives up the nodes that it has `held`, and those reserved for it.
  void Released(double now, AttemptLog& log, const NodeList& held);
  void Requeued(double now, JobIndex job);
  void Ended(double now, JobIndex job, JobOutcome outcome);

  // `nodes_in_use` counts a shared node by the part of its cores that jobs hold.
  void TimePassed(double from, double to, double nodes_in_use) {
    node_seconds_ += (to - from) * nodes_in_use;
    if (held_nodes_ > 0) busy_until_ = to;
  }

  // What keeps jobs waiting, apart from other jobs.
  void FoundEligible(JobIndex job, const std::shared_ptr<const Eligibility>& eligibility);
  // Its last dependency has ended, or it has ended before that.
  void LeftDependencies(double now, JobIndex job);
  void DecidedToStart(double now, AttemptLog& log) { log.decided_at = now; }
  // The caller need not tell again of a `version` of the machine's state that has been noted.
  bool HasNotedOffline(uint64_t version) const { return version == offline_version_; }
  void NoteOffline(double now, uint64_t version, OfflineNodes offline);
  void Reserved(double now, const AdvanceReservation& reservation);
  void CancelledReservation(double now, std::string_view name);

  // What happens inside applications. These fail past a limit, or if the disk is full.
  absl::Status AddTaskTime(TaskTime time);
  absl::Status AddRankStep(const RankStep& step) { return history_.ranks.Add(step); }
  void DivertRankStepsTo(RankRecord::Reader reader) { history_.ranks.DivertTo(std::move(reader)); }

  // What the meters measure.
  // What each joule of the nodes emits and costs in the calls that follow.
  void SetTariff(double grams_per_joule, double cost_per_joule) {
    grams_per_joule_ = grams_per_joule;
    cost_per_joule_ = cost_per_joule;
  }
  void Charge(JobIndex job, double joules) {
    JobRecord& record = history_.jobs[Raw(job)];
    record.joules += joules;
    record.grams += joules * grams_per_joule_;
    record.cost += joules * cost_per_joule_;
  }
  void AddEnergy(double watts, double seconds);
  void AddSample(Sample sample);
  void RepeatSample() { ++history_.samples.back().repeats; }
  void AddUsage(const Usage& usage);
  void AddCapExcess(double watts, double seconds) {
    history_.cap_excess.seconds += seconds;
    if (watts > history_.cap_excess.most_watts) history_.cap_excess.most_watts = watts;
  }

 private:
  void BeginPeriod(double now, AttemptLog& log, const Allocation& held, NodeMoves moves);
  void AddPeriod(double now, AttemptLog& log, const Allocation& held, NodeSet changed);
  void EndWaitForPromise(double now, AttemptLog& log);
  void AddShares(uint32_t period, const Allocation& held);
  void Reserve(double now, AttemptLog& log, NodeSet reserved);
  void AddNodeChange(double now, JobIndex job, NodeChange::Kind kind, const NodeSet& nodes);

  Recording recording_;
  History history_;
  uint64_t rewirings_ = 0;
  uint64_t held_nodes_ = 0;  // summed over the running jobs
  double node_seconds_ = 0;
  double busy_until_ = 0;
  OfflineNodes offline_;
  uint64_t offline_version_ = 0;
  double grams_per_joule_ = 0;
  double cost_per_joule_ = 0;
};

}  // namespace batchloop
