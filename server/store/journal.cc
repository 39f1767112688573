#include "server/store/journal.h"

#include <absl/cleanup/cleanup.h>
#include <zlib.h>

#include "server/store/state_folder.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

namespace fs = std::filesystem;

constexpr const char* kJournal = "journal";
constexpr const char* kInputs = "inputs";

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

stored::Entry EntryOf(const stored::Start& start) {
  stored::Entry entry;
  *entry.mutable_start() = start;
  return entry;
}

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

absl::StatusOr<Journal::Pointer> Journal::Create(const fs::path& folder, Upload& upload,
                                                 const stored::Start& start) {
  return Make(folder, upload, nullptr, EntryOf(start));
}

absl::StatusOr<Journal::Pointer> Journal::Fork(const fs::path& folder, Upload& upload,
                                               const std::string& steering_key) const {
  stored::Entry entry;
  entry.set_steering_key(steering_key);
  return Make(folder, upload, this, entry);
}

absl::StatusOr<Journal::Pointer> Journal::Make(const fs::path& folder, Upload& upload,
                                               const Journal* parent, const stored::Entry& entry) {
  const bool durable = !folder.empty();
  const fs::path draft = durable ? HiddenTwin(folder) : fs::path();
  std::error_code error;
  const absl::Cleanup remove_draft = [&] {
    if (durable) fs::remove_all(draft, error);
  };
  if (durable) {
    fs::create_directory(draft, error);
    if (error) return SystemError(error.value(), "cannot create {}", folder.string());
    RETURN_IF_ERROR(upload.Store(draft / kInputs));
  }
  ASSIGN_OR_RETURN(RecordFile::Pointer file, durable
                                                 ? RecordFile::Create(draft / kJournal, kJournal)
                                                 : RecordFile::CreateTemporary(kJournal));
  if (parent != nullptr) RETURN_IF_ERROR(file->AppendAllOf(*parent->file_));
  auto journal = std::make_unique<Journal>(folder, std::move(file));
  RETURN_IF_ERROR(journal->Append(entry));
  RETURN_IF_ERROR(journal->Sync());
  if (durable) RETURN_IF_ERROR(RenameDurably(draft, folder));
  return journal;
}

absl::StatusOr<Journal::Pointer> Journal::Open(const fs::path& folder, RecordFile::Access access,
                                               Ending& ending) {
  ASSIGN_OR_RETURN(RecordFile::Pointer file, RecordFile::Open(folder / kJournal, kJournal, access));
  auto journal = std::make_unique<Journal>(folder, std::move(file));
  uint64_t offset = journal->begin();
  stored::Entry entry;
  ASSIGN_OR_RETURN(bool more, journal->Read(offset, entry));
  if (!more || !entry.has_start())
    return absl::DataLossError((folder / kJournal).string() + ": its first record is damaged");
  ending = {entry.start()};
  while (more) {
    if (entry.has_steering_key()) ending.start.set_steering_key(entry.steering_key());
    if (entry.has_step()) ending.last_step = std::move(*entry.mutable_step());
    ASSIGN_OR_RETURN(more, journal->Read(offset, entry));
  }
  ending.torn_bytes = journal->file_->end() - offset;
  if (ending.torn_bytes > 0 && access == RecordFile::Access::kWrite)
    RETURN_IF_ERROR(journal->file_->Truncate(offset));
  return journal;
}

fs::path Journal::inputs_path() const { return folder_ / kInputs; }

absl::Status Journal::Restart(const stored::Start& start) {
  const fs::path draft = HiddenTwin(folder_ / kJournal);
  ASSIGN_OR_RETURN(RecordFile::Pointer file, durable() ? RecordFile::Create(draft, kJournal)
                                                       : RecordFile::CreateTemporary(kJournal));
  RETURN_IF_ERROR(file->Append(EntryOf(start).SerializeAsString()));
  if (durable()) {
    RETURN_IF_ERROR(file->Sync());
    // First, since the old journal can make them again, and the new one must never be seen with
    // them.
    std::error_code error;
    fs::remove(ResultsIn(folder_), error);
    if (error) return SystemError(error.value(), "cannot remove {}", ResultsIn(folder_).string());
    RETURN_IF_ERROR(RenameDurably(draft, folder_ / kJournal));
  }
  file_ = std::move(file);
  return absl::OkStatus();
}

absl::StatusOr<bool> Journal::Read(uint64_t& offset, stored::Entry& entry) const {
  std::string record;
  ASSIGN_OR_RETURN(const bool found, file_->Read(offset, record));
  if (found &&
      (!entry.ParseFromString(record) || entry.kind_case() == stored::Entry::KIND_NOT_SET)) {
    return absl::DataLossError(fmt::format("{}: this release cannot read the record before byte {}",
                                           (folder_ / kJournal).string(), offset));
  }
  return found;
}

}  // namespace batchloop
