#pragma once

#include <optional>
#include <span>

#include "simcore/history/rank_record.h"
#include "simcore/results/csv_file.h"

namespace batchloop {

// Writes ranks.csv. Without a step there is no file.
class RankTable {
 public:
  explicit RankTable(ResultSink& sink) : sink_(sink) {}

  absl::Status Add(std::span<const RankStep> steps);
  // Adds what the record still holds. The sink may then begin other files.
  absl::Status Finish(const RankRecord& record);

 private:
  ResultSink& sink_;
  std::optional<CsvFile> file_;
};

}  // namespace batchloop
