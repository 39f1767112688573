#include "proto/wire/request_file.h"

#include "proto/wire/wire.h"
#include "simcore/model/status.h"

namespace batchloop {

absl::StatusOr<PackedScenario> ReadRequestFile(const std::string& path, const Limits& limits) {
  ASSIGN_OR_RETURN(const InputFile file, DiskSource(nullptr, limits).Fetch(path, ""));
  v1::CreateSimulationRequest request;
  if (!request.ParseFromString(file.content) || !request.has_scenario())
    return BadInput("{}: expected a CreateSimulationRequest with a scenario, in binary form", path);
  PackedScenario packed;
  ASSIGN_OR_RETURN(packed.spec, FromWire(request.scenario()));
  packed.names_allocation = request.scenario().machine().allocate() != v1::ALLOCATE_UNSPECIFIED;
  for (const v1::FileChunk& chunk : request.files())
    packed.files[chunk.name()] += chunk.has_text() ? chunk.text() : chunk.data();
  return packed;
}

}  // namespace batchloop
