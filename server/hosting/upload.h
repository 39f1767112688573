#pragma once

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "server/worker/worker.pb.h"

namespace batchloop {

// A scenario with all its files.
struct Upload {
  v1::Scenario scenario;
  std::string bytes;  // a worker::Upload
};

// Joins the messages of one CreateSimulation call.
class UploadBuilder {
 public:
  absl::Status Add(const v1::CreateSimulationRequest& request);

  // Empty if the client has chosen none.
  const std::string& simulation_id() const { return simulation_id_; }
  absl::StatusOr<Upload> Finish() &&;

 private:
  bool begun_ = false;
  std::string simulation_id_;
  v1::Scenario scenario_;
  std::map<std::string, std::string> files_;
  size_t bytes_ = 0;
};

}  // namespace batchloop
