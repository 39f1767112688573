#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "simcore/formats/config_reader.h"
#include "simcore/formats/snapshots/snapshot.h"
#include "simcore/formats/text/input_source.h"
#include "simcore/formats/workloads/workload_reader.h"
#include "simcore/model/platform_spec.h"
#include "simcore/model/scenario.h"

namespace batchloop {

struct Inputs {
  Scenario scenario;
  ElastiSimExtras elastisim;
  std::optional<PlatformSpec> platform;
  uint32_t flat_nodes = 0;           // if there is no platform
  std::optional<InputFile> outages;  // to be read once the machine is known
  // Likewise. If it lists the nodes, there may be neither a platform nor flat nodes so far.
  std::optional<Snapshot> snapshot;
  // Time series, to be read once the workload is known.
  std::optional<InputFile> carbon;
  std::optional<InputFile> price;
  std::optional<InputFile> power_cap;
  std::vector<std::string> warnings;
  Named<std::string> explanation;  // of how the workload was understood
};

enum class MachineNeed : uint8_t { kRequired, kIfGiven };

// Reads all the files of a scenario, and tells their formats by their content. An error names the
// file, the line or JSON path, and what was expected.
absl::StatusOr<Inputs> ReadInputs(const ScenarioSpec& spec, InputSource& source,
                                  MachineNeed need = MachineNeed::kRequired,
                                  WorkloadReader read_workload = ReadWorkload);

// The platform that ReadInputs would give, without reading the workload.
absl::StatusOr<std::optional<PlatformSpec>> ReadPlatformOnly(const ScenarioSpec& spec,
                                                             InputSource& source);

// A platform that is not in a file.
absl::StatusOr<PlatformSpec> ReadPlatformText(const std::string& name, const std::string& xml);

}  // namespace batchloop
