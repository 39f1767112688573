#include "simcore/results/rank_table.h"

#include "simcore/model/result_files.h"
#include "simcore/model/status.h"
#include "simcore/results/table_headers.h"

namespace batchloop {

absl::Status RankTable::Add(std::span<const RankStep> steps) {
  if (!file_) file_.emplace(sink_, kRanksFile).Cell(kRanksHeader).EndRow();
  const Job* job = nullptr;
  std::string id;
  for (const RankStep& step : steps) {
    if (std::exchange(job, step.job) != step.job) id = CsvCell(step.job->request.id);
    file_->Cell(id)
        .Count(step.rank)
        .Count(step.step)
        .Count(step.socket.host)
        .Count(step.socket.index);
    file_->Number(step.compute_start).Number(step.compute_stop).Number(step.mpi_seconds).EndRow();
  }
  return file_->ok() ? absl::OkStatus() : file_->Finish();
}

absl::Status RankTable::Finish(const RankRecord& record) {
  RETURN_IF_ERROR(record.Read([this](std::span<const RankStep> steps) { return Add(steps); }));
  return file_ ? file_->Finish() : absl::OkStatus();
}

}  // namespace batchloop
