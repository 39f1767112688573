#pragma once

#include "absl/status/statusor.h"
#include "simcore/formats/input_source.h"
#include "simcore/formats/json_reader.h"
#include "simcore/model/scenario.h"

namespace batchloop {

// Reads a log in the Standard Workload Format. docs/workloads.md gives the rules.
absl::StatusOr<Workload> ReadSwf(const InputFile& file, bool kill_at_request, Findings& findings);

}  // namespace batchloop
