#include "simcore/history/recorder.h"

#include <algorithm>
#include <utility>

#include "simcore/base/huge_pages.h"
#include "simcore/base/limits.h"
#include "simcore/model/status.h"

namespace batchloop {

Recorder::Recorder(const Recording& recording, double origin, uint64_t num_jobs)
    : recording_(recording), history_{.origin = origin, .num_jobs = num_jobs} {
  ReserveTable(history_.jobs, num_jobs);
  ReserveTable(history_.periods, num_jobs);
}

void Recorder::FillCounts(Counts& counts) const {
  counts.rewirings = rewirings_;
  const NetworkUse& use = history_.network_use;
  if (use.offloaded > 0) counts.offloaded_operations = CountOf(use.offloaded);
  if (use.fallbacks > 0) counts.offload_fallbacks = CountOf(use.fallbacks);
}

double Recorder::Utilization(uint32_t num_nodes) const {
  if (node_seconds_ == 0) return 0;
  const double first =
      std::max(0.0, history_.jobs.front().job->request.submit_time - history_.origin);
  return std::min(1.0, node_seconds_ / ((busy_until_ - first) * num_nodes));
}

void Recorder::Promised(double now, AttemptLog& log, const NodeList& held,
                        const NodeList& promised) {
  if (recording_.node_changes) Reserve(now, log, MovesBetween(held, promised).gained);
}

void Recorder::Started(double now, AttemptLog& log, const Allocation& held, NodeMoves moves) {
  BeginPeriod(now, log, held, std::move(moves));
  JobRecord& record = history_.jobs[Raw(log.job)];
  record.start = now;
  record.first_period = log.period;
}

void Recorder::TakenOver(double now, AttemptLog& log, const Allocation& held, NodeMoves moves,
                         double began) {
  Started(now, log, held, std::move(moves));
  history_.jobs[Raw(log.job)].start = began - history_.origin;
}

void Recorder::Began(double now, AttemptLog& log, const Allocation& held) {
  history_.periods[log.period].end = now;
  AddPeriod(now, log, held, NodeSet(held.nodes));
  log.paused_since = kNever;  // A suspension during the launch counts as waiting.
  JobRecord& record = history_.jobs[Raw(log.job)];
  record.start = now;
  record.first_period = log.period;
}

void Recorder::Resized(double now, AttemptLog& log, const Allocation& held, NodeMoves moves) {
  history_.periods[log.period].ends_in_resize = true;
  history_.periods[log.period].end = now;
  BeginPeriod(now, log, held, std::move(moves));
  ++history_.jobs[Raw(log.job)].reconfigurations;
}

void Recorder::Suspended(double now, AttemptLog& log, const Allocation& kept) {
  Period& period = history_.periods[log.period];
  period.end = now;
  if (log.paused_since != kNever) period.overhead_seconds = kNever;  // Its work has not gone on.
  log.paused_since = std::min(log.paused_since, now);
  log.suspension = history_.suspensions.size();
  history_.suspensions.push_back({log.job, now, kNever, kept.nodes, kept.shares});
}

void Recorder::LeftMemory(double now, const AttemptLog& log) {
  double& end = history_.suspensions[log.suspension].end;
  end = std::min(end, now);
}

void Recorder::Resumed(double now, AttemptLog& log, const Allocation& held, NodeMoves moves) {
  LeftMemory(now, log);
  BeginPeriod(now, log, held, std::move(moves));
}

void Recorder::WentOn(double now, AttemptLog& log) {
  // Its state has been moving since it got its nodes, unless it has none.
  if (Period& period = history_.periods[log.period]; period.start >= log.paused_since)
    period.overhead_seconds = std::max(period.overhead_seconds, now - period.start);
  history_.jobs[Raw(log.job)].suspended_seconds += now - std::exchange(log.paused_since, kNever);
}

void Recorder::BeginPeriod(double now, AttemptLog& log, const Allocation& held, NodeMoves moves) {
  EndWaitForPromise(now, log);
  if (recording_.node_changes) {
    Reserve(now, log, {});
    AddNodeChange(now, log.job, NodeChange::Kind::kAcquire, moves.gained);
    AddNodeChange(now, log.job, NodeChange::Kind::kRelease, moves.lost);
  }
  held_nodes_ = held_nodes_ + moves.gained.size() - moves.lost.size();
  moves.gained.Add(moves.lost);
  AddPeriod(now, log, held, std::move(moves.gained));
  if (held.links.empty()) return;
  ++history_.networks[log.job].rewirings;
  ++rewirings_;
}

void Recorder::AddPeriod(double now, AttemptLog& log, const Allocation& held, NodeSet changed) {
  log.period = history_.jobs[Raw(log.job)].last_period = history_.periods.size();
  history_.periods.push_back({.job = log.job,
                              .gpus_per_node = held.gpus_per_node,
                              .start = now,
                              .num_nodes = held.size(),
                              .changed = std::move(changed)});
  if (!held.shares.empty()) {
    AddShares(log.period, held);
  } else if (held.nodes.ranges().size() > 1) {
    const ResourceRequest& asked = *history_.jobs[Raw(log.job)].job->request.resources;
    if (asked.num_cores % held.size() > 0 || asked.num_gpus % held.size() > 0)
      history_.node_orders[log.period] = held.nodes;
  }
  if (!held.links.empty()) history_.layouts[log.period] = held.links;
}

void Recorder::AddShares(uint32_t period, const Allocation& held) {
  NodeShare last = held.shares.front().share;
  NodeList alike;
  ForEachShare(held.nodes, held.shares, [&](NodeRange nodes, const NodeShare& share) {
    if (share != last) {
      history_.shares.push_back({period, last, NodeSet(alike)});
      last = share;
      alike = {};
    }
    alike.Append(nodes);
  });
  history_.shares.push_back({period, last, NodeSet(alike)});
}

void Recorder::StoppedRunning(double now, AttemptLog& log, const NetworkUse& use) {
  double& end = history_.periods[log.period].end;
  if (log.paused_since == kNever) {
    end = now;
  } else {
    end = std::min(end, now);  // It may have ended with the suspension.
    LeftMemory(now, log);
    WentOn(now, log);
  }
  if (use == NetworkUse{} && !history_.networks.contains(log.job)) return;
  history_.networks[log.job].last_attempt = use;
  history_.network_use.Add(use);
}

void Recorder::Released(double now, AttemptLog& log, const NodeList& held) {
  EndWaitForPromise(now, log);
  held_nodes_ -= held.size();
  if (!recording_.node_changes) return;
  Reserve(now, log, {});
  AddNodeChange(now, log.job, NodeChange::Kind::kRelease, NodeSet(held));
}

void Recorder::CutShort(double now, JobIndex job, double unsaved_seconds) {
  JobRecord& record = history_.jobs[Raw(job)];
  record.cut_short = true;
  record.abandoned_seconds =
      std::max(0.0, std::min(unsaved_seconds, now - record.start - record.suspended_seconds));
  if (record.abandoned_seconds > 0) {
    history_.lost_work.push_back(
        {record.first_period, record.last_period, record.abandoned_seconds});
  }
}

void Recorder::Requeued(double now, JobIndex job) {
  JobRecord& record = history_.jobs[Raw(job)];
  if (record.start != kNever) {
    record.earlier_execution_seconds +=
        std::max(0.0, now - record.start - record.suspended_seconds);
    record.earlier_suspended_seconds += record.suspended_seconds;
  }
  record.repeated_seconds += std::exchange(record.abandoned_seconds, 0);
  record.cut_short = false;
  record.start = kNever;
  record.suspended_seconds = 0;
  ++record.requeues;
}

void Recorder::Ended(double now, JobIndex job, JobOutcome outcome) {
  JobRecord& record = history_.jobs[Raw(job)];
  record.end = now;
  record.outcome = outcome;
}

void Recorder::FoundEligible(JobIndex job, const std::shared_ptr<const Eligibility>& eligibility) {
  WaitRecord& waits = history_.waits;
  if (waits.eligibilities.size() < eligibility->id) waits.eligibilities.resize(eligibility->id);
  if (auto& known = waits.eligibilities[eligibility->id - 1]; !known) known = eligibility;
  waits.eligibility_ids.resize(Raw(job));
  waits.eligibility_ids.push_back(eligibility->id);
}

void Recorder::LeftDependencies(double now, JobIndex job) {
  const double submission = history_.jobs[Raw(job)].job->request.submit_time - history_.origin;
  if (submission < now)
    history_.waits.holds.push_back({job, WaitCause::kDependency, submission, now});
}

void Recorder::EndWaitForPromise(double now, AttemptLog& log) {
  if (const double decided = std::exchange(log.decided_at, kNever); decided < now)
    history_.waits.holds.push_back({log.job, WaitCause::kStarting, decided, now});
}

void Recorder::NoteOffline(double now, uint64_t version, OfflineNodes offline) {
  offline_version_ = version;
  for (size_t kind = 1; kind < offline.size(); ++kind) {
    for (size_t earlier = 0; earlier < kind; ++earlier) offline[kind].Remove(offline[earlier]);
  }
  for (const bool begins : {false, true}) {
    for (size_t kind = 0; kind < offline.size(); ++kind) {
      NodeSet changed =
          begins ? offline[kind].Without(offline_[kind]) : offline_[kind].Without(offline[kind]);
      if (changed.empty()) continue;
      history_.waits.offline_changes.push_back(
          {now, static_cast<OfflineKind>(kind), begins, std::move(changed)});
    }
  }
  offline_ = std::move(offline);
}

void Recorder::Reserved(double now, const AdvanceReservation& reservation) {
  history_.waits.reservations.push_back(
      {.reservation = std::make_shared<const AdvanceReservation>(reservation), .made = now});
}

void Recorder::CancelledReservation(double now, std::string_view name) {
  // Earlier reservations may have had the same name.
  std::vector<MadeReservation>& all = history_.waits.reservations;
  const auto latest = std::find_if(all.rbegin(), all.rend(), [name](const MadeReservation& made) {
    return made.reservation->name == name;
  });
  if (latest != all.rend()) latest->cancelled = std::min(latest->cancelled, now);
}

void Recorder::Reserve(double now, AttemptLog& log, NodeSet reserved) {
  AddNodeChange(now, log.job, NodeChange::Kind::kUnreserve, log.reserved.Without(reserved));
  AddNodeChange(now, log.job, NodeChange::Kind::kReserve, reserved.Without(log.reserved));
  log.reserved = std::move(reserved);
}

void Recorder::AddNodeChange(double now, JobIndex job, NodeChange::Kind kind,
                             const NodeSet& nodes) {
  if (!nodes.empty()) history_.node_changes.push_back({now, job, kind, nodes});
}

absl::Status Recorder::AddTaskTime(TaskTime time) {
  if (history_.task_times.size() >= limits::kTaskTimes) {
    return PastLimit("log_task_times: the run is", "{} logged tasks; switch the log off",
                     limits::kTaskTimes);
  }
  history_.task_times.push_back(std::move(time));
  return absl::OkStatus();
}

void Recorder::AddEnergy(double watts, double seconds) {
  history_.energy.joules += watts * seconds;
  history_.energy.grams += watts * seconds * grams_per_joule_;
  history_.energy.cost += watts * seconds * cost_per_joule_;
  history_.energy.peak_watts = std::max(history_.energy.peak_watts, watts);
  if (held_nodes_ > 0) history_.energy_at_last_end = history_.energy;
}

void Recorder::AddSample(Sample sample) {
  if (history_.samples.empty() || history_.samples.back().sample != sample)
    history_.samples.push_back({std::move(sample), 0});
  RepeatSample();
}

void Recorder::AddUsage(const Usage& usage) {
  if (history_.usage.empty() || history_.usage.back().usage != usage)
    history_.usage.push_back({usage});
  ++history_.usage.back().repeats;
}

}  // namespace batchloop
