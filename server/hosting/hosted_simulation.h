#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "server/hosting/result_spool.h"
#include "server/hosting/upload.h"
#include "server/hosting/worker_pool.h"

namespace batchloop {

// A simulation in a worker, with the protocol's numbering of steps. Thread-safe; calls take turns.
class HostedSimulation {
 public:
  static absl::StatusOr<std::shared_ptr<HostedSimulation>> Open(const std::string& id,
                                                                const Upload& upload,
                                                                WorkerPool& pool,
                                                                v1::SimulationInfo& info);

  HostedSimulation(WorkerPool::Lease worker, uint64_t handle, v1::SimulationListing listing)
      : worker_(std::move(worker)), handle_(handle), listing_(std::move(listing)) {}
  HostedSimulation(const HostedSimulation&) = delete;
  HostedSimulation& operator=(const HostedSimulation&) = delete;
  ~HostedSimulation();

  absl::Status Step(const v1::StepRequest& request, v1::StepResponse& response);
  absl::Status GetState(v1::GetStateResponse& state);
  absl::StatusOr<v1::Summary> GetResults(const v1::GetResultsRequest& request, ResultSpool& files);

  // These never wait for a call.
  v1::SimulationListing listing() const;
  std::map<v1::Decision::KindCase, uint64_t> decisions() const;

 private:
  worker::Request NewRequest() const;

  const WorkerPool::Lease worker_;
  const uint64_t handle_;

  std::mutex mutex_;
  std::string last_request_;
  v1::StepResponse last_response_;

  mutable std::mutex listing_mutex_;
  v1::SimulationListing listing_;
  std::map<v1::Decision::KindCase, uint64_t> decisions_;
};

}  // namespace batchloop
