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
// Thread-safe; calls run one at a time, in the order of their arrival.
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
  absl::Status WhyWaiting(uint32_t job, Deadline deadline, v1::WhyWaitingResponse& why);

  // These two do not hold the lock while they send, so a slow receiver delays no other call.
  absl::Status GetResults(bool summary_only, Deadline deadline, ResultFile::Visitor send);
  absl::Status Watch(Deadline deadline,
                     absl::FunctionRef<absl::Status(const v1::WatchSimulationResponse&)> send);

  // Removes its files and ends the calls under way, without waiting for them. Later calls are
  // NOT_FOUND.
  absl::Status Delete();
  // See DurableRun. SaveIfDue() and Unload() do nothing while another call holds the lock.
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
  // Whether the client has asked for it to stay while idle, even if it has no journal.
  bool kept() const { return kept_; }
  bool busy() { return !fair_mutex_.TryAcquire(); }
  // The worker that held it last. Simulations in one worker cannot step at the same time.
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
  std::atomic<int> takeovers_ = 0;  // The number of TakeOver() calls that wait for the lock.
  std::atomic<pid_t> worker_hint_ = 0;
};

}  // namespace batchloop
