#include "server/store/result_file.h"

#include "simcore/model/status.h"

namespace batchloop {

namespace {

absl::Status Fill(RecordFile& file, ResultFile::Source source) {
  return source([&file](const v1::GetResultsResponse& part) {
    return file.Append(part.SerializeAsString());
  });
}

absl::Status ReadInto(const RecordFile& file, uint64_t& offset,
                      google::protobuf::Message& message) {
  std::string record;
  RETURN_IF_ERROR(file.ReadExpected(offset, record));
  if (message.ParseFromString(record)) return absl::OkStatus();
  return absl::DataLossError(file.name() + ": it is damaged");
}

}  // namespace

absl::StatusOr<ResultFile> ResultFile::Spool(Source source) {
  ASSIGN_OR_RETURN(RecordFile::Pointer file, RecordFile::CreateTemporary(kResultsFile));
  RETURN_IF_ERROR(Fill(*file, source));
  const uint64_t first_part = file->begin();
  return ResultFile(std::move(file), first_part, {});
}

absl::Status ResultFile::Write(RecordFile& file, const stored::ResultsHead& head, Source source) {
  RETURN_IF_ERROR(file.Append(head.SerializeAsString()));
  RETURN_IF_ERROR(Fill(file, source));
  return file.Sync();
}

absl::StatusOr<ResultFile> ResultFile::Open(RecordFile::Pointer file) {
  uint64_t offset = file->begin();
  stored::ResultsHead head;
  RETURN_IF_ERROR(ReadInto(*file, offset, head));
  return ResultFile(std::move(file), offset, std::move(head));
}

absl::Status ResultFile::ForEachPart(Visitor visit) const {
  uint64_t offset = first_part_;
  for (v1::GetResultsResponse part; !part.has_summary();) {
    RETURN_IF_ERROR(ReadInto(*file_, offset, part));
    RETURN_IF_ERROR(visit(part));
  }
  return absl::OkStatus();
}

}  // namespace batchloop
