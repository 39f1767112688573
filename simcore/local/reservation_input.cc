#include "simcore/local/reservation_input.h"

#include <absl/container/flat_hash_set.h>
#include <absl/time/civil_time.h>

#include <algorithm>
#include <cmath>

#include "simcore/formats/text/spelling.h"
#include "simcore/model/quantities.h"
#include "simcore/model/status.h"
#include "simcore/workload/job_counts.h"

namespace batchloop {

namespace {

constexpr double kWeek = 7 * kSecondsInADay;
// For so long after the last submission, reservations go on recurring.
constexpr double kRecurrenceHorizon = 8 * kWeek;

constexpr std::pair<const char*, double> kRecurrences[] = {{"HOURLY", 3600},
                                                           {"DAILY", kSecondsInADay},
                                                           {"WEEKDAY", kSecondsInADay},
                                                           {"WEEKEND", kSecondsInADay},
                                                           {"WEEKLY", kWeek}};

bool IsOnAWeekend(double unix_time) {
  const absl::CivilDay day(absl::CivilSecond() + static_cast<int64_t>(unix_time));
  return absl::GetWeekday(day) >= absl::Weekday::saturday;
}

void SetReservedResources(const SnapshotReservation& told, const SnapshotHosts& names,
                          const Machine& machine, AdvanceReservation& reservation) {
  const NodeSet hosts = told.nodes.empty() ? NodeSet(NodeRange{0, machine.num_hosts()})
                                           : NodeSet(names.Find(told.nodes));
  if (told.cpus.empty()) {
    reservation.nodes = machine.NodesOfHosts(hosts).Lowest(UINT32_MAX);
    return;
  }
  std::map<uint32_t, uint32_t> cpus;
  for (const auto& [name, count] : told.cpus)
    ForEachNode(names.Find({&name, 1}),
                [&cpus, most = count](uint32_t host) { cpus[host] = most; });
  ForEachNode(hosts, [&](uint32_t host) {
    const NodeSet nodes = machine.NodesOfHosts(NodeSet(NodeRange{host, host + 1}));
    const uint32_t count = cpus.contains(host) ? cpus[host] : UINT32_MAX;
    if (machine.num_hosts() < machine.num_nodes()) {
      // The highest cores, since the jobs that run already get the lowest.
      const uint32_t others = nodes.size() - std::min(count, nodes.size());
      return reservation.nodes.Append(nodes.Without(NodeSet(nodes.Lowest(others))).Lowest(count));
    }
    reservation.nodes.Append({host, host + 1});
    reservation.shares.push_back(
        {1, {.cores = std::min(count, machine.KindOf(HostId{host}).cores)}});
  });
}

class Occurrences {
 public:
  Occurrences(double from, double until, double unix_start)
      : from_(from), until_(until), unix_start_(unix_start) {}

  absl::Status Add(AdvanceReservation reservation) {
    const std::string name = reservation.name;
    by_name_[name];
    const bool weekdays = reservation.HasFlag("WEEKDAY");
    const bool weekends = reservation.HasFlag("WEEKEND");
    double every = kNever;
    for (const auto& [flag, seconds] : kRecurrences) {
      if (std::erase(reservation.flags, flag) > 0) every = seconds;
    }
    std::erase(reservation.flags, "REOCCURRING");
    const auto advance = [&reservation](double seconds) {
      reservation.start += seconds;
      reservation.end += seconds;
    };
    if (every != kNever && reservation.end <= from_)
      advance(every * std::floor((from_ - reservation.end) / every));
    for (bool first = true; first || reservation.start < until_; first = false, advance(every)) {
      const bool on_weekend = IsOnAWeekend(unix_start_ + reservation.start);
      if (reservation.end <= from_ || (!first && (on_weekend ? weekdays : weekends))) continue;
      if (all_.size() == limits::kReservations)
        return PastLimit("with all that recur, the snapshot is", "{} reservations",
                         limits::kReservations);
      by_name_[name].push_back(all_.size());
      AdvanceReservation& added = all_.emplace_back(reservation);
      added.start = std::max(0.0, added.start);
      for (size_t number = by_name_[name].size(); !names_.insert(added.name).second; ++number)
        added.name = fmt::format("{}_{}", name, number);
    }
    return absl::OkStatus();
  }

  bool Knows(const std::string& name) const { return by_name_.contains(name); }

