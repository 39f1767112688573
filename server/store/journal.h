#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <optional>

#include "batchloop/stored/stored.pb.h"
#include "server/store/record_file.h"

namespace batchloop {

inline constexpr const char* kJournalFile = "journal";

// A run's start, the jobs that its seed gave, and its steps. Not thread-safe.
class Journal {
 public:
  using Pointer = std::unique_ptr<Journal>;

  // What the good records of a file say, and what follows them.
  struct Contents {
    std::optional<stored::Start> start;
    std::optional<stored::Step> last_step;
    uint64_t tail_bytes = 0;
    bool tail_is_one_short_record = false;
  };

  // `file` is new. `episode` gives stored::ScenarioPart records.
  static absl::StatusOr<Pointer> Begin(RecordFile::Pointer file, const stored::Start& start,
                                       RecordSource episode);
  // Checks every record, and changes nothing. After an error, `contents` has what came before it.
  static absl::StatusOr<Pointer> Open(RecordFile::Pointer file, Contents& contents);

  // One that goes when it is closed.
  absl::StatusOr<Pointer> TemporaryCopy() const;

  explicit Journal(RecordFile::Pointer file) : file_(std::move(file)), end_(file_->begin()) {}

  // Offsets in the file. A tail lies past the end.
  uint64_t begin() const { return file_->begin(); }
  uint64_t end() const { return end_; }
  uint64_t last_record() const { return last_record_; }

  // These outlast the process at once, and the machine after Sync(). The first drops a tail.
  absl::Status Append(const stored::Entry& entry);
  absl::Status AppendStepsOf(const Journal& other);
  absl::Status Sync() const { return file_->Sync(); }

  // Reads the record at `offset` and moves that on. Returns false at the end.
  absl::StatusOr<bool> Read(uint64_t& offset, stored::Entry& entry) const;
  absl::Status ReadEpisode(RecordSink visit) const;

 private:
  absl::Status Parse(const std::string& record, uint64_t end, stored::Entry& entry) const;
  absl::Status Unreadable(uint64_t end) const;

  RecordFile::Pointer file_;
  uint64_t end_;
  uint64_t episode_begin_ = 0;
  uint64_t steps_begin_ = 0;
  uint64_t last_record_ = 0;
};

// The record of a step, less its request.
void Describe(const v1::StepResponse& response, stored::Step& step);

uint64_t JobsEnded(const stored::Step& step);
// Nothing while jobs remain.
std::optional<uint64_t> JobsIfFinished(const stored::Step& step);

}  // namespace batchloop
