#include "simcore/results/wait_comparison.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "simcore/results/job_groups.h"

namespace batchloop {

namespace {

constexpr double kMostPeriods = 40;

// In the order of the keys that `key_of` gives the requests.
template <typename KeyOf, typename NameOfKey>
std::vector<WaitGroup> GroupWaits(std::span<const WaitPair> pairs, KeyOf key_of,
                                  NameOfKey name_of) {
  std::map<std::invoke_result_t<KeyOf, const JobRequest&>, WaitGroup> sums;
  for (const WaitPair& pair : pairs) {
    WaitGroup& sum = sums[key_of(*pair.request)];
    ++sum.jobs;
    sum.reference += pair.reference;
    sum.wait += pair.wait;
  }
  std::vector<WaitGroup> groups;
  groups.reserve(sums.size());
  for (const auto& [key, sum] : sums) {
    const auto jobs = static_cast<double>(sum.jobs);
    groups.push_back({name_of(key), sum.jobs, sum.reference / jobs, sum.wait / jobs});
  }
  return groups;
}

// The largest first. A log may name any number, so the smallest ones become one.
template <typename TextOf>
std::vector<WaitGroup> GroupWaitsByText(std::span<const WaitPair> pairs, TextOf text_of) {
  std::vector<WaitGroup> groups = GroupWaits(
      pairs,
      [&text_of](const JobRequest& request) {
        return std::string_view(text_of(request)).substr(0, kLongestGroupName);
      },
      [](std::string_view name) { return std::string(name); });
  std::ranges::stable_sort(groups, std::greater(), &WaitGroup::jobs);
  if (groups.size() <= kMostGroups) return groups;
  WaitGroup others;
  for (const WaitGroup& group : std::span(groups).subspan(kMostGroups - 1)) {
    others.jobs += group.jobs;
    others.reference += group.reference * static_cast<double>(group.jobs);
    others.wait += group.wait * static_cast<double>(group.jobs);
  }
  others.reference /= static_cast<double>(others.jobs);
  others.wait /= static_cast<double>(others.jobs);
  groups.resize(kMostGroups - 1);
  groups.push_back(std::move(others));
  return groups;
}

std::vector<WaitBreakdown> BreakDownWaits(std::span<const WaitPair> pairs, double period_seconds) {
  const auto period_of = [period_seconds](const JobRequest& request) {
    return std::floor(request.submit_time / period_seconds) * period_seconds;
  };
  const auto partition_of = [](const JobRequest& request) -> const std::string& {
    return request.partition;
  };
  const auto qos_of = [](const JobRequest& request) -> const std::string& {
    return request.resources->qos;
  };
  return {{"by_period", GroupWaits(pairs, period_of, std::identity())},
          {"by_partition", GroupWaitsByText(pairs, partition_of)},
          {"by_qos", GroupWaitsByText(pairs, qos_of)},
          {"by_size", GroupWaits(pairs, LargestOfSizeClass, NameOfSizeClass)}};
}

std::vector<double> SortedWaits(std::span<const WaitPair> pairs, double WaitPair::*side) {
  std::vector<double> waits;
  waits.reserve(pairs.size());
  for (const WaitPair& pair : pairs) waits.push_back(pair.*side);
  std::ranges::sort(waits);
  return waits;
}

}  // namespace

double PeriodFor(double first_submission, double last_submission) {
  constexpr double kHour = 3600;
  constexpr double kDay = 24 * kHour;
  const double shortest = (last_submission - first_submission) / kMostPeriods;
  for (const double round : {60.0, 300.0, 900.0, kHour, 3 * kHour, 6 * kHour, 12 * kHour, kDay}) {
    if (round >= shortest) return round;
  }
  double weeks = 7 * kDay;
  while (weeks < shortest) weeks *= 2;
  return weeks;
}

WaitComparison CompareWaits(std::span<const WaitPair> pairs, double period_seconds) {
  const std::vector<double> references = SortedWaits(pairs, &WaitPair::reference);
  const std::vector<double> waits = SortedWaits(pairs, &WaitPair::wait);
  const auto jobs = static_cast<double>(pairs.size());
  WaitComparison comparison{.breakdowns = BreakDownWaits(pairs, period_seconds)};
  double between_ranks = 0;
  double between_jobs = 0;
  for (size_t i = 0; i < pairs.size(); ++i) {
    comparison.mean_reference += pairs[i].reference;
    comparison.mean_wait += pairs[i].wait;
    between_ranks += std::abs(waits[i] - references[i]);
    between_jobs += std::abs(pairs[i].wait - pairs[i].reference);
  }
  comparison.mean_reference /= jobs;
  comparison.mean_wait /= jobs;
  for (size_t i = 0; i < kWaitPercentiles.size(); ++i) {
    const size_t rank = RankOfPercentile(pairs.size(), kWaitPercentiles[i]);
    comparison.reference_percentiles[i] = references[rank];
    comparison.wait_percentiles[i] = waits[rank];
  }

  comparison.gaps = {{"mean", std::abs(comparison.mean_wait - comparison.mean_reference)},
                     {"distribution", between_ranks / jobs}};
  for (const auto& [key, groups] : comparison.breakdowns) {
    double sum = 0;
    for (const WaitGroup& group : groups)
      sum += std::abs(group.wait - group.reference) * static_cast<double>(group.jobs);
    if (groups.size() > 1) comparison.gaps.emplace_back(key, sum / jobs);
  }
  comparison.gaps.emplace_back("by_job", between_jobs / jobs);
  return comparison;
}

}  // namespace batchloop
