#include "simcore/results/noise_record.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace batchloop {

namespace {

// A run is compared with so many before it, which bounds the time and the memory for each.
constexpr size_t kRunsCompared = 4;
constexpr const char* kGapsKey = "gaps";

double MeanOfSamples(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

nlohmann::ordered_json SpreadOfSamples(std::span<const double> values) {
  return {{"low", std::ranges::min(values)},
          {"mean", MeanOfSamples(values)},
          {"high", std::ranges::max(values)}};
}

}  // namespace

NoiseRecord::NoiseRecord(std::span<const Job> jobs, double jitter_seconds)
    : jobs_(jobs),
      jitter_seconds_(jitter_seconds),
      has_recorded_waits_(
          std::ranges::any_of(jobs, [](const Job& job) { return job.recorded_wait >= 0; })) {
  double first = kNever;
  double last = -kNever;
  for (const Job& job : jobs) {
    if (has_recorded_waits_ && job.recorded_wait < 0) continue;
    first = std::min(first, job.request.submit_time);
    last = std::max(last, job.request.submit_time);
  }
  period_seconds_ = PeriodFor(first, last);
}

std::vector<WaitPair> NoiseRecord::PairsOf(std::span<const double> references,
                                           std::span<const double> waits) const {
  std::vector<WaitPair> pairs;
  for (size_t i = 0; i < jobs_.size(); ++i) {
    if (references[i] >= 0 && waits[i] >= 0 &&
        (!has_recorded_waits_ || jobs_[i].recorded_wait >= 0))
      pairs.push_back({&jobs_[i].request, references[i], waits[i]});
  }
  return pairs;
}

void NoiseRecord::Note(const char* key, const nlohmann::ordered_json& group, double value) {
  auto list = std::ranges::find_if(samples_, [key](const auto& one) { return one.first == key; });
  if (list == samples_.end()) list = samples_.emplace(list, key, std::vector<Samples>());
  std::vector<Samples>& groups = list->second;
  auto samples =
      std::ranges::find_if(groups, [&group](const Samples& one) { return one.group == group; });
  if (samples == groups.end()) samples = groups.insert(samples, Samples{group, {}});
  samples->values.push_back(value);
}

void NoiseRecord::Add(const Summary& summary, std::vector<double> waits) {
  summaries_.push_back(summary);
  for (const std::vector<double>& earlier : latest_waits_) {
    const std::vector<WaitPair> pairs = PairsOf(earlier, waits);
    if (pairs.empty()) continue;
    const WaitComparison comparison = CompareWaits(pairs, period_seconds_);
    for (const auto& [key, seconds] : comparison.gaps) Note(kGapsKey, key, seconds);
  }
  if (const std::vector<WaitPair> alone = PairsOf(waits, waits); !alone.empty()) {
    const WaitComparison own = CompareWaits(alone, period_seconds_);
    for (size_t i = 0; i < kWaitPercentiles.size(); ++i)
      Note("percentiles", kWaitPercentiles[i], own.wait_percentiles[i]);
    for (const auto& [key, groups] : own.breakdowns) {
      for (const WaitGroup& group : groups) Note(key, group.name, group.wait);
    }
  }
  latest_waits_.push_back(std::move(waits));
  if (latest_waits_.size() > kRunsCompared) latest_waits_.pop_front();
}

nlohmann::ordered_json NoiseRecord::Json() const {
  if (summaries_.size() < 2) return nullptr;
  nlohmann::ordered_json noise = {{"runs", summaries_.size()},
                                  {"jitter_seconds", jitter_seconds_},
                                  {"period_seconds", period_seconds_}};
  for (const auto& [key, figure] :
       {std::pair("makespan", &Summary::makespan),
        std::pair("mean_waiting_time", &Summary::mean_waiting_time),
        std::pair("mean_turnaround_time", &Summary::mean_turnaround_time),
        std::pair("mean_bounded_slowdown", &Summary::mean_bounded_slowdown),
        std::pair("utilization", &Summary::utilization)}) {
    std::vector<double> values;
    values.reserve(summaries_.size());
    for (const Summary& summary : summaries_) values.push_back(summary.*figure);
    noise[key] = SpreadOfSamples(values);
  }
  noise[kGapsKey] = nlohmann::ordered_json::object();
  for (const auto& [key, groups] : samples_) {
    for (const Samples& samples : groups) {
      if (key == kGapsKey) {
        noise[key][samples.group.get<std::string>()] = MeanOfSamples(samples.values);
      } else {
        nlohmann::ordered_json row = {{"group", samples.group}};
        row.update(SpreadOfSamples(samples.values));
        noise[key].push_back(std::move(row));
      }
    }
  }
  return noise;
}

}  // namespace batchloop
