#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "simcore/formats/text/input_source.h"
#include "simcore/formats/text/json_reader.h"
#include "simcore/model/workload.h"

namespace batchloop {

// Whether its first row is one of the Standard Workload Format, and no names above say otherwise.
bool LooksLikeSwf(std::string_view text);

// docs/logs.md gives the rules.
absl::StatusOr<Workload> ReadSwf(const InputFile& file, bool keeps_cancelled, Findings& findings);

}  // namespace batchloop
