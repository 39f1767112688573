#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "server/hosting/replay.h"

namespace batchloop {

// A replica together with the journal from which it is made again when it is lost. Not thread-safe,
// except for its monitor.
class DurableRun {
 public:
  using Pointer = std::unique_ptr<DurableRun>;

  struct Identity {
    std::string id;
    std::string steering_key;
    std::filesystem::path folder;  // empty if nothing is to be kept
  };

  static absl::StatusOr<Pointer> Create(Host& host, const Identity& identity,
                                        std::shared_ptr<Upload> upload,
                                        const v1::Scenario& scenario, Patience patience,
                                        v1::SimulationInfo& info);
  absl::StatusOr<Pointer> Fork(const Identity& identity, Patience patience);
  // Loads nothing until it is used. If the folder cannot be read, each use tells why.
  static Pointer Restore(Host& host, const std::string& id, const std::filesystem::path& folder,
                         RecordFile::Access access);

  DurableRun(Host& host, Identity identity) : host_(host), identity_(std::move(identity)) {}

  const Identity& identity() const { return identity_; }
  const v1::Scenario& scenario() const { return scenario_; }
  Monitor& monitor() { return monitor_; }
  // Why it cannot go on; OK if it can.
  const absl::Status& problem() const { return problem_; }

  // Calls `use` with a replica that has taken all steps, and again with a new one if its worker
  // dies.
  absl::Status With(Patience patience, absl::FunctionRef<absl::Status(Replica&)> use);

  // From within With(), after a step. If this fails, the step is undone.
  absl::Status RecordStep();

  absl::Status Reset(const v1::Scenario& scenario, Patience patience, v1::SimulationInfo& info);
  absl::Status SetSteeringKey(const std::string& key);
  absl::StatusOr<ResultFile> GetResults(Patience patience);
  // Null unless the run has finished and its results are on disk.
  std::optional<ResultFile> StoredResults() const;

  // Gets all that it has onto the disk.
  void Save();
  // Frees its memory. It must have a folder.
  void Unload();
  // Frees all that it holds. Only its monitor and Save() may be used afterwards.
  void Close();

 private:
  bool durable() const { return !identity_.folder.empty(); }
  absl::Status FindUpload();
  absl::StatusOr<Replica::Pointer> OpenReplica(const v1::Scenario& scenario, Patience patience,
                                               v1::SimulationInfo& info);
  absl::Status Revive(Patience patience);
  void DropIfLost();
  void SetProblem(const absl::Status& problem);
  void List(const stored::Start& start);
  void StoreResults();

  Host& host_;
  Identity identity_;
  v1::Scenario scenario_;
  std::shared_ptr<Upload> upload_;  // null while unloaded
  Journal::Pointer journal_;        // null if there is none, or it is damaged
  Replica::Pointer replica_;
  std::optional<Replay> replay_;  // one that was interrupted
  absl::Status problem_;
  uint64_t stored_jobs_ = 0;  // of the results that this object has stored
  Monitor monitor_;
};

}  // namespace batchloop
