#pragma once

#include "simcore/results/run_record.h"

namespace batchloop {

// Sets the makespan and the utilizations. docs/results.md defines them.
void SummarizeUtilization(const RunRecord& run, Summary& summary);

}  // namespace batchloop
