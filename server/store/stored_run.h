#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <memory>
#include <optional>

#include "server/store/folder.h"
#include "server/store/journal.h"
#include "server/store/result_file.h"
#include "server/store/upload.h"

namespace batchloop {

// A simulation's folder: its inputs, journal, status and results, and what they say of each other.
// Damage is DATA_LOSS, and leaves every file as it is. Not thread-safe, except for its folder.
class StoredRun {
 public:
  using Pointer = std::unique_ptr<StoredRun>;
  // Hears what had to be mended or dropped: a word for the event, and the details.
  using Notice = std::function<void(std::string_view, const std::string&)>;

  // Reads nothing yet.
  StoredRun(const Folder::Path& path, RecordFile::Access access, Notice notice)
      : folder_(path, access), notice_(std::move(notice)) {}

  // The folder comes to be by one of these three. Of `status`, they take the start and the flags.
  // `scenario` and `episode` give stored::ScenarioPart records.
  absl::Status Create(const stored::Status& status, Upload& upload, RecordSource scenario,
                      RecordSource episode);
  absl::Status CreateAsCopy(const stored::Status& status, StoredRun& parent);
  // It reads the journal only if the status does not match its end. After an error too, status()
  // has all that is known.
  absl::Status Open();

  Folder& folder() { return folder_; }
  const stored::Status& status() const { return status_; }
  // Changes the key and the flags, also of a run whose journal is damaged.
  absl::Status Update(const stored::Status& status);

  // Checks all of it, the first time, and that it reaches to the last step that was answered.
  absl::StatusOr<const Journal*> OpenJournal();
  // Of a step. The journal must be open. If this fails, nothing has changed.
  absl::Status Append(const stored::Entry& entry);
  // Drops the steps and the results, in whatever state they are.
  absl::Status Restart(const stored::Start& start, RecordSource episode);
  absl::Status Sync();
  void CloseFiles();

  // Replaces the journal with one of today's format that has `episode` and the same steps.
  absl::Status RewriteJournal(RecordSource episode);

  // These are of the run as it is after its last step. The last one reads only the head.
  absl::Status StoreResults(v1::GetStateResponse state, ResultFile::Source source);
  std::optional<ResultFile> CurrentResults() const;
  bool SeemsToHaveCurrentResults() const;

 private:
  absl::Status MakeFolder(const stored::Status& status, RecordSource episode, const Journal* steps,
                          absl::FunctionRef<absl::Status(Folder&)> add_files);
  absl::Status WriteJournal(Folder& folder, const stored::Start& start, RecordSource episode,
                            const Journal* steps,
                            absl::FunctionRef<absl::Status()> before_it_appears);
  absl::Status ReplaceJournal(const stored::Start& start, RecordSource episode,
                              const Journal* steps);
  bool JournalEndsAsStatusSays() const;
  absl::Status CheckEnd(Journal& journal, Journal::Contents& found);
  absl::Status CheckAgainstResults(const stored::Step& last) const;
  absl::Status Damaged(std::string_view how) const;
  void NoteEnd(const Journal& journal);
  void NoteLastStep(std::optional<stored::Step> step);
  absl::Status WriteStatus(bool sync);
  absl::StatusOr<ResultFile> OpenResults() const;
  bool IsCurrent(const stored::ResultsHead& head) const;

  Folder folder_;
  Notice notice_;
  stored::Status status_;
  RecordFile::Pointer status_file_;  // these two are null while they are closed
  Journal::Pointer journal_;
};

}  // namespace batchloop
