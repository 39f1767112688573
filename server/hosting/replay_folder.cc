#include "server/hosting/replay_folder.h"

#include "proto/wire/wire.h"
#include "server/hosting/durable_run.h"
#include "simcore/model/status.h"

namespace batchloop {

absl::StatusOr<Replayed> ReplayFolder(const std::filesystem::path& path, ResultSink& sink) {
  std::error_code error;
  const std::filesystem::path folder =
      path.filename() == kJournalFile && !is_directory(path, error) ? path.parent_path() : path;
  if (!is_regular_file(folder / kJournalFile, error) &&
      !is_regular_file(folder / kInputsFile, error)) {
    return BadInput("{}: expected a simulation's folder, such as STATE/simulations/ID",
                    path.string());
  }
  // Its server may have had higher limits than the defaults.
  SharedState shared{.pool = WorkerPool({}), .limits = kHighestLimits};
  const DurableRun::Pointer run =
      DurableRun::Restore(shared, folder.filename(), folder, RecordFile::Access::kRead);
  absl::StatusOr<ResultFile> results = run->GetResults(NoDeadline);
  const absl::Status obstacle = results.status();
  if (std::optional<ResultFile> stored = results.ok() ? std::nullopt : run->StoredResults())
    results = *std::move(stored);
  RETURN_IF_ERROR(results.status());
  ResultReceiver receiver(sink);
  RETURN_IF_ERROR(results->ForEachPart(
      [&receiver](const v1::GetResultsResponse& part) { return receiver.Add(part); }));
  return Replayed{receiver.summary(), run->monitor().listing().step(), obstacle};
}

}  // namespace batchloop
