#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <optional>
#include <string>

#include "server/hosting/deadline.h"
#include "server/hosting/shared_state.h"
#include "server/store/journal.h"
#include "server/store/result_file.h"

namespace batchloop {

// A simulation as one worker holds it. It is lost with that worker. Not thread-safe.
class Replica {
 public:
  using Pointer = std::unique_ptr<Replica>;

  // If `journal` is not null and has the episode's jobs, they are used.
  static absl::StatusOr<Pointer> Open(SharedState& shared, std::shared_ptr<const Tenant> tenant,
                                      Upload& upload, const v1::Scenario& scenario,
                                      const Journal* journal, Deadline deadline,
                                      v1::SimulationInfo& info);

  Replica(WorkerPool::Lease worker, std::shared_ptr<const Tenant> tenant);
  Replica(const Replica&) = delete;
  Replica& operator=(const Replica&) = delete;
  ~Replica();

  // Why the worker no longer holds this simulation; OK while it does.
  const absl::Status& loss() const { return loss_; }
  pid_t worker_pid() const { return worker_->pid(); }

  // These four describe the last step, which may have paused.
  uint64_t step() const { return last_.response().step(); }
  bool paused() const { return last_.has_paused_at(); }
  const std::string& last_request() const { return last_request_; }
  const worker::Stepped& last() const { return last_; }

  // Begins a step, or goes on with the paused one of that number. If the deadline passes once the
  // step has begun, the step pauses and the result is OK.
  absl::Status Step(uint64_t number, const std::string& request, std::optional<double> pause_at,
                    Deadline deadline);

  // These three need the fast engine.
  absl::Status Reset(const v1::Scenario& scenario, Deadline deadline, v1::SimulationInfo& info);
  absl::StatusOr<Pointer> Copy(std::shared_ptr<const Tenant> tenant, Deadline deadline);
  // If the deadline stops it, the same request makes it go on. After any other failure, it must not
  // be called again on this replica.
  absl::Status Play(const v1::PlayRequest& request, Deadline deadline, v1::PlayResponse& response);

  absl::Status GetState(Deadline deadline, v1::GetStateResponse& state);
  absl::Status WhyWaiting(uint32_t job, Deadline deadline, v1::WhyWaitingResponse& why);
  absl::Status GetResults(bool summary_only, Deadline deadline, ResultFile::Visitor visit);
  // Calls `visit` with each stored::ScenarioPart of the resolved scenario or episode.
  absl::Status GetParts(worker::Resolved which, Deadline deadline, RecordSink visit);

 private:
  absl::Status Call(worker::Request& request, worker::Reply& reply, Deadline deadline);
  absl::Status Download(worker::Request& request, worker::Reply& reply, Deadline deadline,
                        absl::FunctionRef<absl::Status(v1::FileChunk&)> visit);
  absl::Status SendPart(worker::Resolved of, std::string_view part, Deadline deadline);
  absl::Status NoteLoss(absl::Status status, const worker::Reply& reply);

  const WorkerPool::Lease worker_;
  const std::shared_ptr<const Tenant> tenant_;
  const uint64_t handle_;
  absl::Status loss_;
  std::string last_request_;
  worker::Stepped last_;
  bool play_paused_ = false;
};

}  // namespace batchloop
