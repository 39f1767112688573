#include "simcore/local/warm_input.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "absl/container/flat_hash_set.h"
#include "simcore/formats/text/host_list.h"
#include "simcore/formats/text/spelling.h"
#include "simcore/formats/workloads/logs/log_rules.h"
#include "simcore/local/earlier_starts.h"
#include "simcore/local/reservation_input.h"
#include "simcore/local/run_alone.h"
#include "simcore/model/quantities.h"
#include "simcore/model/request_fit.h"
#include "simcore/model/status.h"
#include "simcore/workload/job_counts.h"
#include "simcore/workload/machine_fit.h"
#include "simcore/workload/site.h"
#include "simcore/workload/transforms.h"

namespace batchloop {

namespace {

// Slurm plans with this for a job without a limit.
constexpr double kUnlimitedSeconds = 365 * kSecondsInADay;

// The jobs that one warning is about.
class JobTally {
 public:
  void Add(const Job& job) {
    if (count_++ == 0) first_ = job.request.id;
  }
  void Warn(const std::string& file, std::string_view fate,
            std::vector<std::string>& warnings) const {
    if (count_ > 0)
      warnings.push_back(
          fmt::format("{}: {} ({}, first {})", file, fate, CountOfJobs(count_), Quoted(first_)));
  }

 private:
  uint64_t count_ = 0;
  std::string first_;
};

absl::Status SettleRunTimes(double now, const FitTarget& target, Snapshot& snapshot,
                            std::vector<std::string>& warnings) {
  JobTally unlimited;
  for (Job& job : snapshot.jobs.jobs) {
    JobRequest& request = job.request;
    if (snapshot.open_ended.contains(request.id)) {
      job.run_time = request.walltime != kNever ? request.walltime
                                                : TimeLimitOfPartitions(target.hosts, request);
      if (job.run_time == kNever && !snapshot.states_limits) {
        return BadInput(
            "{}: expected the jobs' time limits, since nothing else tells when they end; add "
            "TimeLimit to sacct's format, or %l to squeue's",
            snapshot.file);
      }
      if (job.run_time == kNever) unlimited.Add(job);
      job.run_time = std::min(job.run_time, kUnlimitedSeconds + now - request.submit_time);
    }
    if (job.at_start != AtStart::kRunning) continue;
    const double so_far = now - job.earlier_start->time;
    job.run_time = std::max(job.run_time, so_far);
    if (request.walltime >= so_far) continue;
    if (job.overrun_limit < 0) job.overrun_limit = request.walltime;
    request.walltime = so_far;
  }
  unlimited.Warn(snapshot.file, "a job without a time limit runs for a year", warnings);
  if (!snapshot.states_limits && !snapshot.open_ended.empty())
    warnings.push_back(snapshot.file +
                       ": it has no time limits, so those of the partitions stand in");
  return absl::OkStatus();
}

// Sums usage by owner and by age. Ages within about a tenth of each other are one.
class UsageTally {
 public:
  UsageTally(double now, const FitTarget& target)
      : now_(now),
        cores_(SiteOf(target.machine).cores),
        by_share_(target.options.machine.allocate == Allocate::kShares) {}

  void Add(const Job& job, double start) {
    constexpr double kStepsInADoubling = 8;
    const double seconds = std::min(job.run_time, now_ - start);
    const ResourceRequest& asked = *job.request.resources;
    const double cpus = by_share_ && !asked.exclusive && asked.num_cores > 0
                            ? asked.num_cores
                            : 1.0 * job.request.nodes.min * cores_;
    if (!(seconds * cpus > 0)) return;
    const double age = now_ - start - seconds / 2;
    const auto step = static_cast<int>(kStepsInADoubling * std::log2(1 + age / kSecondsInADay));
    PastUsage& sum = sums_[{job.request.user, job.request.account, step}];
    sum.cpu_seconds += cpus * seconds;
    sum.age += (age - sum.age) * cpus * seconds / sum.cpu_seconds;
  }

  std::vector<PastUsage> Sums() const {
    std::vector<PastUsage> all;
    all.reserve(sums_.size());
    for (const auto& [key, sum] : sums_)
      all.push_back({std::get<0>(key), std::get<1>(key), sum.cpu_seconds, sum.age});
    return all;
  }

