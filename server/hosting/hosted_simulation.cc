#include "server/hosting/hosted_simulation.h"

#include "server/hosting/log.h"
#include "simcore/model/status.h"

namespace batchloop {

namespace {

absl::Status NotSteering(const char* message) {
  return WithReason(Reason::kSteeringKey, absl::PermissionDeniedError(message));
}

absl::Status BadNumber(const std::string& message) {
  return WithReason(Reason::kStepNumber, absl::FailedPreconditionError(message));
}

}  // namespace

HostedSimulation::HostedSimulation(DurableRun::Pointer run)
    : run_(std::move(run)),
      shared_(run_->identity().shared),
      temporary_(run_->identity().temporary),
      kept_(run_->identity().kept) {}

absl::StatusOr<FairMutex::Lock> HostedSimulation::AcquireLock(Deadline deadline) {
  ASSIGN_OR_RETURN(FairMutex::Lock lock,
                   fair_mutex_.Acquire([&] { return deleted() ? Deleted() : deadline(); }));
  if (deleted()) return Deleted();
  run_->monitor().NoteUse();
  return lock;
}

absl::Status HostedSimulation::CheckKey(const std::string& key) const {
  // Damage can take the key with it, and must not stand in the way of a reset.
  const std::string& expected = run_->identity().steering_key;
  if (key == expected || expected.empty()) return absl::OkStatus();
  return NotSteering(
      "expected the steering_key that the simulation was given; another client may have taken "
      "over");
}

absl::Status HostedSimulation::StillWanted(Deadline deadline) const {
  if (deleted()) return Deleted();
  if (takeovers_ > 0) return absl::AbortedError("another client is taking over");
  return deadline();
}

absl::Status HostedSimulation::Step(const v1::StepRequest& request, Deadline deadline,
                                    v1::StepResponse& response) {
  v1::StepRequest step = request;
  step.clear_simulation_id();
  step.clear_steering_key();
  ASSIGN_OR_RETURN(const FairMutex::Lock lock, AcquireLock(deadline));
  RETURN_IF_ERROR(CheckKey(request.steering_key()));
  const auto wanted = [&] { return StillWanted(deadline); };
  return run_->With(wanted,
                    [&](Replica& replica) { return StepReplica(replica, step, wanted, response); });
}

absl::Status HostedSimulation::StepReplica(Replica& replica, const v1::StepRequest& step,
                                           Deadline deadline, v1::StepResponse& response) {
  const std::string bytes = step.SerializeAsString();
  const uint64_t last = replica.step();
  const bool repeated = last > 0 && step.step() == last;
  if (repeated && bytes != replica.last_request()) {
    return BadNumber(fmt::format("step {} has been taken, with other content", last));
  }
  if (!repeated && step.step() != last + 1) {
    return BadNumber(fmt::format("expected step {}, found {}", last + 1, step.step()));
  }
  if (!repeated || replica.paused()) {
    Monitor& monitor = run_->monitor();
    if (!repeated) monitor.NoteRequest();
    const bool after_pause = replica.paused();
    worker_hint_ = replica.worker_pid();
    absl::Status impatience;
    RETURN_IF_ERROR(
        replica.Step(step.step(), bytes, std::nullopt, [&] { return impatience = deadline(); }));
    RETURN_IF_ERROR(run_->RecordStep());
    monitor.NoteReply(replica.last().response());
    if (replica.paused()) return impatience;
    monitor.Count(step, replica.last());
    // A watcher may have joined in the middle of a paused step, or missed its decisions.
    if (after_pause) watchers_.DisconnectAll();
    watchers_.Publish(step, replica.last().response());
  }
  response = replica.last().response();
  return absl::OkStatus();
}

absl::Status HostedSimulation::Reset(const v1::ResetSimulationRequest& request, Deadline deadline,
                                     v1::SimulationInfo& info) {
  ASSIGN_OR_RETURN(const FairMutex::Lock lock, AcquireLock(deadline));
  RETURN_IF_ERROR(CheckKey(request.steering_key()));
  RETURN_IF_ERROR(run_->Reset(request, deadline, info));
  watchers_.DisconnectAll();
  return absl::OkStatus();
}

absl::StatusOr<DurableRun::Pointer> HostedSimulation::Fork(const DurableRun::Identity& identity,
                                                           Deadline deadline) {
  ASSIGN_OR_RETURN(const FairMutex::Lock lock, AcquireLock(deadline));
  return run_->Fork(identity, [&] { return StillWanted(deadline); });
}

absl::StatusOr<Replica::Pointer> HostedSimulation::CopyForPlay(const Account& caller,
                                                               Deadline deadline) {
  ASSIGN_OR_RETURN(const FairMutex::Lock lock, AcquireLock(deadline));
  if (run_->scenario().engine() == v1::ENGINE_SIMGRID)
    return BadInput("episodes need the fast engine");
  Replica::Pointer copy;
  RETURN_IF_ERROR(run_->With(deadline, [&](Replica& replica) {
    ASSIGN_OR_RETURN(copy, replica.Copy(std::make_shared<Tenant>(caller, false), deadline));
    return absl::OkStatus();
  }));
  return copy;
}

absl::Status HostedSimulation::TakeOver(const std::string& steering_key, Deadline deadline) {
  ++takeovers_;
  const absl::StatusOr<FairMutex::Lock> lock = AcquireLock(deadline);
  --takeovers_;
  RETURN_IF_ERROR(lock.status());
  RETURN_IF_ERROR(run_->SetSteeringKey(steering_key));
  LogInfo("simulation_taken_over", {{"simulation", run_->identity().id}});
  return absl::OkStatus();
}

absl::Status HostedSimulation::Update(const v1::UpdateSimulationRequest& request,
                                      Deadline deadline) {
  ASSIGN_OR_RETURN(const FairMutex::Lock lock, AcquireLock(deadline));
  if (request.has_shared()) shared_ = request.shared();
  if (request.has_temporary()) temporary_ = request.temporary();
  if (request.has_temporary()) kept_ = !request.temporary();
  return run_->SetFlags(shared_, temporary_);
}

v1::SimulationListing HostedSimulation::Listing() const {
  v1::SimulationListing listing = monitor().listing();
  listing.set_shared(shared_);
  listing.set_temporary(temporary_);
  listing.set_stored_bytes(StoredBytes());
  return listing;
}

absl::Status HostedSimulation::GetState(Deadline deadline, v1::GetStateResponse& state) {
  ASSIGN_OR_RETURN(const FairMutex::Lock lock, AcquireLock(deadline));
  return run_->GetState([&] { return StillWanted(deadline); }, state);
}

absl::Status HostedSimulation::WhyWaiting(uint32_t job, Deadline deadline,
                                          v1::WhyWaitingResponse& why) {
  ASSIGN_OR_RETURN(const FairMutex::Lock lock, AcquireLock(deadline));
  const auto wanted = [&] { return StillWanted(deadline); };
  return run_->With(wanted, [&](Replica& replica) { return replica.WhyWaiting(job, wanted, why); });
}

absl::Status HostedSimulation::GetResults(bool summary_only, Deadline deadline,
                                          ResultFile::Visitor send) {
  const auto wanted = [&] { return StillWanted(deadline); };
  ASSIGN_OR_RETURN(FairMutex::Lock lock, AcquireLock(deadline));
  std::optional<ResultFile> file = run_->StoredResults();
  if (!file && summary_only) {
    v1::GetResultsResponse summary;
    RETURN_IF_ERROR(run_->With(wanted, [&](Replica& replica) {
      return replica.GetResults(true, wanted, [&summary](const v1::GetResultsResponse& part) {
        summary = part;
        return absl::OkStatus();
      });
    }));
    lock.reset();
    return send(summary);
  }
  if (!file) {
    ASSIGN_OR_RETURN(file, run_->GetResults(wanted));
  }
  lock.reset();
  return file->ForEachPart([&](const v1::GetResultsResponse& part) {
    return summary_only && part.has_file() ? absl::OkStatus() : send(part);
  });
}

absl::Status HostedSimulation::Watch(
    Deadline deadline, absl::FunctionRef<absl::Status(const v1::WatchSimulationResponse&)> send) {
  const auto wanted = [&] { return deleted() ? Deleted() : deadline(); };
  while (true) {
    v1::WatchSimulationResponse whole;
    absl::StatusOr<FairMutex::Lock> lock = AcquireLock(deadline);
    if (deleted()) return absl::OkStatus();
    RETURN_IF_ERROR(lock.status());
    RETURN_IF_ERROR(run_->GetState(wanted, *whole.mutable_state()));
    const std::shared_ptr<Backlog> backlog = watchers_.Join();
    lock->reset();
    RETURN_IF_ERROR(send(whole));
    while (true) {
      const absl::StatusOr<Backlog::Update> update = backlog->Pop(wanted);
      if (!update.ok()) return deleted() ? absl::OkStatus() : update.status();
      if (!*update) break;
      RETURN_IF_ERROR(send(**update));
    }
  }
}

absl::Status HostedSimulation::Delete() {
  RETURN_IF_ERROR(run_->Delete());
  // Otherwise the call that holds the lock frees all, when it lets go of this object.
  if (const FairMutex::Lock lock = fair_mutex_.TryAcquire()) {
    watchers_.DisconnectAll();
    run_->Close();
  }
  return absl::OkStatus();
}

void HostedSimulation::Save() {
  const auto lock = fair_mutex_.Acquire(NoDeadline);
  run_->Save();
}

bool HostedSimulation::SaveIfDue(Monitor::Clock::time_point now) {
  const FairMutex::Lock lock = fair_mutex_.TryAcquire();
  return lock && run_->SaveIfDue(now);
}

void HostedSimulation::Unload() {
  if (const FairMutex::Lock lock = fair_mutex_.TryAcquire()) run_->Unload();
}

}  // namespace batchloop
