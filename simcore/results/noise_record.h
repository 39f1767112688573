#pragma once

#include <deque>
#include <nlohmann/json.hpp>
#include <span>
#include <vector>

#include "simcore/model/summary.h"
#include "simcore/results/wait_comparison.h"

namespace batchloop {

// Gathers runs of the same jobs with perturbed timing, for `noise` of summary.json.
class NoiseRecord {
 public:
  // `jobs` are as they were before any perturbation, and must outlive this.
  NoiseRecord(std::span<const Job> jobs, double jitter_seconds);

  // `waits` has one for each job, which is negative if the job has not run.
  void Add(const Summary& summary, std::vector<double> waits);

  // Null before the second run.
  nlohmann::ordered_json Json() const;

 private:
  // The values that one figure has had.
  struct Samples {
    nlohmann::ordered_json group;
    std::vector<double> values;
  };

  std::vector<WaitPair> PairsOf(std::span<const double> references,
                                std::span<const double> waits) const;
  void Note(const char* key, const nlohmann::ordered_json& group, double value);

  std::span<const Job> jobs_;
  double jitter_seconds_;
  bool has_recorded_waits_;  // Then only the jobs that have one count, as in `wait_error`.
  double period_seconds_ = 0;
  std::vector<Summary> summaries_;
  std::deque<std::vector<double>> latest_waits_;
  Named<std::vector<Samples>> samples_;  // by their key in summary.json
};

}  // namespace batchloop