 private:
  double now_;
  uint32_t cores_;
  bool by_share_;
  std::map<std::tuple<std::string, std::string, int>, PastUsage> sums_;
};

absl::StatusOr<std::vector<PastUsage>> UsageBefore(double now, const FitTarget& target,
                                                   Snapshot& snapshot) {
  if (snapshot.usage) return *std::move(snapshot.usage);
  std::vector<std::string> unwanted;  // These jobs do not run.
  RETURN_IF_ERROR(FitToMachine(target, snapshot.past, unwanted));
  UsageTally tally(now, target);
  for (const Job& job : snapshot.past.jobs) {
    if (job.cancel_after == kNever) tally.Add(job, RecordedEnd(job) - job.run_time);
  }
  for (const Job& job : snapshot.jobs.jobs) {
    if (job.at_start == AtStart::kRunning) tally.Add(job, job.earlier_start->time);
  }
  return tally.Sums();
}

// No file tells when such nodes come back. Where a job still runs, a node is only drained.
void AddOutagesOf(const Snapshot& snapshot, const SnapshotHosts& names, const Machine& machine,
                  Inputs& inputs) {
  NodeList busy;
  for (const auto& [id, place] : snapshot.places) busy.Append(names.Find(place.nodes));
  NodeList down;
  NodeList drained;
  bool any_reserved = false;
  for (const auto& [name, node] : snapshot.nodes) {
    const NodeList host = names.Find({&name, 1});
    if (node.availability == Availability::kDown) down.Append(host);
    if (node.availability != Availability::kUp ||
        (node.in_maintenance && !snapshot.lists_reservations))
      drained.Append(host);
    any_reserved |= node.is_reserved || node.in_maintenance;
  }
  if (any_reserved && !snapshot.lists_reservations) {
    inputs.warnings.emplace_back(
        "some nodes are reserved, but the snapshot has no reservations; add that of scontrol show "
        "reservation. Without it, maintenance never ends and other reserved nodes are open to all");
  }
  const NodeSet failed = NodeSet(down).Without(NodeSet(busy));
  std::vector<Outage>& outages = inputs.scenario.outages;
  const double start = outages.empty() ? 0 : std::min(0.0, outages.front().start);
  for (const auto& [kind, hosts] : {std::pair{OutageKind::kFailure, failed},
                                    {OutageKind::kDrain, NodeSet(drained).Without(failed)}}) {
    if (!hosts.empty())
      outages.insert(outages.begin(), {kind, start, kNever, machine.NodesOfHosts(hosts)});
  }
}

void WarnOfJobsWithoutNodes(const std::string& file, const Machine& machine, Inputs& inputs) {
  const NodeSet all(NodeRange{0, machine.num_nodes()});
  NodeSet open = all;
  for (const Outage& outage : inputs.scenario.outages) {
    if (outage.end == kNever) open.Remove(outage.nodes);
  }
  if (open == all) return;
  const auto fits = [&](const Job& job, const NodeSet& nodes) {
    return FindEligibility(machine.info(), inputs.scenario.options.machine.allocate, job, nodes)
        .lack.empty();
  };
  JobTally stranded;
  for (const Job& job : inputs.scenario.workload.jobs) {
    if (job.at_start == AtStart::kWaiting && !fits(job, open) && fits(job, all)) stranded.Add(job);
  }
  stranded.Warn(file, "a job never runs, since nodes that it needs are down or drained",
                inputs.warnings);
}

void PutBackInQueue(double now, Job& job) {
  const double so_far = now - job.earlier_start->time;
  job.at_start = AtStart::kWaiting;
  job.earlier_start = {};
  job.recorded_wait = -1;
  job.run_time -= so_far;
  job.request.walltime = std::max(1.0, job.request.walltime - so_far);
}

void PlaceRunningJobs(double now, const Snapshot& snapshot, const SnapshotHosts& names,
                      const Machine& machine, Inputs& inputs) {
  Scenario& scenario = inputs.scenario;
  std::vector<Job*> running;
  for (Job& job : scenario.workload.jobs) {
    if (job.at_start == AtStart::kRunning) running.push_back(&job);
  }
  const auto place_of = [&snapshot](const Job* job) {
    const auto found = snapshot.places.find(job->request.id);
    return found != snapshot.places.end() ? &found->second : nullptr;
  };
  // Those with no choice of how to split their CPUs go first. So do the large ones, if free to
  // move.
  std::ranges::stable_sort(running, {}, [&](const Job* job) {
    const JobPlace* place = place_of(job);
    if (place != nullptr)
      return std::tuple(0, place->cpus.empty() ? static_cast<double>(place->nodes.size()) : 0);
    const ResourceRequest& asked = *job->request.resources;
    return std::tuple(job->request.gpus_per_node.min > 0 || !asked.features.empty() ? 1 : 2,
                      -1.0 * asked.num_cores / job->request.nodes.min);
  });
  EarlierStarts starts(machine, scenario.options.machine.allocate);
  JobTally with_less;
  std::erase_if(running, [&](Job* job) {
    const JobPlace* place = place_of(job);
    const NodeList hosts = place != nullptr ? names.Find(place->nodes) : NodeList();
    if (place == nullptr || hosts.size() != place->nodes.size()) return false;
    const auto fit = starts.PutOn(
        hosts, place->cpus.size() == hosts.size() ? place->cpus : std::vector<uint32_t>(), *job);
    if (fit == EarlierStarts::Fit::kWithLess) with_less.Add(*job);
    return fit != EarlierStarts::Fit::kNone;
  });

  NodeSet down;
  NodeSet closed;
  for (const Outage& outage : scenario.outages) {
    if (outage.start > now || outage.end <= now) continue;
    closed.Add(outage.nodes);
    if (outage.kind == OutageKind::kFailure || outage.kind == OutageKind::kMaintenance)
      down.Add(outage.nodes);
  }
  JobTally moved;
  JobTally queued;
  for (Job* job : running) {
    NodeSet avoided = closed;
    for (const AdvanceReservation& one : scenario.reservations) {
      if (one.start <= now && !one.IsOwnedBy(job->request)) avoided.Add(NodeSet(one.nodes));
    }
    if (!starts.PutAnywhere(avoided, *job) && !starts.PutAnywhere(down, *job)) {
      queued.Add(*job);
      PutBackInQueue(now, *job);
    } else if (place_of(job) != nullptr) {
      moved.Add(*job);
    }
  }
  with_less.Warn(snapshot.file,
                 "a running job keeps its nodes without the features, memory, GPUs or partition "
                 "that they lack here",
                 inputs.warnings);
  moved.Warn(snapshot.file, "a running job has no room on its own nodes here, and gets others",
             inputs.warnings);
  queued.Warn(snapshot.file,
              "this machine has no room for a job that was running, so it waits with the time that "
              "it has left",
              inputs.warnings);
}

std::string TakeLoggedNodes(JobRequest& request) {
  const std::string* list = FindOrNull(request.attributes, kLoggedNodesAttribute);
  if (list == nullptr) return "";
  std::string nodes = *list;
  std::erase_if(request.attributes,
                [](const auto& entry) { return entry.first == kLoggedNodesAttribute; });
  return nodes;
}

}  // namespace

absl::Status TakeSnapshotOfLog(Inputs& inputs) {
  Workload& log = inputs.scenario.workload;
  const WorkloadOptions& options = inputs.scenario.options.shaping;
  if (inputs.snapshot && inputs.snapshot->time)
    return BadInput("expected --warm or a snapshot with jobs or a time, not both");
  if (log.jobs.empty() || (options.from_seconds == 0 && options.from_date.empty()))
    return BadInput("--warm needs a log, and --from to tell the moment");
  if (std::ranges::none_of(log.jobs, [](const Job& job) { return job.recorded_wait >= 0; }))
    return BadInput("{}: --warm needs a log that tells when its jobs started", log.file);
  ASSIGN_OR_RETURN(const double from, BeginOfSpan(options, log));
  const double first = log.jobs.front().request.submit_time;
  const double now = std::max(0.0, std::floor(first + from));
  Snapshot& snapshot = inputs.snapshot ? *inputs.snapshot : inputs.snapshot.emplace();
  snapshot.file = log.file;
  snapshot.time = now;
  WorkloadHeader header = log;
  header.skipped.clear();
  snapshot.jobs = snapshot.past = {header};
  absl::flat_hash_set<std::string> names;
  if (inputs.platform && inputs.platform->inventory)
    names.insert(inputs.platform->inventory->names.begin(),
                 inputs.platform->inventory->names.end());
  for (Job& job : log.jobs) {
    const std::string nodes = TakeLoggedNodes(job.request);
    if (job.request.submit_time - first >= from) continue;
    if (RecordedEnd(job) <= now || job.application) {
      snapshot.past.jobs.push_back(job);
      continue;
    }
    Job& live = snapshot.jobs.jobs.emplace_back(job);
    const double start = RecordedEnd(job) - job.run_time;
    live.at_start =
        start <= now && job.cancel_after == kNever ? AtStart::kRunning : AtStart::kWaiting;
    if (live.at_start == AtStart::kWaiting) continue;
    live.earlier_start = EarlierStart{std::max(start, job.request.submit_time)};
    live.request.dependencies.clear();
    live.think_seconds = -1;
    const std::vector<std::string> hosts = ExpandHosts(nodes).value_or(std::vector<std::string>());
    if (std::ssize(hosts) == job.recorded_hosts &&
        std::ranges::all_of(hosts,
                            [&names](const std::string& name) { return names.contains(name); }))
      snapshot.places[job.request.id] = {hosts};
  }
  return absl::OkStatus();
}

absl::Status BeginFrom(Snapshot snapshot, const LoadedScenario& loaded, Inputs& inputs) {
  Scenario& scenario = inputs.scenario;
  const ScenarioSpec& options = scenario.options;
  const Machine& machine = *loaded.machine;
  std::vector<Job>& jobs = scenario.workload.jobs;
  const FitTarget target{machine.info(), loaded.hosts->info(), options};
  ASSIGN_OR_RETURN(const SnapshotHosts names,
                   SnapshotHosts::Match(snapshot, machine, inputs.warnings));
  const double now =
      snapshot.time.value_or(jobs.empty() ? 0 : std::floor(jobs.front().request.submit_time));
  std::vector<Job>& live = snapshot.jobs.jobs;
  if (live.empty() && jobs.empty() && options.shaping.generate == Generator::kNone)
    return BadInput(
        "{}: found no job that runs or waits; expected one of squeue's files too, or --workload",
        snapshot.file);
  if (!live.empty() && machine.info().reconfigurable)
    return BadInput(
        "{}: jobs cannot be taken over on a reconfigurable network, since no file tells their "
        "links",
        snapshot.file);
  if (live.size() + jobs.size() > scenario.limits.jobs)
    return PastLimit("with its snapshot, the workload is", "{} jobs (--max-jobs)",
                     scenario.limits.jobs);

  RETURN_IF_ERROR(FitToMachine(target, snapshot.jobs, inputs.warnings));
  RETURN_IF_ERROR(SettleRunTimes(now, target, snapshot, inputs.warnings));
  if (options.shaping.estimates == Estimates::kExact)
    RETURN_IF_ERROR(AddExactEstimates(loaded.machine, options, snapshot.jobs));
  if (snapshot.time || snapshot.usage) {
    ASSIGN_OR_RETURN(std::vector<PastUsage> usage, UsageBefore(now, target, snapshot));
    scenario.warm_start = WarmStart{now, !options.shaping.warm, std::move(usage)};
  }
  jobs.insert(jobs.begin(), std::make_move_iterator(live.begin()),
              std::make_move_iterator(live.end()));
  SortBySubmission(jobs);
  std::ranges::copy(snapshot.jobs.skipped, std::back_inserter(scenario.workload.skipped));
  AddOutagesOf(snapshot, names, machine, inputs);
  RETURN_IF_ERROR(AddReservations(snapshot, names, machine, scenario, inputs.warnings));
  PlaceRunningJobs(now, snapshot, names, machine, inputs);
  WarnOfJobsWithoutNodes(snapshot.file, machine, inputs);
  return absl::OkStatus();
}

}  // namespace batchloop
