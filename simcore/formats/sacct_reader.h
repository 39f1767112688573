#pragma once

#include <absl/status/statusor.h>

#include <string>

#include "simcore/formats/json_reader.h"
#include "simcore/model/scenario.h"

namespace batchloop {

// Whether the text has the header of a sacct export, or rows that can only be one.
bool LooksLikeSacct(const std::string& text);

// `columns` names the fields of an export that has no header. A row that cannot be used is skipped
// and counted.
absl::StatusOr<Workload> ReadSacct(const InputFile& file, const std::string& columns,
                                   bool kill_at_request, Findings& findings);

}  // namespace batchloop
