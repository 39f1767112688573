#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <string>
#include <vector>

#include "simcore/formats/snapshots/job_records.h"
#include "simcore/formats/snapshots/snapshot.h"
#include "simcore/model/options.h"

namespace batchloop {

// The jobs in all files of a snapshot. Several files may tell of one.
class ListedJobs {
 public:
  explicit ListedJobs(RecordValues& values) : values_(values) {}

  void Add(const StateRecord& record);
  bool empty() const { return jobs_.empty(); }

  // The last moment that the jobs show to have passed, if they have more than durations.
  std::optional<double> LastMoment() const;
  double LongestRun() const;

  // Gives the snapshot the jobs that run, wait and have ended at the time `now`.
  absl::Status SortInto(double now, const ScenarioSpec& options, Snapshot& snapshot) &&;

 private:
  RecordValues& values_;
  std::vector<ListedJob> jobs_;
  absl::flat_hash_map<std::string, double> run_times_;  // from a table that has nothing else
};

}  // namespace batchloop
