#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <filesystem>

#include "batchloop/v1/simulator.pb.h"
#include "server/store/record_file.h"

namespace batchloop {

// The stream of a GetResults call, in a file: for good, or so that a slow client keeps no worker
// waiting.
class ResultFile {
 public:
  using Visitor = absl::FunctionRef<absl::Status(const v1::GetResultsResponse&)>;
  // Shows each part to the visitor, the summary last.
  using Source = absl::FunctionRef<absl::Status(Visitor)>;

  static absl::StatusOr<ResultFile> Spool(Source source);
  // The file appears whole, or not at all.
  static absl::Status Store(const std::filesystem::path& path, uint64_t jobs, Source source);
  static absl::StatusOr<ResultFile> Open(const std::filesystem::path& path);

  // The size of the finished run that stored results are from.
  uint64_t jobs() const { return jobs_; }

  absl::Status ForEachPart(Visitor visit) const;

 private:
  ResultFile(RecordFile::Pointer file, uint64_t first_part, uint64_t jobs)
      : file_(std::move(file)), first_part_(first_part), jobs_(jobs) {}

  RecordFile::Pointer file_;
  uint64_t first_part_;
  uint64_t jobs_;
};

}  // namespace batchloop
