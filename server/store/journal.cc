#include "server/store/journal.h"

#include <zlib.h>

#include "simcore/model/status.h"

namespace batchloop {

namespace {

// It takes named fields and not a message's bytes, so that a field added later changes nothing.
class Digest {
 public:
  uint32_t value() const { return value_; }

  void Add(const v1::Event& event) {
    Add(event.time());
    Add(event.kind_case());
    if (event.has_submitted()) {
      const v1::JobRequest& request = event.submitted().request();
      Add(event.submitted().job());
      Add(request.walltime());
      Add(request.num_nodes().min());
      Add(request.num_nodes().max());
    } else if (event.has_ended()) {
      Add(event.ended().job());
      Add(event.ended().outcome());
    } else if (event.has_resized()) {
      Add(event.resized().job());
    } else if (event.has_started()) {
      Add(event.started().job());
    } else if (event.has_queued()) {
      Add(event.queued().job());
    } else if (event.has_scheduling_point()) {
      Add(event.scheduling_point().job());
    } else if (event.has_resize_requested()) {
      Add(event.resize_requested().job());
      Add(event.resize_requested().num_nodes());
    }
  }

 private:
  void Add(double number) {
    value_ = crc32(value_, reinterpret_cast<const Bytef*>(&number), sizeof(number));
  }

  uint32_t value_ = 0;
};

}  // namespace

void Describe(const v1::StepResponse& response, stored::Step& step) {
  Digest digest;
  for (const v1::Event& event : response.events()) digest.Add(event);
  step.set_number(response.step());
  step.set_time(response.time());
  step.set_status(response.status());
  *step.mutable_counts() = response.counts();
  step.set_digest(digest.value());
}

std::optional<uint64_t> JobsIfFinished(const stored::Step& step) {
  if (step.status() != v1::RUN_STATUS_FINISHED) return std::nullopt;
  return JobsEnded(step);
}

uint64_t JobsEnded(const stored::Step& step) {
  const v1::Counts& counts = step.counts();
  return counts.completed() + counts.killed() + counts.rejected() + counts.failed();
}

absl::StatusOr<Journal::Pointer> Journal::Begin(RecordFile::Pointer file,
                                                const stored::Start& start, RecordSource episode) {
  auto journal = std::make_unique<Journal>(std::move(file));
  stored::Entry entry;
  *entry.mutable_start() = start;
  RETURN_IF_ERROR(journal->Append(entry));
  journal->episode_begin_ = journal->end_;
  RETURN_IF_ERROR(episode([&](std::string_view part) {
    entry.set_episode_part(part.data(), part.size());
    return journal->Append(entry);
  }));
  journal->steps_begin_ = journal->end_;
  return journal;
}

absl::StatusOr<Journal::Pointer> Journal::Open(RecordFile::Pointer file, Contents& contents) {
  auto journal = std::make_unique<Journal>(std::move(file));
  const RecordFile& records = *journal->file_;
  std::string record;
  stored::Entry entry;
  for (uint64_t next = records.begin();; journal->end_ = next) {
    ASSIGN_OR_RETURN(const bool found, records.Read(next, record));
    if (!found) break;
    RETURN_IF_ERROR(journal->Parse(record, next, entry));
    if (entry.has_start() == contents.start.has_value()) return journal->Unreadable(next);
    journal->last_record_ = journal->end_;
    if (entry.has_start()) journal->episode_begin_ = next;
    if (entry.has_start() || entry.has_episode_part()) journal->steps_begin_ = next;
    if (entry.has_start()) contents.start = entry.start();
    if (entry.has_steering_key()) contents.start->set_steering_key(entry.steering_key());
    if (entry.has_step()) contents.last_step = std::move(*entry.mutable_step());
  }
  if (!contents.start) return absl::DataLossError(records.name() + ": its first record is damaged");
  contents.tail_bytes = records.end() - journal->end_;
  contents.tail_is_one_short_record = records.EndsWithin(journal->end_);
  return journal;
}

absl::StatusOr<Journal::Pointer> Journal::TemporaryCopy() const {
  stored::Entry first;
  uint64_t offset = begin();
  RETURN_IF_ERROR(Read(offset, first).status());
  ASSIGN_OR_RETURN(RecordFile::Pointer file, RecordFile::CreateTemporary(kJournalFile));
  ASSIGN_OR_RETURN(Pointer copy, Begin(std::move(file), first.start(),
                                       [this](RecordSink write) { return ReadEpisode(write); }));
  RETURN_IF_ERROR(copy->AppendStepsOf(*this));
  return copy;
}

absl::Status Journal::Append(const stored::Entry& entry) {
  if (file_->end() > end_) RETURN_IF_ERROR(file_->Truncate(end_));
  RETURN_IF_ERROR(file_->Append(entry.SerializeAsString()));
  last_record_ = std::exchange(end_, file_->end());
  return absl::OkStatus();
}

absl::Status Journal::AppendStepsOf(const Journal& other) {
  if (other.steps_begin_ == other.end_) return absl::OkStatus();
  RETURN_IF_ERROR(file_->AppendPartOf(*other.file_, other.steps_begin_, other.end_));
  end_ = file_->end();
  last_record_ = end_ - (other.end_ - other.last_record_);
  return absl::OkStatus();
}

absl::StatusOr<bool> Journal::Read(uint64_t& offset, stored::Entry& entry) const {
  if (offset >= end_) return false;
  std::string record;
  RETURN_IF_ERROR(file_->ReadExpected(offset, record));
  RETURN_IF_ERROR(Parse(record, offset, entry));
  return true;
}

absl::Status Journal::ReadEpisode(RecordSink visit) const {
  stored::Entry entry;
  for (uint64_t offset = episode_begin_; offset < steps_begin_;) {
    RETURN_IF_ERROR(Read(offset, entry).status());
    RETURN_IF_ERROR(visit(entry.episode_part()));
  }
  return absl::OkStatus();
}

absl::Status Journal::Parse(const std::string& record, uint64_t end, stored::Entry& entry) const {
  const bool known =
      entry.ParseFromString(record) && entry.kind_case() != stored::Entry::KIND_NOT_SET;
  return known ? absl::OkStatus() : Unreadable(end);
}

absl::Status Journal::Unreadable(uint64_t end) const {
  return absl::DataLossError(
      fmt::format("{}: this release cannot read the record before byte {}", file_->name(), end));
}

}  // namespace batchloop
