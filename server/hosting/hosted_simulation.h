#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <atomic>
#include <memory>
#include <string>

#include "server/hosting/audience.h"
#include "server/hosting/durable_run.h"

namespace batchloop {

// A simulation under the protocol's rules: numbered steps, one client that steers, any that watch.
// Thread-safe; calls take turns.
class HostedSimulation {
 public:
  explicit HostedSimulation(DurableRun::Pointer run)
      : run_(std::move(run)), durable_(!run_->identity().folder.empty()) {}

  absl::Status Step(const v1::StepRequest& request, Patience patience, v1::StepResponse& response);
  absl::Status Reset(const v1::ResetSimulationRequest& request, Patience patience,
                     v1::SimulationInfo& info);
  absl::StatusOr<DurableRun::Pointer> Fork(const DurableRun::Identity& identity, Patience patience);
  // A copy that is in no table and has no journal.
  absl::StatusOr<Replica::Pointer> CopyForPlay(Patience patience);
  absl::Status TakeOver(const std::string& steering_key, Patience patience);
  absl::Status GetState(Patience patience, v1::GetStateResponse& state);

  // These hold nobody up while they send.
  absl::Status GetResults(bool summary_only, Patience patience, ResultFile::Visitor send);
  absl::Status Watch(Patience patience,
                     absl::FunctionRef<absl::Status(const v1::WatchSimulationResponse&)> send);

  // Ends the calls under way and frees the worker's copy. Later calls are NOT_FOUND.
  void Retire();
  // As in DurableRun. Unloading does nothing during a call.
  void Save();
  void Unload();

  // These never wait for a call.
  const Monitor& monitor() const { return run_->monitor(); }
  bool durable() const { return durable_; }
  bool busy() { return !turns_.TryTake(); }
  // Simulations that give the same number cannot run at the same time.
  pid_t worker_hint() const { return worker_hint_; }

 private:
  absl::StatusOr<Turns::Turn> TakeTurn(Patience patience);
  absl::Status CheckKey(const std::string& key) const;
  absl::Status StillWanted(Patience patience) const;
  absl::Status StepReplica(Replica& replica, const v1::StepRequest& step, Patience patience,
                           v1::StepResponse& response);

  const DurableRun::Pointer run_;
  const bool durable_;
  Turns turns_;
  Audience audience_;
  std::atomic<bool> retired_ = false;
  std::atomic<int> takeovers_ = 0;  // that wait for their turn
  std::atomic<pid_t> worker_hint_ = 0;
};

}  // namespace batchloop
