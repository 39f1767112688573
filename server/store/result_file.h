#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include "batchloop/stored/stored.pb.h"
#include "server/store/record_file.h"

namespace batchloop {

inline constexpr const char* kResultsFile = "results";

// The stream of a GetResults call, in a file: for good, or so that a slow client keeps no worker
// waiting.
class ResultFile {
 public:
  using Visitor = absl::FunctionRef<absl::Status(const v1::GetResultsResponse&)>;
  // Shows each part to the visitor, the summary last.
  using Source = absl::FunctionRef<absl::Status(Visitor)>;

  static absl::StatusOr<ResultFile> Spool(Source source);
  // `file` is new.
  static absl::Status Write(RecordFile& file, const stored::ResultsHead& head, Source source);
  // Reads only the head.
  static absl::StatusOr<ResultFile> Open(RecordFile::Pointer file);

  const stored::ResultsHead& head() const { return head_; }
  absl::Status ForEachPart(Visitor visit) const;

 private:
  ResultFile(RecordFile::Pointer file, uint64_t first_part, stored::ResultsHead head)
      : file_(std::move(file)), first_part_(first_part), head_(std::move(head)) {}

  RecordFile::Pointer file_;
  uint64_t first_part_;
  stored::ResultsHead head_;
};

}  // namespace batchloop
