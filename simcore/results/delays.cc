#include "simcore/results/delays.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "simcore/base/ratio.h"
#include "simcore/results/job_groups.h"
#include "simcore/results/job_times.h"

namespace batchloop {

namespace {

using Percentile = std::pair<size_t, std::optional<double>*>;

// Returns their mean. `percentiles` must rise.
double DescribeDelays(std::span<const Delay> delays, double Delay::*figure,
                      std::initializer_list<Percentile> percentiles) {
  std::vector<double> values;
  values.reserve(delays.size());
  double sum = 0;
  for (const Delay& delay : delays) sum += values.emplace_back(delay.*figure);
  auto unsorted = values.begin();
  for (const auto& [percent, result] : percentiles) {
    const auto place =
        values.begin() + static_cast<ptrdiff_t>(RankOfPercentile(values.size(), percent));
    std::nth_element(unsorted, place, values.end());
    *result = *place;
    unsorted = place;
  }
  return sum / static_cast<double>(values.size());
}

std::optional<double> FairnessBetweenUsers(std::span<const Delay> delays) {
  struct User {
    double jobs = 0;
    double slowdowns = 0;
  };
  // The sums below need an order that is the same in every process.
  std::vector<User> users;
  absl::flat_hash_map<uint32_t, size_t> places;
  for (const Delay& delay : delays) {
    if (delay.user == 0) continue;
    const auto [place, is_new] = places.try_emplace(delay.user, users.size());
    User& user = is_new ? users.emplace_back() : users[place->second];
    ++user.jobs;
    user.slowdowns += delay.slowdown;
  }
  if (users.size() < 2) return std::nullopt;
  double sum = 0;
  double squares = 0;
  for (const User& user : users) {
    const double mean = user.slowdowns / user.jobs;
    sum += mean;
    squares += mean * mean;
  }
  return std::min(1.0, sum * sum / (static_cast<double>(users.size()) * squares));
}

}  // namespace

std::vector<Delay> DelaysOf(const RunRecord& run) {
  std::vector<Delay> delays;
  delays.reserve(run.history.jobs.size());
  absl::flat_hash_map<std::string_view, uint32_t> users = {{"", 0}};
  for (uint32_t job = 0; job < run.history.jobs.size(); ++job) {
    const JobRecord& record = run.history.jobs[job];
    if (!CountsInMeans(run, record)) continue;
    const double turnaround = TurnaroundTime(run, record);
    delays.push_back({job, users.try_emplace(record.job->request.user, users.size()).first->second,
                      WaitingTime(run, record), turnaround,
                      BoundedSlowdown(turnaround, WorkTime(run, record))});
  }
  return delays;
}

void SummarizeDelays(std::span<const Delay> delays, Summary& summary) {
  summary.max_waiting_time = 0;
  if (delays.empty()) return;
  summary.mean_waiting_time = DescribeDelays(delays, &Delay::wait,
                                             {{50, &summary.p50_waiting_time},
                                              {90, &summary.p90_waiting_time},
                                              {95, &summary.p95_waiting_time},
                                              {99, &summary.p99_waiting_time},
                                              {100, &summary.max_waiting_time}});
  summary.mean_turnaround_time =
      DescribeDelays(delays, &Delay::turnaround, {{95, &summary.p95_turnaround_time}});
  summary.mean_bounded_slowdown =
      DescribeDelays(delays, &Delay::slowdown, {{95, &summary.p95_bounded_slowdown}});
  summary.user_fairness = FairnessBetweenUsers(delays);
}

double MeanSuspendedTime(const RunRecord& run, std::span<const Delay> delays) {
  double seconds = 0;
  for (const Delay& delay : delays) {
    const JobRecord& record = run.history.jobs[delay.job];
    seconds += record.earlier_suspended_seconds + record.suspended_seconds;
  }
  return Ratio(seconds, static_cast<double>(delays.size()));
}

}  // namespace batchloop
