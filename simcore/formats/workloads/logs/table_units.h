#pragma once

#include <absl/status/status.h>

#include "simcore/formats/workloads/logs/cell_reader.h"
#include "simcore/formats/workloads/logs/job_table.h"

namespace batchloop {

// Holds the columns against each other, to find the units that their names do not tell and the
// names that mean something else than usual. Fails if the times can be read in two ways.
absl::Status SettleUnits(CellReader& reader, LogTable& table, const std::string& file,
                         Findings& findings);

}  // namespace batchloop
