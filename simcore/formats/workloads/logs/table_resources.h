#pragma once

#include "simcore/formats/workloads/logs/cell_reader.h"
#include "simcore/formats/workloads/logs/job_account.h"

namespace batchloop {

// Reads the memory, the type of GPUs and the wish for exclusive use from one row of a table. A cell
// that cannot be read costs the job that request, with a remark, and not its place in the workload.
void ReadTableResources(const LogTable& table, const CellReader& reader, bool is_from_slurmdbd,
                        Cells cells, JobAccount& record);

}  // namespace batchloop