  // The first of that name that is not over at `time`.
  const AdvanceReservation* NextOrNull(const std::string& name, double time) const {
    const AdvanceReservation* next = nullptr;
    for (const size_t place : by_name_.at(name)) {
      const AdvanceReservation& one = all_[place];
      if (one.end > time && (next == nullptr || one.start < next->start)) next = &one;
    }
    return next;
  }

  std::vector<AdvanceReservation> Take() && { return std::move(all_); }

 private:
  double from_;
  double until_;
  double unix_start_;
  std::vector<AdvanceReservation> all_;
  absl::flat_hash_map<std::string, std::vector<size_t>> by_name_;  // places in `all_`
  absl::flat_hash_set<std::string> names_;
};

void BindJobs(const Occurrences& occurrences, double from, std::vector<Job>& jobs) {
  for (Job& job : jobs) {
    for (auto& [key, name] : job.request.attributes) {
      if (key != kReservationAttribute || !occurrences.Knows(name)) continue;
      double& submitted = job.request.submit_time;
      const AdvanceReservation* next = occurrences.NextOrNull(name, std::max(from, submitted));
      if (next == nullptr) continue;
      name = next->name;
      if (job.at_start == AtStart::kRunning || next->HasFlag("FLEX") || next->start <= submitted)
        continue;
      const double later = next->start - std::exchange(submitted, next->start);
      if (job.recorded_wait >= 0) job.recorded_wait = std::max(0.0, job.recorded_wait - later);
      job.cancel_after = std::max(0.0, job.cancel_after - later);
    }
  }
}

}  // namespace

absl::Status AddReservations(const Snapshot& snapshot, const SnapshotHosts& names,
                             const Machine& machine, Scenario& scenario,
                             std::vector<std::string>& warnings) {
  std::vector<Job>& jobs = scenario.workload.jobs;
  const double first = jobs.empty() ? 0 : jobs.front().request.submit_time;
  const double from = scenario.warm_start ? scenario.warm_start->time : first;
  const double last = std::max(from, jobs.empty() ? 0 : jobs.back().request.submit_time);
  Occurrences occurrences(from, last + kRecurrenceHorizon,
                          scenario.workload.calendar.value_or(Calendar{}).unix_start);
  for (const SnapshotReservation& told : snapshot.reservations) {
    AdvanceReservation reservation = told.terms;
    SetReservedResources(told, names, machine, reservation);
    if (!reservation.nodes.empty()) RETURN_IF_ERROR(occurrences.Add(std::move(reservation)));
  }
  BindJobs(occurrences, from, jobs);
  SortBySubmission(jobs);
  scenario.reservations = std::move(occurrences).Take();
  if (!snapshot.reservations.empty() && scenario.reservations.empty())
    warnings.emplace_back("every reservation of the snapshot ends before the run begins");
  const auto names_one = [](const Job& job) {
    return FindOrNull(job.request.attributes, kReservationAttribute) != nullptr;
  };
  const auto is_for_jobs = [](const AdvanceReservation& one) {
    return !one.HasFlag("MAINT") && !one.HasFlag("MAGNETIC");
  };
  if (!snapshot.states_reservations && std::ranges::none_of(jobs, names_one) &&
      std::ranges::any_of(scenario.reservations, is_for_jobs))
    warnings.emplace_back(
        "no job names a reservation, so none runs in one; sacct and squeue tell that in the column "
        "Reservation");
  return absl::OkStatus();
}

void DropUnknownReservations(Scenario& scenario, std::vector<std::string>& warnings) {
  absl::flat_hash_set<std::string> known;
  for (const AdvanceReservation& reservation : scenario.reservations)
    known.insert(reservation.name);
  uint64_t jobs = 0;
  std::string example;
  for (Job& job : scenario.workload.jobs) {
    const std::string* name = FindOrNull(job.request.attributes, kReservationAttribute);
    if (name == nullptr || known.contains(*name)) continue;
    if (job.at_start != AtStart::kRunning && jobs++ == 0) example = *name;
    std::erase_if(job.request.attributes,
                  [](const auto& one) { return one.first == kReservationAttribute; });
  }
  if (jobs == 0) return;
  warnings.push_back(
      fmt::format("{}: the reservations of {} are not known or are over, such as {}, so those may "
                  "run anywhere; add those of scontrol show reservation",
                  scenario.workload.file, CountOfJobs(jobs), Quoted(example)));
}

}  // namespace batchloop
