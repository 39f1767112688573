#include "server/store/stored_run.h"

#include <fstream>

#include "simcore/model/status.h"

namespace batchloop {

namespace {

using Access = RecordFile::Access;

constexpr const char* kStatusFile = "status";
// So that the status fits one block of the disk.
constexpr size_t kLongestCopiedRequest = 2048;

const std::string& BootId() {
  static const std::string id = [] {
    std::string line;
    std::getline(std::ifstream("/proc/sys/kernel/random/boot_id"), line);
    return line;
  }();
  return id;
}

bool AtSamePlace(const stored::Step& a, const stored::Step& b) {
  return a.number() == b.number() && a.time() == b.time() && a.digest() == b.digest() &&
         a.has_paused_at() == b.has_paused_at();
}

absl::Status WriteNewStatus(Folder& folder, const stored::Status& status) {
  return folder.Replace(kStatusFile, [&status](const Folder::Path& draft) {
    ASSIGN_OR_RETURN(const auto file, RecordFile::Create(draft, kStatusFile));
    RETURN_IF_ERROR(file->Append(status.SerializeAsString()));
    return file->Sync();
  });
}

}  // namespace

absl::Status StoredRun::Create(const stored::Status& status, Upload& upload, RecordSource scenario,
                               RecordSource episode) {
  return MakeFolder(status, episode, nullptr, [&](Folder& draft) {
    return upload.Store(draft.path() / kInputsFile, status.start().scenario(), scenario);
  });
}

absl::Status StoredRun::CreateAsCopy(const stored::Status& status, StoredRun& parent) {
  ASSIGN_OR_RETURN(const Journal* journal, parent.OpenJournal());
  status_ = parent.status_;
  const auto episode = [journal](RecordSink write) { return journal->ReadEpisode(write); };
  return MakeFolder(status, episode, journal, [&parent](Folder& draft) {
    if (parent.CurrentResults()) RETURN_IF_ERROR(parent.folder_.ShareFile(kResultsFile, draft));
    return parent.folder_.ShareFile(kInputsFile, draft);
  });
}

absl::Status StoredRun::MakeFolder(const stored::Status& status, RecordSource episode,
                                   const Journal* steps,
                                   absl::FunctionRef<absl::Status(Folder&)> add_files) {
  *status_.mutable_start() = status.start();
  status_.set_shared(status.shared());
  status_.set_temporary(status.temporary());
  return Folder::Make(folder_.path(), [&](Folder& draft) {
    RETURN_IF_ERROR(add_files(draft));
    RETURN_IF_ERROR(
        WriteJournal(draft, status.start(), episode, steps, [] { return absl::OkStatus(); }));
    return WriteNewStatus(draft, status_);
  });
}

absl::Status StoredRun::WriteJournal(Folder& folder, const stored::Start& start,
                                     RecordSource episode, const Journal* steps,
                                     absl::FunctionRef<absl::Status()> before_it_appears) {
  Journal::Pointer journal;
  RETURN_IF_ERROR(folder.Replace(kJournalFile, [&](const Folder::Path& draft) {
    ASSIGN_OR_RETURN(RecordFile::Pointer file, RecordFile::Create(draft, kJournalFile));
    ASSIGN_OR_RETURN(journal, Journal::Begin(std::move(file), start, episode));
    if (steps != nullptr) RETURN_IF_ERROR(journal->AppendStepsOf(*steps));
    RETURN_IF_ERROR(journal->Sync());
    return before_it_appears();
  }));
  journal_ = std::move(journal);
  NoteEnd(*journal_);
  status_.set_synced_bytes(journal_->end());
  return absl::OkStatus();
}

absl::Status StoredRun::ReplaceJournal(const stored::Start& start, RecordSource episode,
                                       const Journal* steps) {
  const stored::Status before = status_;
  absl::Status status = WriteJournal(folder_, start, episode, steps, [this, steps] {
    // A crash from here on must not leave the new journal with the old one's status or results.
    status_.set_journal_bytes(0);
    RETURN_IF_ERROR(WriteStatus(true));
    return steps == nullptr ? folder_.RemoveFile(kResultsFile) : absl::OkStatus();
  });
  if (!status.ok()) status_ = before;
  if (status.ok()) *status_.mutable_start() = start;
  if (status.ok() && steps == nullptr) status_.clear_last_step();
  // Without it, the next start reads the journal.
  if (status_.has_start()) WriteStatus(true).IgnoreError();
  return status;
}

absl::Status StoredRun::Restart(const stored::Start& start, RecordSource episode) {
  return ReplaceJournal(start, episode, nullptr);
}

absl::Status StoredRun::RewriteJournal(RecordSource episode) {
  ASSIGN_OR_RETURN(const Journal* journal, OpenJournal());
  return ReplaceJournal(stored::Start(status_.start()), episode, journal);
}

absl::Status StoredRun::Open() {
  const absl::Status read = [this] {
    ASSIGN_OR_RETURN(const auto file, folder_.OpenFile(kStatusFile, Access::kRead));
    uint64_t offset = file->begin();
    std::string record;
    RETURN_IF_ERROR(file->ReadExpected(offset, record));
    return status_.ParseFromString(record) ? absl::OkStatus() : absl::DataLossError(file->name());
  }();
  if (!read.ok()) status_.Clear();
  if (!read.ok() && folder_.Has(kStatusFile)) notice_("status_damaged", MessageOf(read));
  absl::Status status = JournalEndsAsStatusSays() ? absl::OkStatus() : OpenJournal().status();
  CloseFiles();
  status.Update(folder_.OpenFile(kInputsFile, Access::kRead).status());
  return status;
}

bool StoredRun::JournalEndsAsStatusSays() const {
  const auto file = folder_.OpenFile(kJournalFile, Access::kRead);
  uint64_t offset = status_.last_record_offset();
  std::string record;
  return file.ok() && (*file)->end() == status_.journal_bytes() &&
         (*file)->ReadExpected(offset, record).ok() && offset == status_.journal_bytes();
}

absl::StatusOr<const Journal*> StoredRun::OpenJournal() {
  if (journal_) return journal_.get();
  ASSIGN_OR_RETURN(RecordFile::Pointer file, folder_.OpenFile(kJournalFile, Access::kWrite));
  Journal::Contents found;
  absl::StatusOr<Journal::Pointer> journal = Journal::Open(std::move(file), found);
  if (status_.journal_bytes() == 0 && found.start) {
    // The journal is all that there is to go by.
    if (status_.has_start()) found.start->set_steering_key(status_.start().steering_key());
    *status_.mutable_start() = *found.start;
    NoteLastStep(found.last_step);
  }
  RETURN_IF_ERROR(journal.status());
  RETURN_IF_ERROR(CheckEnd(**journal, found));
  journal_ = *std::move(journal);
  if (status_.journal_bytes() != journal_->end()) {
    NoteEnd(*journal_);
    NoteLastStep(found.last_step);
    if (folder_.writable()) WriteStatus(false).IgnoreError();
  }
  return journal_.get();
}

absl::Status StoredRun::CheckEnd(Journal& journal, Journal::Contents& found) {
  const stored::Step last = found.last_step.value_or(stored::Step());
  if (status_.journal_bytes() == 0) {
    if (!found.tail_is_one_short_record)
      return Damaged(fmt::format("its last {} bytes are damaged", found.tail_bytes));
    RETURN_IF_ERROR(CheckAgainstResults(last));
  } else if (journal.end() < status_.journal_bytes()) {
    stored::Entry copy;
    *copy.mutable_step() = status_.last_step();
    if (folder_.writable() && !AtSamePlace(copy.step(), last) &&
        journal.end() + FramedSize(copy.ByteSizeLong()) == status_.journal_bytes()) {
      RETURN_IF_ERROR(journal.Append(copy));
      notice_("last_record_restored", fmt::format("step {}", copy.step().number()));
      return absl::OkStatus();
    }
    const std::string loss = fmt::format("it is damaged or cut short after step {} of {}",
                                         last.number(), copy.step().number());
    // The system loses what it has not yet written only when it stops.
    if (status_.boot_id() == BootId() || journal.end() < status_.synced_bytes())
      return Damaged(loss);
    RETURN_IF_ERROR(CheckAgainstResults(last));
    notice_("steps_lost_in_power_failure", loss);
  }
  if (found.tail_bytes > 0)
    notice_("torn_record_dropped", fmt::format("{} bytes", found.tail_bytes));
  return absl::OkStatus();
}

// Results are written only after the steps that lead to them are on the disk.
absl::Status StoredRun::CheckAgainstResults(const stored::Step& last) const {
  const absl::StatusOr<ResultFile> results = OpenResults();
  if (!results.ok() || (results->head().jobs() <= JobsEnded(last) &&
                        results->head().step().number() <= last.number())) {
    return absl::OkStatus();
  }
  return Damaged(fmt::format("it is damaged or cut short after step {}; the results go further",
                             last.number()));
}

absl::Status StoredRun::Damaged(std::string_view how) const {
  return absl::DataLossError(fmt::format("{}: {}", (folder_.path() / kJournalFile).string(), how));
}

void StoredRun::NoteEnd(const Journal& journal) {
  status_.set_journal_bytes(journal.end());
  status_.set_last_record_offset(journal.last_record());
  status_.set_synced_bytes(std::min(status_.synced_bytes(), journal.end()));
  status_.set_boot_id(BootId());
}

void StoredRun::NoteLastStep(std::optional<stored::Step> step) {
  if (!step) return status_.clear_last_step();
  if (step->request().size() > kLongestCopiedRequest) step->clear_request();
  *status_.mutable_last_step() = *std::move(step);
}

absl::Status StoredRun::WriteStatus(bool sync) {
  if (!status_file_) status_file_ = folder_.OpenFile(kStatusFile, Access::kWrite).value_or(nullptr);
  if (!status_file_) return WriteNewStatus(folder_, status_);
  RETURN_IF_ERROR(status_file_->Overwrite(status_.SerializeAsString()));
  return sync ? status_file_->Sync() : absl::OkStatus();
}

absl::Status StoredRun::Update(const stored::Status& status) {
  status_.mutable_start()->set_steering_key(status.start().steering_key());
  status_.set_shared(status.shared());
  status_.set_temporary(status.temporary());
  return WriteStatus(true);
}

absl::Status StoredRun::Append(const stored::Entry& entry) {
  RETURN_IF_ERROR(journal_->Append(entry));
  NoteEnd(*journal_);
  NoteLastStep(entry.step());
  // The step stands. A status that lags only makes the next start read the journal.
  WriteStatus(false).IgnoreError();
  return absl::OkStatus();
}

absl::Status StoredRun::Sync() {
  if (!journal_ || !folder_.writable() || status_.synced_bytes() == journal_->end())
    return absl::OkStatus();
  RETURN_IF_ERROR(journal_->Sync());
  status_.set_synced_bytes(journal_->end());
  return WriteStatus(true);
}

void StoredRun::CloseFiles() {
  journal_.reset();
  status_file_.reset();
}

absl::Status StoredRun::StoreResults(v1::GetStateResponse state, ResultFile::Source source) {
  RETURN_IF_ERROR(Sync());
  stored::ResultsHead head;
  head.set_jobs(JobsIfFinished(status_.last_step()).value_or(0));
  *head.mutable_step() = status_.last_step();
  head.mutable_step()->clear_request();
  *head.mutable_state() = std::move(state);
  return folder_.Replace(kResultsFile, [&](const Folder::Path& draft) {
    ASSIGN_OR_RETURN(const auto file, RecordFile::Create(draft, kResultsFile));
    return ResultFile::Write(*file, head, source);
  });
}

absl::StatusOr<ResultFile> StoredRun::OpenResults() const {
  ASSIGN_OR_RETURN(RecordFile::Pointer file, folder_.OpenFile(kResultsFile, Access::kRead));
  return ResultFile::Open(std::move(file));
}

bool StoredRun::IsCurrent(const stored::ResultsHead& head) const {
  const stored::Step& last = status_.last_step();
  // With a damaged journal and no status, `last` is only the last step that can still be read.
  const bool finished = status_.journal_bytes() == 0 ? head.jobs() >= JobsEnded(last)
                                                     : head.jobs() == JobsIfFinished(last);
  return (finished && head.jobs() > 0) || (head.has_step() && AtSamePlace(head.step(), last));
}

bool StoredRun::SeemsToHaveCurrentResults() const {
  const absl::StatusOr<ResultFile> file = OpenResults();
  return file.ok() && IsCurrent(file->head());
}

std::optional<ResultFile> StoredRun::CurrentResults() const {
  if (!folder_.Has(kResultsFile)) return std::nullopt;
  absl::StatusOr<ResultFile> file = OpenResults();
  if (file.ok() && !IsCurrent(file->head())) return std::nullopt;
  const absl::Status status =
      file.ok() ? file->ForEachPart([](const v1::GetResultsResponse&) { return absl::OkStatus(); })
                : file.status();
  if (status.ok()) return *std::move(file);
  notice_("results_damaged", MessageOf(status));
  return std::nullopt;
}

}  // namespace batchloop
