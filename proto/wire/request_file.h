#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "simcore/formats/text/input_source.h"
#include "simcore/model/options.h"

namespace batchloop {

struct PackedScenario {
  ScenarioSpec spec;
  Bundle files;
  bool names_allocation = false;  // If false, `spec` has the default.
};

// Reads one CreateSimulationRequest in binary form.
absl::StatusOr<PackedScenario> ReadRequestFile(const std::string& path, const Limits& limits);

}  // namespace batchloop
