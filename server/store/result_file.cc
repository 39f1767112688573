#include "server/store/result_file.h"

#include <absl/cleanup/cleanup.h>
#include <unistd.h>

#include "batchloop/stored/stored.pb.h"
#include "server/store/state_folder.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

constexpr const char* kKind = "results";

absl::Status Fill(RecordFile& file, ResultFile::Source source) {
  return source([&file](const v1::GetResultsResponse& part) {
    return file.Append(part.SerializeAsString());
  });
}

absl::Status Damaged() { return absl::DataLossError("the stored results are damaged"); }

}  // namespace

absl::StatusOr<ResultFile> ResultFile::Spool(Source source) {
  ASSIGN_OR_RETURN(RecordFile::Pointer file, RecordFile::CreateTemporary(kKind));
  RETURN_IF_ERROR(Fill(*file, source));
  const uint64_t first_part = file->begin();
  return ResultFile(std::move(file), first_part, 0);
}

absl::Status ResultFile::Store(const std::filesystem::path& path, uint64_t jobs, Source source) {
  const std::filesystem::path draft = HiddenTwin(path);
  const absl::Cleanup remove_draft = [&draft] { unlink(draft.c_str()); };
  ASSIGN_OR_RETURN(const RecordFile::Pointer file, RecordFile::Create(draft, kKind));
  stored::ResultsHead head;
  head.set_jobs(jobs);
  RETURN_IF_ERROR(file->Append(head.SerializeAsString()));
  RETURN_IF_ERROR(Fill(*file, source));
  RETURN_IF_ERROR(file->Sync());
  return RenameDurably(draft, path);
}

absl::StatusOr<ResultFile> ResultFile::Open(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(auto file, RecordFile::Open(path, kKind, RecordFile::Access::kRead));
  uint64_t offset = file->begin();
  std::string record;
  stored::ResultsHead head;
  ASSIGN_OR_RETURN(const bool found, file->Read(offset, record));
  if (!found || !head.ParseFromString(record)) return Damaged();
  return ResultFile(std::move(file), offset, head.jobs());
}

absl::Status ResultFile::ForEachPart(Visitor visit) const {
  uint64_t offset = first_part_;
  std::string record;
  for (v1::GetResultsResponse part; !part.has_summary();) {
    ASSIGN_OR_RETURN(const bool found, file_->Read(offset, record));
    if (!found || !part.ParseFromString(record)) return Damaged();
    RETURN_IF_ERROR(visit(part));
  }
  return absl::OkStatus();
}

}  // namespace batchloop
