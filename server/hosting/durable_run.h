#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "server/hosting/deadline.h"
#include "server/hosting/replay.h"
#include "server/store/stored_run.h"

namespace batchloop {

// A replica together with the journal from which it is made again when it is lost. Not thread-safe,
// except for its monitor, its tenant, its id, StoredBytes() and Delete().
class DurableRun {
 public:
  using Pointer = std::unique_ptr<DurableRun>;

  struct Identity {
    std::string id;
    std::string steering_key;
    std::filesystem::path folder;  // empty if nothing is to be stored
    std::string owner;
    int64_t created = 0;  // seconds since 1970
    bool shared = false;
    bool temporary = false;
    bool kept = false;  // If true, it is never deleted for being idle.
  };

  static absl::StatusOr<Pointer> Create(SharedState& shared, const Identity& identity,
                                        std::shared_ptr<Upload> upload,
                                        const v1::Scenario& scenario, Deadline deadline,
                                        v1::SimulationInfo& info);
  absl::StatusOr<Pointer> Fork(const Identity& identity, Deadline deadline);
  // Takes up a stored run, but loads nothing until it is used. If the folder cannot be read, each
  // use fails with the reason.
  static Pointer Restore(SharedState& shared, const std::string& id,
                         const std::filesystem::path& folder, RecordFile::Access access);

  DurableRun(SharedState& shared, Identity identity, StoredRun::Pointer store);

  const Identity& identity() const { return identity_; }
  const Tenant& tenant() const { return *tenant_; }
  const v1::Scenario& scenario() const { return scenario_; }
  Monitor& monitor() { return monitor_; }
  uint64_t StoredBytes() const { return store_ ? store_->folder().Bytes() : 0; }

  // Calls `use` with a replica that has taken all steps, and again with a new one if its worker
  // dies.
  absl::Status With(Deadline deadline, absl::FunctionRef<absl::Status(Replica&)> use);

  // Journals the step that was just taken. Call it within With(). If it fails, the step is undone.
  absl::Status RecordStep();

  absl::Status Reset(const v1::ResetSimulationRequest& request, Deadline deadline,
                     v1::SimulationInfo& info);
  absl::Status SetSteeringKey(const std::string& key);
  absl::Status SetFlags(bool shared, bool temporary);
  // If this release computes the run differently, gives the stored state that its client was told.
  absl::Status GetState(Deadline deadline, v1::GetStateResponse& state);
  absl::StatusOr<ResultFile> GetResults(Deadline deadline);
  // Returns nothing unless the disk has undamaged results from after the run's last step.
  std::optional<ResultFile> StoredResults();

  // Writes the run to the disk and syncs it. That includes the results so far, since a later
  // release may be unable to compute them again.
  void Save(Deadline deadline = NoDeadline);
  // Saves the run if it has not been used for a moment, so that a crash finds little unsaved. A run
  // that a crash or format 1 has left unsaved, and that nobody asks for, is replayed in order to be
  // saved. Works for about a second at a time, and returns whether there is more to do.
  bool SaveIfDue(Monitor::Clock::time_point now);
  // Frees the run's memory until its next use. The run must have a folder to be loaded from.
  void Unload();
  // Removes its folder, and makes a call under way give up.
  absl::Status Delete();
  // Frees all that it holds.
  void Close();

 private:
  stored::Status StatusWith(const stored::Start& start) const;
  stored::Start StartOf(const v1::Scenario& scenario, const v1::SimulationInfo& info) const;
  absl::Status BeginScratchJournal(const stored::Start& start);
  // Returns null if the run has no journal.
  absl::StatusOr<const Journal*> OpenJournal();
  absl::Status FindUpload();
  absl::StatusOr<Replica::Pointer> OpenReplica(const v1::Scenario& scenario, const Journal* journal,
                                               Deadline deadline, v1::SimulationInfo& info);
  absl::Status Revive(Deadline deadline);
  absl::Status GoOnWithReplay(Deadline deadline);
  void MigrateIfOld(Deadline deadline);
  void DropIfLost();
  // Returns `status`. An error that no retry can mend is also kept, until the run is reset.
  absl::Status NoteProblem(absl::Status status);
  void List(const stored::Start& start, const stored::Step* last_step = nullptr);
  void ListStored();
  absl::Status StoreResults(Deadline deadline);
  bool ReplayAndSave(Deadline deadline);

  SharedState& shared_;
  Identity identity_;
  const std::shared_ptr<Tenant> tenant_;
  const StoredRun::Pointer store_;  // null if nothing is stored
  // For a run without a store whose engine cannot copy its state, and which is forked by replay.
  Journal::Pointer scratch_journal_;
  v1::Scenario scenario_;
  std::shared_ptr<Upload> upload_;  // null while unloaded
  Replica::Pointer replica_;
  std::optional<Replay> replay_;  // Set while an interrupted replay waits to go on.
  absl::Status problem_;
  // The number of jobs in the results of a finished run that this object has stored last.
  uint64_t stored_jobs_ = 0;
  bool may_be_unsaved_ = true;
  Monitor::Clock::time_point next_save_;  // SaveIfDue() saves nothing before this time.
  Monitor monitor_;
};

}  // namespace batchloop
