#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <atomic>
#include <memory>
#include <string>

#include "server/hosting/deadline.h"
#include "server/hosting/durable_run.h"
#include "server/hosting/watchers.h"

namespace batchloop {

// A simulation under the protocol's rules: numbered steps, one client that steers, any that watch.
// Thread-safe; calls take turns.
class HostedSimulation {
 public:
  explicit HostedSimulation(DurableRun::Pointer run);

  absl::Status Step(const v1::StepRequest& request, Deadline deadline, v1::StepResponse& response);
  absl::Status Reset(const v1::ResetSimulationRequest& request, Deadline deadline,
                     v1::SimulationInfo& info);
  absl::StatusOr<DurableRun::Pointer> Fork(const DurableRun::Identity& identity, Deadline deadline);
  // A copy that is in no table and has no journal.
  absl::StatusOr<Replica::Pointer> CopyForPlay(const Account& caller, Deadline deadline);
  absl::Status TakeOver(const std::string& steering_key, Deadline deadline);
  absl::Status Update(const v1::UpdateSimulationRequest& request, Deadline deadline);
  absl::Status GetState(Deadline deadline, v1::GetStateResponse& state);

  // These hold nobody up while they send.
  absl::Status GetResults(bool summary_only, Deadline deadline, ResultFile::Visitor send);
  absl::Status Watch(Deadline deadline,
                     absl::FunctionRef<absl::Status(const v1::WatchSimulationResponse&)> send);

  // Removes its files and ends the calls under way, without waiting for them. Later calls are
  // NOT_FOUND.
  absl::Status Delete();
  // As in DurableRun. The last two do nothing during a call.
  void Save();
  bool SaveIfDue(Monitor::Clock::time_point now);
  void Unload();

  // These never wait for a call.
  const Monitor& monitor() const { return run_->monitor(); }
  void Renew() { run_->monitor().NoteRenewal(); }
  v1::SimulationListing Listing() const;
  const std::string& id() const { return run_->identity().id; }
  const std::string& owner() const { return run_->tenant().account.name; }
  uint64_t StoredBytes() const { return run_->StoredBytes(); }
  bool durable() const { return run_->tenant().journaled; }
  bool shared() const { return shared_; }
  bool temporary() const { return temporary_; }
  // Whether its client has shown that it wants it to stay, even without a journal.
  bool kept() const { return kept_; }
  bool busy() { return !fair_mutex_.TryAcquire(); }
  // Simulations that give the same number cannot run at the same time.
  pid_t worker_hint() const { return worker_hint_; }

 private:
  bool deleted() const { return run_->tenant().deleted; }
  absl::StatusOr<FairMutex::Lock> AcquireLock(Deadline deadline);
  absl::Status CheckKey(const std::string& key) const;
  absl::Status StillWanted(Deadline deadline) const;
  absl::Status StepReplica(Replica& replica, const v1::StepRequest& step, Deadline deadline,
                           v1::StepResponse& response);

  const DurableRun::Pointer run_;
  FairMutex fair_mutex_;
  Watchers watchers_;
  std::atomic<bool> shared_;
  std::atomic<bool> temporary_;
  std::atomic<bool> kept_;
  std::atomic<int> takeovers_ = 0;  // that wait for the lock
  std::atomic<pid_t> worker_hint_ = 0;
};

}  // namespace batchloop
