#pragma once

#include <string>
#include <string_view>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "simcore/results/csv_file.h"
#include "simcore/results/run_record.h"

namespace batchloop {

// The tables from which, with the allocations, the causes of each job's wait can be worked out.
// Only those that would have a row are written.
absl::Status WriteWaitTables(const RunRecord& run, ResultSink& sink);

// The columns of jobs.csv that refer to those tables.
class WaitColumns {
 public:
  explicit WaitColumns(const RunRecord& run) : waits_(run.history.waits) {}

  void WriteHeader(CsvFile& file) const;
  void WriteCells(size_t job_index, const JobRequest& request, CsvFile& file);

 private:
  const NodeSet& ReservationsOwnedBy(const JobRequest& request);

  const WaitRecord& waits_;
  // By a job's user, its account and the reservation that it names.
  absl::flat_hash_map<std::tuple<std::string, std::string, std::string>, NodeSet> owned_;
};

}  // namespace batchloop
