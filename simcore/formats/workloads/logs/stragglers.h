#pragma once

#include "simcore/formats/text/json_reader.h"
#include "simcore/model/workload.h"

namespace batchloop {

// When the period of an export has begun at the latest, since none of its jobs has ended before.
double BeginOfExport(const Workload& workload);

// An export of a period also has the jobs that were submitted long before it and ended in it. A
// replay then begins with the first of those, on a machine that stays nearly empty.
void WarnOfStragglers(const Workload& workload, Findings& findings);

}  // namespace batchloop
