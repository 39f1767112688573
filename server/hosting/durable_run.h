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
    bool kept = false;  // its client has named it, and not called it a throw-away
  };

  static absl::StatusOr<Pointer> Create(SharedState& shared, const Identity& identity,
                                        std::shared_ptr<Upload> upload,
                                        const v1::Scenario& scenario, Deadline deadline,
                                        v1::SimulationInfo& info);
  absl::StatusOr<Pointer> Fork(const Identity& identity, Deadline deadline);
  // Loads nothing until it is used. If the folder cannot be read, each use tells why.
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

  // From within With(), after a step. If this fails, the step is undone.
  absl::Status RecordStep();

  absl::Status Reset(const v1::ResetSimulationRequest& request, Deadline deadline,
                     v1::SimulationInfo& info);
  absl::Status SetSteeringKey(const std::string& key);
  absl::Status SetFlags(bool shared, bool temporary);
  // If this release computes the run differently, the state that its client was told.
  absl::Status GetState(Deadline deadline, v1::GetStateResponse& state);
  absl::StatusOr<ResultFile> GetResults(Deadline deadline);
  // Null unless the disk has the results after its last step, whole.
  std::optional<ResultFile> StoredResults();

  // Gets all that it has onto the disk. That includes the results so far, since a later release
  // may be unable to compute them again.
  void Save(Deadline deadline = NoDeadline);
  // The same if it has rested for a moment, so that a crash finds little unsaved.
  // One that a crash or format 1 has left unsaved, and that nobody asks for, is replayed for that.
  // It takes about a second at a time, and returns whether there is more to do.
  bool SaveIfDue(Monitor::Clock::time_point now);
  // Frees its memory. It must have a folder.
  void Unload();
  // Removes its folder, and makes a call under way give up.
  absl::Status Delete();
  // Frees all that it holds.
  void Close();

 private:
  stored::Status StatusWith(const stored::Start& start) const;
  stored::Start StartOf(const v1::Scenario& scenario, const v1::SimulationInfo& info) const;
  absl::Status BeginScratchJournal(const stored::Start& start);
  // Null if it has none.
  absl::StatusOr<const Journal*> OpenJournal();
  absl::Status FindUpload();
  absl::StatusOr<Replica::Pointer> OpenReplica(const v1::Scenario& scenario, const Journal* journal,
                                               Deadline deadline, v1::SimulationInfo& info);
  absl::Status Revive(Deadline deadline);
  absl::Status GoOnWithReplay(Deadline deadline);
  void MigrateIfOld(Deadline deadline);
  void DropIfLost();
  // Returns `status`. One that trying again cannot mend stays until a reset.
  absl::Status NoteProblem(absl::Status status);
  void List(const stored::Start& start, const stored::Step* last_step = nullptr);
  void ListStored();
  absl::Status StoreResults(Deadline deadline);
  bool ReplayAndSave(Deadline deadline);

  SharedState& shared_;
  Identity identity_;
  const std::shared_ptr<Tenant> tenant_;
  const StoredRun::Pointer store_;  // null if nothing is stored
  // Without a store, what cannot be copied still needs its steps, since it is forked by replay.
  Journal::Pointer scratch_journal_;
  v1::Scenario scenario_;
  std::shared_ptr<Upload> upload_;  // null while unloaded
  Replica::Pointer replica_;
  std::optional<Replay> replay_;  // one that was interrupted
  absl::Status problem_;
  uint64_t stored_jobs_ = 0;  // of the finished run whose results this object stored last
  bool may_be_unsaved_ = true;
  Monitor::Clock::time_point next_save_;  // at the earliest
  Monitor monitor_;
};

}  // namespace batchloop
