#include "server/hosting/upload.h"

#include "simcore/model/limits.h"
#include "simcore/model/status.h"

namespace batchloop {

absl::Status UploadBuilder::Add(const v1::CreateSimulationRequest& request) {
  if (!std::exchange(begun_, true)) {
    if (!request.has_scenario()) return BadInput("expected a scenario in the first message");
    scenario_ = request.scenario();
    simulation_id_ = request.simulation_id();
  } else if (request.has_scenario() || !request.simulation_id().empty()) {
    return BadInput("expected the scenario and the id in the first message alone");
  }
  bytes_ += request.ByteSizeLong();
  if (bytes_ > limits::kFileBytes) {
    return absl::ResourceExhaustedError(
        fmt::format("the upload is past the limit of {} bytes", limits::kFileBytes));
  }
  for (const v1::FileChunk& chunk : request.files()) {
    if (chunk.name().empty()) return BadInput("expected a name for each chunk of a file");
    files_[chunk.name()] += chunk.has_text() ? chunk.text() : chunk.data();
  }
  return absl::OkStatus();
}

absl::StatusOr<Upload> UploadBuilder::Finish() && {
  if (!begun_) return BadInput("expected a message with a scenario");
  worker::Upload upload;
  *upload.mutable_scenario() = scenario_;
  for (auto& [name, content] : files_) {
    v1::FileChunk& file = *upload.add_files();
    file.set_name(name);
    file.set_data(std::move(content));
  }
  return Upload{std::move(scenario_), upload.SerializeAsString()};
}

}  // namespace batchloop
